// Package forward passes calls on to the leader.
//
// Messages are never decoded, and all calls share one connection, the [Link].
package forward

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/proto/peerpb"
	"github.com/raysched/raysched/proto/transport"
)

// Header marks a call as forwarded, and names the cluster of replicas that it is
// meant for. Such a call is never forwarded again.
const Header = "raysched-forwarded"

const (
	checkPeriod = 500 * time.Millisecond
	// patience is how long a leader may stay silent before it is left.
	patience = 3 * time.Second
)

// ErrNotSent means that a link closed before a call left, so that it is safe to
// send elsewhere.
var ErrNotSent = errors.New("the link to the leader closed")

// Link is a connection to one leader.
type Link struct {
	conn    *grpc.ClientConn
	address string
	id      string
	cluster string
}

// Connect returns a link to the replica at an address, if that leads.
func Connect(ctx context.Context, dialer peer.Dialer, address string) (*Link, error) {
	conn, err := dialer.Dial(address)
	if err != nil {
		return nil, err
	}
	l := &Link{conn: conn, address: address}
	hello, err := l.check(ctx)
	if err != nil {
		l.Close()
		return nil, err
	}
	l.id, l.cluster = hello.Id, hello.Cluster
	return l, nil
}

// Address returns the leader's host and port.
func (l *Link) Address() string { return l.address }

// Cluster returns the id of the leader's cluster of replicas.
func (l *Link) Cluster() string { return l.cluster }

// Close ends the calls in flight, with a status that has their callers repeat them.
func (l *Link) Close() { _ = l.conn.Close() }

func (l *Link) check(ctx context.Context) (*peerpb.HelloReply, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	hello, err := peerpb.NewPeerClient(l.conn).Hello(ctx, &peerpb.HelloRequest{})
	if err == nil && (!hello.Leads || l.id != "" && hello.Id != l.id) {
		err = errors.New("it does not lead")
	}
	return hello, err
}

// Watch returns, with the cause, once the other end has stopped leading or
// answering, or ctx ends.
func (l *Link) Watch(ctx context.Context) error {
	ticker := time.NewTicker(checkPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := l.check(ctx); err != nil {
			return err
		}
	}
}

var (
	unary         = &grpc.StreamDesc{}
	bidirectional = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
)

// open starts the outgoing call for an incoming one.
func (l *Link) open(ctx context.Context, kind *grpc.StreamDesc, method string) (grpc.ClientStream, error) {
	headers, _ := metadata.FromIncomingContext(ctx)
	headers[Header], headers[transport.AuthorityHeader] = []string{l.cluster}, []string{transport.Authority(ctx)}
	delete(headers, "authorization") // the link has its own
	delete(headers, "grpc-accept-encoding")
	stream, err := l.conn.NewStream(metadata.NewOutgoingContext(ctx, headers), kind, method, grpc.WaitForReady(true))
	if err != nil && ctx.Err() == nil && status.Code(err) == codes.Canceled {
		return nil, ErrNotSent
	}
	return stream, failure(ctx, err)
}

// Unary forwards a call of one request and one reply. decode is used only once the
// call can leave.
func (l *Link) Unary(ctx context.Context, method string, decode func(any) error) (any, error) {
	stream, err := l.open(ctx, unary, method)
	if err != nil {
		return nil, err
	}
	var request, reply transport.Raw
	if err := decode(&request); err != nil {
		return nil, err
	}
	_ = stream.SendMsg(&request) // RecvMsg has the cause
	return &reply, failure(ctx, stream.RecvMsg(&reply))
}

// Stream forwards a call of any kind.
func (l *Link) Stream(method string, caller grpc.ServerStream) error {
	ctx := caller.Context()
	leader, err := l.open(ctx, bidirectional, method)
	if err != nil {
		return err
	}
	go func() {
		if errors.Is(pump(caller, leader), io.EOF) {
			_ = leader.CloseSend() // never fails
		}
	}()
	if err := pump(leader, caller); !errors.Is(err, io.EOF) {
		return failure(ctx, err)
	}
	return nil
}

type messenger interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func pump(from, to messenger) error {
	for {
		var message transport.Raw
		if err := from.RecvMsg(&message); err != nil {
			return err
		}
		if err := to.SendMsg(&message); err != nil {
			return err
		}
	}
}

// failure keeps the closing of a link from looking like the caller's own wish.
func failure(ctx context.Context, err error) error {
	if status.Code(err) == codes.Canceled && ctx.Err() == nil {
		return status.Error(codes.Unavailable, "the leader has changed")
	}
	return err
}
