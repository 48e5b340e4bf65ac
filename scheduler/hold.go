package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

const (
	// HoldAfter is how long a group waits before later work stops passing it.
	HoldAfter = 10 * time.Second
	// holdLapse is how long a hold lasts without gain, and the first pause after.
	holdLapse    = 30 * time.Second
	maxHoldPause = 10 * time.Minute
	// holdGap spaces the searches for a hold's nodes, which visit every node.
	holdGap = 200 * time.Millisecond
)

// hold collects room for a waiting group as it frees, on nodes where the group
// would fit. The room is taken from the pools, so nothing else needs to know.
type hold struct {
	group  *group
	claims []*claim
	// holders are the jobs whose work is in the way. Their tasks and actors may use
	// the held room, as the work that is in the way may be waiting for them.
	holders  set[id.Job]
	lastGain time.Time
	lifted   bool
}

// claim is a hold's stake in one node.
type claim struct {
	hold      *hold
	node      *node
	wanted    resources.Vector
	collected resources.Grant
	most      resources.Vector // ever collected
}

type holds struct {
	all []*hold
	// starving is the one hold, at most, that is not for a repair.
	starving   *hold
	candidates *btree.BTreeG[*ticket] // the waiting groups
	notBefore  time.Time              // no candidate is due earlier
}

// holdHistory is how holding has gone for a class of groups.
type holdHistory struct {
	lapses    int
	notBefore time.Time
	tried     set[*node] // by the hold that lapsed last
	// hopelessIn is one more than the membership in which no nodes would do.
	hopelessIn uint64
}

func newHolds() holds {
	return holds{candidates: btree.NewBTreeGOptions((*ticket).before, btree.Options{NoLocks: true})}
}

func (h *holds) add(t *ticket) {
	h.candidates.Set(t)
	if due := t.since.Add(HoldAfter); due.Before(h.notBefore) {
		h.notBefore = due
	}
}

// couldFit reports whether need fits a node, were its holds lifted.
func (n *node) couldFit(need resources.Vector) bool {
	if len(n.claims) == 0 {
		return n.pool.Fits(need)
	}
	pool := n.pool.Clone()
	for _, c := range n.claims {
		pool.Give(c.collected)
	}
	return pool.Fits(need)
}

// tryWithHolds tries a ticket, if need be with the room of holds that yield to it.
func (s *Scheduler) tryWithHolds(t *ticket) bool {
	s.holdAgainst(t)
	ownsHold := t.group != nil && t.group.hold != nil
	if !ownsHold && s.try(t) {
		return true
	}
	var lifted []*hold
	for _, h := range s.holds.all {
		if h.yieldsTo(t) {
			lifted = append(lifted, h)
		}
	}
	if len(lifted) == 0 {
		return false
	}
	s.setLifted(lifted, true)
	defer s.setLifted(lifted, false)
	return s.try(t)
}

func (h *hold) yieldsTo(t *ticket) bool {
	if t.tenant != nil && t.tenant.work.Request.Group != "" {
		return false
	}
	_, holder := h.holders[t.work().Job]
	return !h.group.ticket.before(t) || holder && t.tenant != nil
}

func (s *Scheduler) setLifted(lifted []*hold, to bool) {
	for _, h := range lifted {
		h.lifted = to
	}
	for _, h := range lifted {
		for _, c := range h.claims {
			s.overlay(c.node)
		}
	}
}

// collect takes what is free of a claim, whose earlier takings are back in the
// pool.
func (s *Scheduler) collect(c *claim) {
	c.collected = resources.Grant{}
	if c.hold.lifted {
		return
	}
	c.collected = c.node.pool.TakeUpTo(c.wanted)
	if !c.most.Covers(c.collected.Amounts) {
		c.most, c.hold.lastGain = c.most.Max(c.collected.Amounts), s.now
	}
}

