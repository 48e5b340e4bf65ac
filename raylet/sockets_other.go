//go:build !linux

package raylet

import (
	"context"
	"errors"
	"net"
)

func listenOnAllLoopback(context.Context) (net.Listener, error) {
	return nil, errors.New("nodes can share sockets only on Linux")
}
