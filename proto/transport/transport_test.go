package transport_test

import (
	"bytes"
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
)

// echo answers with the key that it was asked for and the header "suffix".
type echo struct {
	raypb.UnimplementedInternalKVGcsServiceServer
}

func (echo) InternalKVGet(ctx context.Context, request *raypb.InternalKVGetRequest) (*raypb.InternalKVGetReply, error) {
	return &raypb.InternalKVGetReply{Value: append(request.Key, transport.Header(ctx, "suffix")...)}, nil
}

// connect starts a server and returns a client's connection to it.
func connect(t *testing.T, client, server transport.Security) *grpc.ClientConn {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := server.NewServer()
	raypb.RegisterInternalKVGcsServiceServer(s, echo{})
	grpc_health_v1.RegisterHealthServer(s, health.NewServer())
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	conn, err := client.Dial(listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get(ctx context.Context, conn *grpc.ClientConn, key []byte) ([]byte, error) {
	reply, err := raypb.NewInternalKVGcsServiceClient(conn).InternalKVGet(ctx, &raypb.InternalKVGetRequest{Key: key})
	return reply.GetValue(), err
}

var open transport.Security

func TestMessagesAboveGRPCsDefaultLimit(t *testing.T) {
	key := bytes.Repeat([]byte("0123456789"), 2<<20)
	if got, err := get(t.Context(), connect(t, open, open), key); err != nil || !bytes.Equal(got, key) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestHeader(t *testing.T) {
	ctx := metadata.AppendToOutgoingContext(t.Context(), "suffix", "b", "suffix", "c")
	if got, err := get(ctx, connect(t, open, open), []byte("a")); err != nil || string(got) != "ab" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRawPiecesTravelAsOneMessage(t *testing.T) {
	const method = raypb.InternalKVGcsService_InternalKVGet_FullMethodName
	conn := connect(t, open, open)
	encoded, err := (&raypb.InternalKVGetRequest{Key: []byte("in pieces")}).MarshalVT()
	must(t, err)
	var raw transport.Raw
	must(t, conn.Invoke(t.Context(), method, &transport.Raw{encoded[:3], nil, encoded[3:]}, &raw))
	var reply raypb.InternalKVGetReply
	if err := reply.UnmarshalVT(bytes.Join(raw, nil)); err != nil || string(reply.Value) != "in pieces" {
		t.Errorf("got %q, %v", reply.Value, err)
	}

	if err := conn.Invoke(t.Context(), method, &transport.Raw{encoded[:3]}, &raw); status.Code(err) != codes.Internal {
		t.Errorf("a truncated message gives %v", err)
	}
	if _, err := get(t.Context(), conn, nil); err != nil {
		t.Errorf("the call after it gives %v", err)
	}
}
