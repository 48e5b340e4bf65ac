package gcs

import (
	"log/slog"
	"net"
	"testing"
)

// arrivals is a listener at which some calls have come.
type arrivals struct {
	net.Listener
	calls []*arrival
}

type arrival struct {
	net.Conn
	caller, called string
	closed         bool
}

func (a *arrivals) Accept() (net.Conn, error) {
	if len(a.calls) == 0 {
		return nil, net.ErrClosed
	}
	next := a.calls[0]
	a.calls = a.calls[1:]
	return next, nil
}

func (a *arrival) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(a.caller)} }
func (a *arrival) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.ParseIP(a.called)} }

func (a *arrival) Close() error {
	a.closed = true
	return nil
}

func TestOnlyThisMachineIsServed(t *testing.T) {
	for _, c := range []struct {
		call   arrival
		served bool
	}{
		{arrival{caller: "192.0.2.1", called: "192.0.2.1"}, true},
		{arrival{caller: "127.0.0.1", called: "127.0.0.2"}, true},
		{arrival{caller: "::1", called: "::1"}, true},
		{arrival{caller: "192.0.2.2", called: "192.0.2.1"}, false},
		{arrival{caller: "127.0.0.6", called: "192.0.2.1"}, false}, // a sidecar, on behalf of another machine
	} {
		listener := &wideListener{Listener: &arrivals{calls: []*arrival{&c.call}}, localOnly: true, logger: slog.New(slog.DiscardHandler)}
		if _, err := listener.Accept(); (err == nil) != c.served || c.call.closed == c.served {
			t.Errorf("%+v: %v; want served to be %t", c.call, err, c.served)
		}
	}
}
