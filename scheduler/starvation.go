package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// This file decides which waiting group holds room, and on which nodes.

const (
	// HoldAfter is how long a group waits before later work stops passing it.
	HoldAfter    = 10 * time.Second
	maxHoldPause = 10 * time.Minute
	// holdGap spaces the searches for a hold's nodes, which visit every node.
	holdGap = 200 * time.Millisecond
)

// holdHistory is how holding has gone for a class of groups.
type holdHistory struct {
	pauses    int
	notBefore time.Time
	// hopelessIn, if the pause is for want of nodes, is one more than the membership
	// at that time. A change in membership ends such a pause.
	hopelessIn uint64
	tried      set[*node] // by the hold that lapsed last
	alarm      time.Time  // when the class is looked at again
}

func (h *holdHistory) pause(now time.Time, hopelessIn uint64) {
	h.notBefore, h.hopelessIn = now.Add(backoff(holdLapse, h.pauses, maxHoldPause)), hopelessIn
	h.pauses++
}

// ripen lets the first group of a class, which may be nil, hold once it is due to.
func (s *Scheduler) ripen(c *class) {
	if c == nil || len(c.tickets) == 0 || c.tickets[0].group == nil || c.tickets[0].group.hold != nil {
		return
	}
	first, history := c.tickets[0], &c.holding
	due := first.since.Add(HoldAfter)
	if paused := history.hopelessIn == 0 || history.hopelessIn > s.membership.version; paused && history.notBefore.After(due) {
		due = history.notBefore
	}
	switch {
	case !s.now.Before(due):
		s.holds.ripe.Set(first)
	case !history.alarm.After(s.now) || due.Before(history.alarm):
		history.alarm = due
		s.after(due.Sub(s.now), func() { s.ripen(c) })
	}
}

// holdAgainst starts a hold if t is about to pass a group that has waited long.
// Until something would pass it, a group has no use for one.
func (s *Scheduler) holdAgainst(t *ticket) {
	h := &s.holds
	if s.now.Before(h.notBefore) {
		return
	}
	const candidates = 8
	for range candidates {
		first, found := h.ripe.Min()
		if !found || !first.before(t) || h.starving != nil && h.starving.group.ticket.before(first) {
			return
		}
		h.notBefore = s.now.Add(holdGap)
		if assignments := s.holdTargets(first.group); assignments != nil {
			if h.starving != nil {
				s.dropHold(h.starving.group)
			}
			h.starving = s.startHold(first.group, assignments)
			h.starving.noteHolders()
			return
		}
		h.ripe.Delete(first)
		first.class.holding.pause(s.now, s.membership.version+1)
		s.ripen(first.class)
	}
}

func (h *hold) noteHolders() {
	h.holders = set[id.Job]{}
	for _, c := range h.claims {
		for l := range c.node.leases {
			h.holders.add(l.Work.Job)
		}
		for _, stay := range c.node.legs {
			h.holders.add(stay.group.Job)
		}
	}
}

// holdTargets returns where a group would go if the nodes that are nearest to
// having room for it were empty, or nil if it would not fit even all of them.
func (s *Scheduler) holdTargets(g *group) []placer.Assignment {
	type candidate struct {
		*node
		nearness float64
	}
	var candidates []candidate
	class := g.ticket.class
	for _, n := range s.nodes {
		nearness := -1.0
		for _, ask := range class.wish.asks {
			if s.board.Open(&n.entry) && ask.Where.Admits(n.Total, n.Labels) {
				nearness = max(nearness, n.nearness(ask.Resources))
			}
		}
		if nearness < 0 {
			continue
		}
		if _, tried := class.holding.tried[n]; tried {
			nearness = -1
		}
		candidates = append(candidates, candidate{n, nearness})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.nearness, a.nearness), cmp.Compare(a.seq, b.seq))
	})
	what := s.suppose()
	defer what.undo()
	for i, c := range candidates {
		what.replace(c.node, c.poolWithOnly(g))
		if count := i + 1; count&i == 0 || count == len(candidates) { // at each doubling
			if assignments, outcome, _ := s.solve(g); outcome == placer.Solved {
				return assignments
			}
		}
	}
	return nil
}

// nearness rates how close a node is to holding copies of need: by what is free,
// and by what will be once its tasks end. It is negative if the node is too small.
func (n *node) nearness(need resources.Vector) float64 {
	now, soon := float64(resources.MaxBundles), float64(resources.MaxBundles)
	for _, a := range need {
		if resources.IsImplicit(a.Name) {
			continue
		}
		if n.Total.Get(a.Name) < a.Quantity {
			return -1
		}
		free := max(n.pool.Free(a.Name), 0)
		now = min(now, free.Float()/a.Quantity.Float())
		soon = min(soon, (free+n.inTasks.Get(a.Name)+n.outside.Get(a.Name)).Float()/a.Quantity.Float())
	}
	return now + soon
}

// poolWithOnly returns the node's pool as it would be with nothing on it but a
// group's own bundles.
func (n *node) poolWithOnly(g *group) *resources.Pool {
	pool := resources.NewPool(n.Total)
	for leg, stay := range n.legs {
		if stay.group == g {
			for _, h := range leg.Holdings {
				pool.Claim(h.Grant)
			}
		}
	}
	return pool
}
