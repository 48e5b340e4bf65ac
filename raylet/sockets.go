package raylet

import (
	"encoding/binary"
	"fmt"
	"math"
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
	const others = 512
	return Config{}.openFiles(nodes)+others > openFileLimit()
}

// checkOpenFiles refuses a fleet that cannot fit. Its nodes would join, and then
// fail to accept calls, which looks like a slow GCS.
func (c Config) checkOpenFiles(nodes int) error {
	if needed, limit := c.openFiles(nodes), openFileLimit(); needed >= limit {
		return fmt.Errorf("%d nodes need over %d open files, and the limit is %d; raise it with ulimit -n", nodes, needed, limit)
	}
	return nil
}

// openFiles counts each node's listener, the GCS's connection to it, and its own to the GCS.
func (c Config) openFiles(nodes int) uint64 {
	if !c.ShareSockets {
		return uint64(3 * nodes)
	}
	readers := nodes
	if c.Readers > 0 {
		readers = min(c.Readers, nodes)
	}
	return uint64(nodes + readers + (nodes-readers)/nodesPerSharedConn)
}

func openFileLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}
