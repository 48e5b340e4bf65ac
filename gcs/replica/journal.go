package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
)

// maxEntry bounds one raft entry. A larger batch is split over several.
const maxEntry = 1 << 20

// ErrDeposed means that this replica's term as leader is over. What was being
// written may or may not be in the log; the next leader will know.
var ErrDeposed = errors.New("this replica is no longer the leader")

// Journal writes to the log for one term of leadership.
//
// One batch is in flight at a time, and whatever is appended meanwhile forms the
// next, so a slow disk lengthens batches and not the queue. Changes become durable
// in the order in which they were appended. After a failure, none does.
type Journal struct {
	replica *Replica
	term    uint64
	ctx     context.Context // ends with the term
	wake    chan struct{}

	confirmations confirmations

	mu      sync.Mutex
	changes []*logpb.Change
	waiting []waiter
	busy    bool // something appended is not yet done
}

type waiter struct {
	from, to int // of its changes in the batch
	then     func(results []int)
}

// Term returns a number that is higher than that of any earlier leader.
func (j *Journal) Term() uint64 { return j.term }

// Replica returns the replica that leads.
func (j *Journal) Replica() *Replica { return j.replica }

// Store returns the state, which has every change whose callback has begun.
func (j *Journal) Store() *store.Store { return j.replica.store }

// Append adds changes to the log as one whole. then, which may be nil, gets their
// results once they and all earlier ones are durable. Callbacks run one at a time,
// in order, and must not block. Append does not wait for the disk.
func (j *Journal) Append(changes []*logpb.Change, then func(results []int)) {
	j.mu.Lock()
	from := len(j.changes)
	j.changes = append(j.changes, changes...)
	if then != nil {
		j.waiting = append(j.waiting, waiter{from, len(j.changes), then})
	}
	idle := !j.busy
	j.busy = true
	j.mu.Unlock()
	if idle {
		j.wake <- struct{}{}
	}
}

// Commit appends changes and waits for their results.
func (j *Journal) Commit(ctx context.Context, changes ...*logpb.Change) ([]int, error) {
	done := make(chan []int, 1)
	j.Append(changes, func(results []int) { done <- results })
	select {
	case results := <-done:
		return results, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-j.ctx.Done():
		return nil, ErrDeposed
	}
}

// run writes batches until the term ends or a write fails.
func (j *Journal) run() error {
	var serial uint64
	for {
		select {
		case <-j.wake:
		case <-j.ctx.Done():
			return nil
		}
		for {
			changes, waiting := j.take()
			if len(changes)+len(waiting) == 0 {
				break
			}
			var results []int
			var err error
			if len(changes) > 0 {
				serial++
				results, err = j.write(serial, &logpb.Batch{Changes: changes})
			} else {
				err = j.Confirm(j.ctx) // a deposed leader must not vouch even for "nothing to do"
			}
			if err = cmp.Or(err, j.ctx.Err()); err != nil {
				return fmt.Errorf("%w: %w", ErrDeposed, err)
			}
			for _, w := range waiting {
				w.then(results[w.from:w.to])
			}
		}
	}
}

func (j *Journal) take() ([]*logpb.Change, []waiter) {
	j.mu.Lock()
	defer j.mu.Unlock()
	changes, waiting := j.changes, j.waiting
	j.changes, j.waiting = nil, nil
	j.busy = len(changes)+len(waiting) > 0
	return changes, waiting
}

func (j *Journal) write(serial uint64, batch *logpb.Batch) (results []int, err error) {
	if err := j.ctx.Err(); err != nil {
		return nil, err
	}
	data, err := batch.MarshalVT()
	if err != nil {
		return nil, err
	}
	r := j.replica
	r.fsm.proposed.Store(&proposal{j.term, serial, batch})
	defer r.fsm.proposed.Store(nil)
	started := time.Now()
	header := logpb.Header{Format: store.Format, Term: j.term, Serial: serial, Parts: uint32((len(data) + maxEntry - 1) / maxEntry)}
	for part := range slices.Chunk(data, maxEntry) {
		extensions, err := header.MarshalVT()
		if err != nil {
			return nil, err
		}
		future := r.raft.ApplyLog(raft.Log{Data: part, Extensions: extensions}, 0)
		// The term goes on if the hand-over fails, and the entry is not in the log.
		for errors.Is(future.Error(), raft.ErrLeadershipTransferInProgress) && pause(j.ctx, handOverPause) {
			future = r.raft.ApplyLog(raft.Log{Data: part, Extensions: extensions}, 0)
		}
		if err := future.Error(); err != nil {
			return nil, err
		}
		if err, failed := future.Response().(error); failed {
			return nil, err
		}
		results, _ = future.Response().([]int)
		header.Part++
	}
	r.metrics.committed(len(batch.Changes), time.Since(started))
	return results, nil
}
