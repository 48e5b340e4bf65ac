package raylet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
)

const (
	// Standing goroutines keep their grown stacks from call to call.
	streamWorkers = 32
	// Calls to a raylet are small, and there are thousands of connections.
	readBuffer = 4 << 10
)

var errNodeDown = status.Error(codes.Unavailable, "the node is down")

// server answers on every node's port, and tells nodes apart by the address
// that was called.
type server struct {
	fleet  *Fleet
	grpc   *grpc.Server
	shared sharedSockets

	mu    sync.RWMutex
	ports map[netip.AddrPort]*port
}

// port is a node's end of the connections made to it.
type port struct {
	service *service
	conns   []net.Conn
}

func newServer(f *Fleet) *server {
	s := &server{fleet: f, ports: map[netip.AddrPort]*port{}}
	s.grpc = f.config.Security.NewServer(grpc.NumStreamWorkers(streamWorkers), grpc.ReadBufferSize(readBuffer), grpc.WaitForHandlers(true))
	s.register(raypb.NodeManagerService_ServiceDesc)
	s.register(raypb.CoreWorkerService_ServiceDesc)
	s.register(grpc_health_v1.Health_ServiceDesc)
	return s
}

// register serves a service's unary methods from whichever node is called.
func (s *server) register(description grpc.ServiceDesc) {
	description.Streams = nil
	description.Methods = slices.Clone(description.Methods)
	for i, method := range description.Methods {
		description.Methods[i].Handler = func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			called := s.called(ctx)
			switch {
			case called == nil:
				return nil, errNodeDown
			case called.faults.any() || s.fleet.faults.any():
				return method.Handler(called, ctx, decode, called.misbehave)
			}
			return method.Handler(called, ctx, decode, nil)
		}
	}
	s.grpc.RegisterService(&description, nil)
}

func (s *server) called(ctx context.Context) *service {
	caller, _ := peer.FromContext(ctx)
	s.mu.RLock()
	defer s.mu.RUnlock()
	if p := s.ports[addressOf(caller.LocalAddr)]; p != nil {
		return p.service
	}
	return nil
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

func (s *server) serve(listener net.Listener) {
	s.fleet.tasks.Go(func() { _ = s.grpc.Serve(doorman{listener, s}) }) // it ends when the listener is closed
}

func (s *server) open(n *Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ports[n.address] = &port{service: &service{Node: n}}
}

func (s *server) shut(address netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.ports[address].conns {
		conn.Close()
	}
	delete(s.ports, address)
}

func (s *server) close() {
	s.grpc.Stop()
	for _, conn := range s.shared.conns {
		conn.Close()
	}
}

// doorman notes each connection under its node, whose death must break it.
type doorman struct {
	net.Listener
	server *server
}

func (d doorman) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil || d.server.admit(conn) {
			return conn, err
		}
		conn.Close()
	}
}

func (s *server) admit(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.ports[addressOf(conn.LocalAddr())]
	if p != nil {
		p.conns = append(slices.DeleteFunc(p.conns, isClosed), conn)
	}
	return p != nil
}

// isClosed asks by setting an option that is set already.
func isClosed(conn net.Conn) bool { return conn.(*net.TCPConn).SetNoDelay(true) != nil }
