package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
)

const retryPause = 50 * time.Millisecond

// DialGCS returns a client that treats a GCS as Ray's own processes do. It stays
// with the first of the addresses that accepts it, moves on when that connection
// ends, and repeats a unary call across outages until the call's context is done.
func (s Security) DialGCS(addresses []string, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address of a GCS was given")
	}
	var state resolver.State
	for _, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("the address %q is not host:port", address)
		}
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address})
	}
	all := manual.NewBuilderWithScheme("passthrough")
	all.InitialState(state)
	options := []grpc.DialOption{grpc.WithResolvers(all), grpc.WithChainUnaryInterceptor(persist)}
	return s.Dial(addresses[0], append(options, more...)...)
}

func persist(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	for {
		err := invoke(ctx, method, request, reply, conn, options...)
		if code := status.Code(err); code != codes.Unavailable && code != codes.Unknown {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, after %w", ctx.Err(), err)
		case <-time.After(retryPause):
		}
	}
}
