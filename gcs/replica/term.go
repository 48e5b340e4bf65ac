package replica

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

// handOverPause is how often a leader that is handing over sees whether it still is.
const handOverPause = 10 * time.Millisecond

func (r *Replica) leadTerms(ctx context.Context, lead func(context.Context, *Journal) error) error {
	for lastLed := uint64(0); ctx.Err() == nil; {
		changed, term := r.changed.next(), r.raft.CurrentTerm()
		switch {
		case !r.leads():
			select {
			case <-changed:
			case <-ctx.Done():
			}
		case term == lastLed:
			// Raft still has us lead a term that we gave up. Each is led only once.
			r.campaign(ctx)
		case await(ctx, func() error { return r.raft.Barrier(0).Error() }) != nil || r.raft.CurrentTerm() != term:
			pause(ctx, handOverPause)
		default:
			lastLed = term
			if err := r.leadTerm(ctx, term, lead); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Replica) leadTerm(parent context.Context, term uint64, lead func(context.Context, *Journal) error) error {
	group, ctx := errgroup.WithContext(parent)
	journal := &Journal{replica: r, term: term, ctx: ctx, wake: make(chan struct{}, 1)}
	group.Go(func() error { return await(ctx, journal.run) })
	group.Go(func() error { return lead(ctx, journal) })
	group.Go(func() error {
		r.tendMembers(ctx)
		return nil
	})
	group.Go(func() error {
		for {
			changed := r.changed.next()
			if !r.leads() || r.raft.CurrentTerm() != term {
				return ErrDeposed
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return nil
			}
		}
	})
	err := group.Wait()
	if errors.Is(err, ErrDeposed) || errors.Is(err, context.Canceled) {
		if parent.Err() == nil {
			r.config.Logger.Info("no longer leading", "term", term)
		}
		return nil
	}
	return err
}

// await gives up on a call when ctx ends. Raft's calls take no context, and wait
// for as long as its disk or its followers do.
func await(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
