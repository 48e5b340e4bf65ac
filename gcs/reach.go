package gcs

import (
	"log/slog"
	"net"
	"strconv"
	"time"

	"golang.org/x/time/rate"
)

// Reach says at which of the machine's addresses a daemon answers, and whom.
type Reach int

const (
	// ReachListen is the address in Config.Listen and no other.
	ReachListen Reach = iota
	// ReachMachine is every address, for callers on this machine only. Ray replaces
	// 127.0.0.1 by the machine's own address, so loopback alone does not serve it.
	ReachMachine
	// ReachNetwork is every address, for every caller.
	ReachNetwork
)

// wideListener takes calls at every address, and goes by one of them.
type wideListener struct {
	net.Listener
	name      *net.TCPAddr
	localOnly bool
	logger    *slog.Logger
	warnings  rate.Sometimes
}

func listenWide(name *net.TCPAddr, reach Reach, logger *slog.Logger) (net.Listener, error) {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(name.Port))
	if err != nil {
		return nil, err
	}
	name.Port = listener.Addr().(*net.TCPAddr).Port
	return &wideListener{
		Listener: listener, name: name, localOnly: reach == ReachMachine,
		logger: logger, warnings: rate.Sometimes{Interval: time.Minute},
	}, nil
}

func (l *wideListener) Addr() net.Addr { return l.name }

// Accept hangs up on a stranger before a byte of its call is read.
func (l *wideListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !l.localOnly || fromThisMachine(conn) {
			return conn, err
		}
		l.warnings.Do(func() {
			l.logger.Warn("turned away a caller on another machine; to serve those, start with RAY_AUTH_MODE=token, "+
				"RAY_USE_TLS=1 or --allow-unauthenticated", "caller", conn.RemoteAddr().String())
		})
		_ = conn.Close() // nothing was written
	}
}

// fromThisMachine trusts the caller's address: no other machine could complete a
// handshake under one of ours.
func fromThisMachine(conn net.Conn) bool {
	caller, called := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	return caller.IP.Equal(called.IP) || caller.IP.IsLoopback() && called.IP.IsLoopback()
}
