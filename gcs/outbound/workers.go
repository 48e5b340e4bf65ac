package outbound

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/proto/raypb"
)

// workerLinger keeps a connection open for the next call to the same address.
const workerLinger = 2 * time.Second

// workerPool shares one connection among the calls to each worker.
type workerPool struct {
	mu    sync.Mutex
	conns map[string]*workerConn
}

type workerConn struct {
	*grpc.ClientConn
	users  int
	linger *time.Timer
}

// WithWorker lends a client for a worker or a driver.
func (c *Caller) WithWorker(worker *raypb.Address, use func(raypb.CoreWorkerServiceClient) error) error {
	p, address := &c.workers, hostPort(worker.GetIpAddress(), worker.GetPort())
	p.mu.Lock()
	conn := p.conns[address]
	if conn == nil {
		dialed, err := c.security.Dial(address)
		if err != nil {
			p.mu.Unlock()
			return err
		}
		conn = &workerConn{ClientConn: dialed}
		conn.linger = time.AfterFunc(workerLinger, func() { p.closeIfUnused(address, conn) })
		p.conns[address] = conn
	}
	conn.users++
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if conn.users--; conn.users == 0 {
			conn.linger.Reset(workerLinger)
		}
	}()
	return use(raypb.NewCoreWorkerServiceClient(conn))
}

func (p *workerPool) closeIfUnused(address string, conn *workerConn) {
	p.mu.Lock()
	unused := conn.users == 0 && p.conns[address] == conn
	if unused {
		delete(p.conns, address)
	}
	p.mu.Unlock()
	if unused {
		_ = conn.Close()
	}
}

func (p *workerPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.linger.Stop()
		_ = conn.Close()
	}
	clear(p.conns)
}

// CallWorker repeats a call until the worker answers or ctx ends. unreachable hears
// of each failure, and may look into whether the worker has died. done gets nil, or
// the worker's own error; it is not called if ctx has ended.
func (c *Caller) CallWorker(ctx context.Context, worker *raypb.Address, call func(context.Context, raypb.CoreWorkerServiceClient) error, unreachable func(), done func(error)) {
	c.Go(func() {
		err := c.insist(ctx, unreachable, func(ctx context.Context) error {
			return c.WithWorker(worker, func(client raypb.CoreWorkerServiceClient) error { return call(ctx, client) })
		})
		if ctx.Err() == nil {
			done(err)
		}
	})
}
