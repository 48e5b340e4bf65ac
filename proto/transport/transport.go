// Package transport makes gRPC servers and clients that Ray's processes accept:
// with Ray's message limit and tolerance of keepalives, its token
// authentication and its mutual TLS. Every connection in raysched starts here.
package transport

import (
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
)

// MaxMessageSize is Ray's limit on one message.
const MaxMessageSize = 512 << 20

// Fixed windows turn off gRPC's bandwidth probing, which adds a ping and its
// answer to almost every call on a lightly used connection.
const (
	streamWindow     = 4 << 20
	connectionWindow = 16 << 20
)

// NewServer returns a server that admits only callers who meet s.
func (s Security) NewServer(more ...grpc.ServerOption) *grpc.Server {
	options := append(s.serverOptions(),
		grpc.ForceServerCodecV2(codec{}),
		grpc.MaxRecvMsgSize(MaxMessageSize),
		experimental.BufferPool(buffers),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Millisecond, PermitWithoutStream: true}),
	)
	return grpc.NewServer(append(options, more...)...)
}

// Dial returns a client for host:port. It connects on first use, and again
// promptly after a failure.
func (s Security) Dial(address string, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	options := append(s.dialOptions(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MaxMessageSize)),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		experimental.WithBufferPool(buffers),
		grpc.WithNoProxy(),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
	)
	conn, err := grpc.NewClient("passthrough:///"+address, append(options, more...)...)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", address, err)
	}
	return conn, nil
}
