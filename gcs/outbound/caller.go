// Package outbound makes the leader's calls to raylets and workers.
//
// Calls run in the background and report through callbacks, so the scheduling
// loop never waits for one. Those that must happen are repeated until they are
// answered, their target is closed or the leader's term ends; and each repeat
// first confirms that the term has not, for raylets cannot tell.
package outbound

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/transport"
)

const (
	// callTimeout bounds a call that a raylet answers at once.
	callTimeout = 10 * time.Second
	firstRetry  = 20 * time.Millisecond
	maxRetry    = time.Second
	// helperIdle is how long a goroutine waits for more calls to make.
	helperIdle = 2 * time.Second
)

// Caller makes the calls of one term of leadership.
type Caller struct {
	ctx      context.Context
	security transport.Security
	confirm  func(context.Context) error

	idle    chan func()
	running sync.WaitGroup
	// stopping keeps running from growing once it is waited for.
	stopping sync.RWMutex

	workers workerPool
}

// New returns a caller that works until ctx ends. confirm must return nil only
// while its owner is the leader.
func New(ctx context.Context, security transport.Security, confirm func(context.Context) error) *Caller {
	return &Caller{
		ctx: ctx, security: security, confirm: confirm, idle: make(chan func()),
		workers: workerPool{conns: map[string]*workerConn{}},
	}
}

// Go runs a function in the background, unless the term is over. Goroutines are
// reused, because a new one spends a good part of a gRPC call growing its stack.
func (c *Caller) Go(call func()) {
	select {
	case c.idle <- call:
		return
	default:
	}
	c.stopping.RLock()
	defer c.stopping.RUnlock()
	if c.ctx.Err() == nil {
		c.running.Go(func() { c.help(call) })
	}
}

func (c *Caller) help(call func()) {
	timeout := time.NewTimer(helperIdle)
	defer timeout.Stop()
	for {
		call()
		timeout.Reset(helperIdle)
		select {
		case call = <-c.idle:
		case <-timeout.C:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// Wait returns once the term is over and every call has ended.
func (c *Caller) Wait() {
	<-c.ctx.Done()
	c.stopping.Lock()
	c.stopping.Unlock() //nolint:staticcheck // only waits for callers of Go
	c.running.Wait()
	c.workers.close()
}

// insist repeats a call until it gets through, and returns its last error, or
// ctx's. failed, which may be nil, hears of each try that might still arrive.
func (c *Caller) insist(ctx context.Context, failed func(), call func(context.Context) error) error {
	for delay := firstRetry; ; delay = min(2*delay, maxRetry) {
		err := call(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !unanswered(err) {
			return err
		}
		if failed != nil {
			failed()
		}
		if err := sleep(ctx, delay); err != nil {
			return err
		}
		for c.confirm(ctx) != nil {
			if err := sleep(ctx, maxRetry); err != nil {
				return err
			}
		}
	}
}

// unanswered reports whether a call failed on its way, and not by the decision of
// Ray's process, which comes as ABORTED.
func unanswered(err error) bool {
	switch status.Code(err) {
	case codes.OK, codes.Aborted, codes.Unimplemented, codes.InvalidArgument:
		return false
	}
	return true
}

// promptly makes a call that must be answered within callTimeout.
func promptly[Request, Reply, Option any](call func(context.Context, Request, ...Option) (Reply, error), request Request) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := within(ctx, callTimeout)
		defer cancel()
		_, err := call(ctx, request)
		return err
	}
}

// within is like [context.WithTimeout], but sets no deadline. That would travel as a
// header which differs on each call, and so defeats HTTP/2's header table.
func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(d, cancel)
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
