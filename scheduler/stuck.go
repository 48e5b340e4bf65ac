package scheduler

import (
	"time"

	"github.com/raysched/raysched/resources"
)

// This file deals with requests for workers that get no answer.

// stuckAfter is how long a lease may be pending on a contended node before it is
// moved. It doubles with each move, so that a worker that is merely slow to start
// gets its time in the end.
const stuckAfter = 3 * time.Second

// recallLater withdraws a request again once it has had time to arrive. It would
// lease a worker that nobody returns, and that keep lists spare.
func (s *Scheduler) recallLater(l *lease) {
	for _, delay := range [...]time.Duration{3 * time.Second, time.Minute} {
		s.after(delay, func() {
			// A task's next attempt has the same id, and takes over such a worker.
			if next := s.leases[l.ID]; !l.node.lost && (next == nil || next.node != l.node) {
				s.emit(RecallLease{l.record()})
			}
		})
	}
}

// requests returns some of the leases that await the node's answer, in order.
func (n *node) requests(chosen func(*lease) bool) []*lease {
	requested := set[*lease]{}
	for l := range n.leases {
		if l.Phase == Requested && chosen(l) {
			requested.add(l)
		}
	}
	return inOrder(requested)
}

func (s *Scheduler) withdrawRequests(n *node, chosen func(*lease) bool) {
	for _, l := range n.requests(chosen) {
		s.releaseLease(l, Death{})
	}
}

// withdrawStuckLeases moves requests that a node seems to have queued behind
// stock tasks, if they fit elsewhere. It reports whether any request is pending.
func (s *Scheduler) withdrawStuckLeases(n *node) (pending bool) {
	overdue := func(l *lease) bool {
		pending = true
		return s.now.Sub(l.Since) >= backoff(stuckAfter, l.tenant.withdrawals, time.Hour)
	}
	for _, l := range n.requests(overdue) {
		if t := l.tenant; l.contended() && s.fitsElsewhere(l) {
			t.withdrawals++
			if l.Work.Request.Group == "" {
				t.refusals += t.withdrawals
				s.passOver(&t.ticket, n)
			}
			s.releaseLease(l, Death{})
		}
	}
	return pending
}

// contended reports whether something that we did not place may be in the way.
func (l *lease) contended() bool {
	if l.books != &l.node.ledger {
		return len(l.books.used.Beyond(l.books.firm)) > 0
	}
	return len(l.books.outside.Min(l.Grant.Amounts)) > 0 || l.Grant.Amounts.Accelerators()%resources.One != 0
}

func (s *Scheduler) fitsElsewhere(l *lease) bool {
	r := l.Work.Request
	if r.Group != "" {
		other, err := s.chooseBundle(l.tenant)
		return err == nil && other.bundle != l.Bundle
	}
	w := s.asPolicyWork(l.tenant)
	w.Avoid = including(w.Avoid, l.node)
	choice, _ := s.board.Pick(w)
	return choice.Node != nil
}
