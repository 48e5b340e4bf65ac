package leader

import (
	"context"

	"github.com/raysched/raysched/gcs/replica"
)

// This file is how other goroutines reach the loop, and hear back from it.

// post hands the loop an event. It is for any goroutine but the loop.
func (l *Leader) post(event func()) {
	select {
	case l.events <- event:
	default:
		select {
		case l.events <- event:
		case <-l.ctx.Done():
		}
	}
}

// do runs an event on the loop, and waits until all that followed from it is
// durable. If the error is not the event's own, the event may still be running.
func (l *Leader) do(ctx context.Context, event func() error) error {
	outcome := newPromise[error]()
	l.post(func() {
		err := event()
		l.then(func() { outcome.keep(err) })
	})
	refusal, err := outcome.await(ctx, l)
	if err == nil && refusal != nil {
		return &Refusal{refusal}
	}
	return err
}

// ask runs a question on the loop, and does not wait for the disk.
func ask[T any](ctx context.Context, l *Leader, question func() T) (T, error) {
	answer := newPromise[T]()
	l.post(func() { answer.keep(question()) })
	return answer.await(ctx, l)
}

// Refusal is the error for a request that was heard and turned down. Any other
// error leaves its outcome unknown.
type Refusal struct{ Cause error }

func (r *Refusal) Error() string { return r.Cause.Error() }
func (r *Refusal) Unwrap() error { return r.Cause }

// promise is a value that any number of goroutines can wait for.
type promise[T any] struct {
	done  chan struct{}
	value T
}

func newPromise[T any]() *promise[T] { return &promise[T]{done: make(chan struct{})} }

// keep must be called at most once.
func (p *promise[T]) keep(value T) {
	p.value = value
	close(p.done)
}

func (p *promise[T]) await(ctx context.Context, l *Leader) (none T, _ error) {
	select {
	case <-p.done:
		return p.value, nil
	case <-ctx.Done():
		return none, ctx.Err()
	case <-l.ctx.Done():
		return none, replica.ErrDeposed
	}
}
