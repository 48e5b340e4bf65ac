package raylet

import (
	"cmp"
	"context"
	"net"
	"syscall"
)

// listenOnAllLoopback accepts calls to any loopback address. Being bound to the
// device, it accepts none from another machine.
func listenOnAllLoopback(ctx context.Context) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var bindErr error
		err := socket.Control(func(fd uintptr) { bindErr = syscall.BindToDevice(int(fd), "lo") })
		return cmp.Or(err, bindErr)
	}}
	config.SetMultipathTCP(false)
	return config.Listen(ctx, "tcp4", ":0")
}
