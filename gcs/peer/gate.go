package peer

import (
	"context"
	"errors"
	"maps"
	"net"
	"sync"
	"syscall"
	"time"
)

// knock is the byte that replicas send first. Neither HTTP/2 nor TLS begins so. It
// is no credential: the token and TLS are checked afterwards.
const knock = 0xa5

const (
	// firstByteTimeout is how long a new connection may stay silent.
	firstByteTimeout = 2 * time.Minute
	acceptPause      = 100 * time.Millisecond
)

// Gate is a listener that can shut out Ray's clients while it still admits
// replicas.
//
// Ray's clients stay with whichever address completes their handshake, whatever
// their calls are then answered. To send them on to the next address, they must be
// told from replicas before the handshake: hence the knock.
type Gate struct {
	net.Listener
	ctx      context.Context
	close    context.CancelFunc
	admitted chan net.Conn

	mu      sync.Mutex
	shut    bool
	clients map[*net.TCPConn]struct{}
	pruneAt int // the number of clients at which to forget the closed ones
}

// NewGate takes over a TCP listener. The gate is open.
func NewGate(listener net.Listener) *Gate {
	g := &Gate{Listener: listener, admitted: make(chan net.Conn), clients: map[*net.TCPConn]struct{}{}}
	g.ctx, g.close = context.WithCancel(context.Background())
	go g.listen()
	return g
}

// Accept returns the next connection that is admitted.
func (g *Gate) Accept() (net.Conn, error) {
	select {
	case conn := <-g.admitted:
		return conn, nil
	case <-g.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close stops listening. Connections that were accepted stay open.
func (g *Gate) Close() error {
	g.close()
	return g.Listener.Close()
}

// SetShut shuts the gate, which drops Ray's clients, or opens it. It reports
// whether that is a change.
func (g *Gate) SetShut(shut bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if shut {
		for conn := range g.clients {
			_ = conn.Close() // most fail to only by being closed already
		}
		clear(g.clients)
	}
	changed := g.shut != shut
	g.shut = shut
	return changed
}

func (g *Gate) listen() {
	defer g.close()
	for {
		conn, err := g.Listener.Accept()
		switch {
		case err == nil:
			go g.sort(conn)
		case errors.Is(err, net.ErrClosed) || g.ctx.Err() != nil:
			return
		default:
			time.Sleep(acceptPause) // out of file descriptors, most likely
		}
	}
}

func (g *Gate) sort(conn net.Conn) {
	spare := context.AfterFunc(g.ctx, func() { _ = conn.Close() })
	tcp, ok := conn.(*net.TCPConn)
	if ok {
		knocked, err := takeKnock(tcp)
		ok = err == nil && (knocked || g.admitClient(tcp))
	}
	if spare() && ok {
		select {
		case g.admitted <- conn:
			return
		case <-g.ctx.Done():
		}
	}
	_ = conn.Close()
}

// takeKnock waits for the first byte, and leaves it unread unless it is the knock.
// gRPC is faster with a bare connection than with one that gives a byte back.
func takeKnock(conn *net.TCPConn) (bool, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false, err
	}
	if err := conn.SetReadDeadline(time.Now().Add(firstByteTimeout)); err != nil {
		return false, err
	}
	var first [1]byte
	err = raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN) // the next read meets any other error too
	})
	if err == nil && first[0] == knock {
		_, err = conn.Read(first[:])
	}
	return first[0] == knock, errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

func (g *Gate) admitClient(conn *net.TCPConn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut {
		return false
	}
	if len(g.clients) >= g.pruneAt {
		maps.DeleteFunc(g.clients, func(c *net.TCPConn, _ struct{}) bool { return isClosed(c) })
		g.pruneAt = 2*len(g.clients) + 64
	}
	g.clients[conn] = struct{}{}
	return true
}

func isClosed(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}
