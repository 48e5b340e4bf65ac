package replica

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"
)

// confirmations numbers the calls of [Journal.Confirm], and records up to which
// number each voter has vouched for the term. A voter is asked one question at a
// time, and its answer counts for every call that began before the question.
//
// Raft's own VerifyLeader will not do: it counts non-voters, and answers to
// heartbeats that were sent before the call.
type confirmations struct {
	mu       sync.Mutex
	begun    uint64
	vouched  map[raft.ServerAddress]uint64
	asking   map[raft.ServerAddress]bool
	answered signal
}

// Confirm returns nil only if this replica was still the leader at some moment
// after the call began. The store then has all that was ever acknowledged.
//
// A later leader needs a majority that has moved on to its term, so it is enough to
// hear from a majority that has not.
func (j *Journal) Confirm(ctx context.Context) error {
	voters := j.replica.otherVoters()
	if len(voters) > 0 {
		if err := j.hearFrom(ctx, voters); err != nil {
			return err
		}
	}
	if j.ctx.Err() != nil || j.replica.raft.CurrentTerm() != j.term {
		return ErrDeposed
	}
	return nil
}

// hearFrom waits for as many other voters as make a majority with this one.
func (j *Journal) hearFrom(ctx context.Context, voters []raft.Server) error {
	c := &j.confirmations
	call := j.beginConfirmation(voters)
	for {
		answered := c.answered.next()
		if c.vouchers(voters, call) >= (len(voters)+1)/2 {
			return nil
		}
		select {
		case <-answered:
		case <-ctx.Done():
			return ctx.Err()
		case <-j.ctx.Done():
			return ErrDeposed
		}
	}
}

func (j *Journal) beginConfirmation(voters []raft.Server) uint64 {
	c := &j.confirmations
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.begun++; c.begun == 1 {
		c.vouched, c.asking = map[raft.ServerAddress]uint64{}, map[raft.ServerAddress]bool{}
	}
	for _, voter := range voters {
		if !c.asking[voter.Address] {
			c.asking[voter.Address] = true
			go j.keepAsking(voter)
		}
	}
	return c.begun
}

func (c *confirmations) vouchers(voters []raft.Server, call uint64) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, voter := range voters {
		if c.vouched[voter.Address] >= call {
			count++
		}
	}
	return count
}

// keepAsking returns once a voter has vouched for every call, or is no member.
func (j *Journal) keepAsking(voter raft.Server) {
	c := &j.confirmations
	for vouched, isMember := uint64(0), true; ; {
		c.mu.Lock()
		begun := c.begun
		c.vouched[voter.Address] = max(c.vouched[voter.Address], vouched)
		done := vouched == begun || !isMember
		c.asking[voter.Address] = !done
		c.mu.Unlock()
		if c.answered.raise(); done {
			return
		}
		if term, err := j.replica.transport.Probe(voter.Address); err == nil && term <= j.term {
			vouched = begun
			continue
		}
		current, _ := j.replica.member(string(voter.ID))
		isMember = pause(j.ctx, greetingPause) && current.Address == voter.Address
	}
}