// holdAgainst starts a hold if t is about to pass a group that has waited long.
// Until something would pass it, a group has no use for one.
func (s *Scheduler) holdAgainst(t *ticket) {
	h := &s.holds
	if h.starving != nil || s.now.Before(h.notBefore) {
		return
	}
	earliest, searches := s.now.Add(HoldAfter), 0
	h.candidates.Scan(func(first *ticket) bool {
		history := &first.class.holding
		due := first.since.Add(HoldAfter)
		if history.notBefore.After(due) {
			due = history.notBefore
		}
		switch {
		case !first.before(t) || searches == fewEnough:
			earliest = s.now
			return false
		case first.group.hold != nil || history.hopelessIn == s.membership.version+1:
			return true
		case s.now.Before(due):
			earliest = slices.MinFunc([]time.Time{earliest, due}, time.Time.Compare)
			return true
		}
		searches++
		if assignments := s.holdTargets(first.group); assignments != nil {
			h.starving = s.startHold(first.group, assignments)
			h.starving.noteHolders()
			earliest = s.now.Add(holdGap)
			return false
		}
		history.hopelessIn = s.membership.version + 1
		return true
	})
	h.notBefore = earliest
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
	var what supposition
	defer what.undo(s)
	for i, c := range candidates {
		what.replace(s, c.node, c.poolWithOnly(g))
		if count := i + 1; count&i == 0 || count == len(candidates) {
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

func (s *Scheduler) startHold(g *group, assignments []placer.Assignment) *hold {
	h := &hold{group: g, lastGain: s.now}
	claims := map[*placer.Node]*claim{}
	for _, a := range assignments {
		c := claims[a.Node]
		if c == nil {
			c = &claim{hold: h, node: s.nodes[a.Node.ID]}
			claims[a.Node], h.claims = c, append(h.claims, c)
		}
		c.wanted = c.wanted.Plus(g.Asked.Bundles[a.Bundle].Resources)
	}
	for _, c := range h.claims {
		at := slices.IndexFunc(c.node.claims, func(other *claim) bool { return g.ticket.before(&other.hold.group.ticket) })
		if at < 0 {
			at = len(c.node.claims)
		}
		c.node.claims = slices.Insert(c.node.claims, at, c)
		s.overlay(c.node)
	}
	g.hold, s.holds.all = h, append(s.holds.all, h)
	s.lapseLater(h)
	return h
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

func (s *Scheduler) lapseLater(h *hold) {
	s.after(h.lastGain.Add(holdLapse).Sub(s.now), func() {
		switch {
		case h.group.hold != h:
		case s.now.Sub(h.lastGain) < holdLapse:
			s.lapseLater(h)
		default:
			history := &h.group.ticket.class.holding
			history.notBefore = s.now.Add(backoff(holdLapse, history.lapses, maxHoldPause))
			history.lapses++
			history.tried = set[*node]{}
			for _, c := range h.claims {
				history.tried.add(c.node)
			}
			s.dropHold(h.group)
			// Let the work that was kept waiting go, before another group holds.
			s.holds.notBefore = s.now.Add(holdGap)
		}
	})
}

func (s *Scheduler) dropHold(g *group) {
	h := g.hold
	if h == nil {
		return
	}
	g.hold = nil
	s.holds.all = slices.DeleteFunc(s.holds.all, func(other *hold) bool { return other == h })
	if s.holds.starving == h {
		s.holds.starving = nil
	}
	for _, c := range h.claims {
		c.node.pool.Give(c.collected)
		c.node.claims = slices.DeleteFunc(c.node.claims, func(other *claim) bool { return other == c })
		s.gained(c.node)
	}
	h.claims = nil
}

func (s *Scheduler) dropHoldsOn(n *node) {
	for len(n.claims) > 0 {
		s.dropHold(n.claims[0].hold.group)
	}
}

// supposition gives nodes other pools for the length of a question.
type supposition struct {
	real map[*node]resources.Pool
}

func (p *supposition) replace(s *Scheduler, n *node, pool *resources.Pool) {
	if _, replaced := p.real[n]; !replaced {
		if p.real == nil {
			p.real = map[*node]resources.Pool{}
		}
		p.real[n] = *n.pool
	}
	*n.pool = *pool
	s.board.Changed(&n.entry)
}

func (p *supposition) undo(s *Scheduler) {
	for _, n := range inOrder(p.real) {
		*n.pool = p.real[n]
		s.board.Changed(&n.entry)
	}
	p.real = nil
}
