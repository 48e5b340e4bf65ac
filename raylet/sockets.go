package raylet

import (
	"encoding/binary"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"google.golang.org/grpc"
)

const (
	// unreadWindow bounds the views that pile up at a node that reads none.
	unreadWindow = 64 << 10

	nodesPerSharedConn = 10
	firstSharedAddress = 127<<24 | 1<<16 | 1 // 127.1.0.1
)

// sharedSockets serves [Config.ShareSockets]. The fleet's lock guards it.
type sharedSockets struct {
	port  uint16
	conns []*grpc.ClientConn
	users int
}

// connect gives a node its address and its connection to the GCS.
func (s *server) connect(n *Node) error {
	disconnect, err := s.dial(n)
	if err != nil {
		return err
	}
	stopListening, err := s.listen(n)
	if err != nil {
		disconnect()
		return err
	}
	s.open(n)
	n.hangUp = sync.OnceFunc(func() {
		s.shut(n.address)
		stopListening()
		disconnect()
	})
	return nil
}

func (s *server) dial(n *Node) (disconnect func(), err error) {
	config := &s.fleet.config
	shares := config.ShareSockets && !n.reads
	if !shares || s.shared.users%nodesPerSharedConn == 0 {
		var options []grpc.DialOption
		if !n.reads {
			options = append(options, grpc.WithStaticStreamWindowSize(unreadWindow), grpc.WithReadBufferSize(readBuffer))
		}
		if n.gcs, err = config.Security.DialGCS(config.Addresses, options...); err != nil {
			return nil, err
		}
		if !shares {
			return func() { n.gcs.Close() }, nil
		}
		s.shared.conns = append(s.shared.conns, n.gcs)
	}
	n.gcs = s.shared.conns[len(s.shared.conns)-1]
	s.shared.users++
	return func() {}, nil
}

func (s *server) listen(n *Node) (stop func(), err error) {
	if !s.fleet.config.ShareSockets {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		n.address = addressOf(listener.Addr())
		s.serve(listener)
		return func() { listener.Close() }, nil
	}
	if s.shared.port == 0 {
		listener, err := listenOnAllLoopback(n.ctx)
		if err != nil {
			return nil, err
		}
		s.shared.port = addressOf(listener.Addr()).Port()
		s.serve(listener)
	}
	var host [4]byte
	binary.BigEndian.PutUint32(host[:], firstSharedAddress+uint32(n.ordinal))
	n.address = netip.AddrPortFrom(netip.AddrFrom4(host), s.shared.port)
	return func() {}, nil
}

// NeedsSharedSockets reports whether a fleet would run out of open files.
func NeedsSharedSockets(nodes int) bool {
	const perNode, others = 3, 512
	var limit syscall.Rlimit
	return syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && uint64(perNode*nodes+others) > limit.Cur
}
