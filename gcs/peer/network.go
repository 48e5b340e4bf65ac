// Package peer connects replicas to each other.
//
// They talk gRPC on the port that serves Ray, so one token and one certificate
// guard both. [Network] makes the calls, [Transport] carries raft over them, and
// [Gate] tells these connections from those of Ray's clients.
package peer

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/raysched/raysched/proto/peerpb"
	"github.com/raysched/raysched/proto/transport"
)

// helloTimeout is how long a replica may take to say hello and still count as
// reachable.
const helloTimeout = time.Second

var errClosed = errors.New("this replica is stopping")

// DialFunc opens a connection to a host and port.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// Dialer connects to replicas, whether or not they have a leader.
type Dialer struct {
	Security transport.Security
	// Connect, if set, is used in place of plain TCP.
	Connect DialFunc
}

// Dial returns a client for one replica.
func (d Dialer) Dial(address string) (*grpc.ClientConn, error) {
	return d.Security.Dial(address,
		grpc.WithContextDialer(d.knock),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 200 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}))
}

func (d Dialer) knock(ctx context.Context, address string) (conn net.Conn, err error) {
	if d.Connect != nil {
		conn, err = d.Connect(ctx, address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{knock}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Network keeps one connection to each replica that it has been asked about.
type Network struct {
	dialer Dialer

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // nil once closed
}

// NewNetwork returns a network with no connections yet.
func NewNetwork(dialer Dialer) *Network {
	return &Network{dialer: dialer, conns: map[string]*grpc.ClientConn{}}
}

// Client returns the client for the replica at an address.
func (n *Network) Client(address string) (peerpb.PeerClient, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conns == nil {
		return nil, errClosed
	}
	if n.conns[address] == nil {
		conn, err := n.dialer.Dial(address)
		if err != nil {
			return nil, err
		}
		n.conns[address] = conn
	}
	return peerpb.NewPeerClient(n.conns[address]), nil
}

// Greeting is what came of saying hello to an address. Its getters are safe to call
// after a failure.
type Greeting struct {
	*peerpb.HelloReply
	Err error
}

// Greet says hello to replicas, all at once, and returns the answers by address.
func (n *Network) Greet(ctx context.Context, addresses ...string) map[string]Greeting {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	answers := make([]Greeting, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() {
			client, err := n.Client(address)
			if answers[i].Err = err; err == nil {
				answers[i].HelloReply, answers[i].Err = client.Hello(ctx, &peerpb.HelloRequest{})
			}
		})
	}
	all.Wait()
	greetings := make(map[string]Greeting, len(addresses))
	for i, address := range addresses {
		greetings[address] = answers[i]
	}
	return greetings
}

// Retain closes the connections to the addresses for which wanted is false.
func (n *Network) Retain(wanted func(address string) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for address, conn := range n.conns {
		if !wanted(address) {
			_ = conn.Close() // fails only if closed already
			delete(n.conns, address)
		}
	}
}

// Close ends all calls, and makes later ones fail.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.conns {
		_ = conn.Close()
	}
	n.conns = nil
}
