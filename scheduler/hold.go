package scheduler

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// holdLapse is how long a hold lasts without gain, and the first pause after.
const holdLapse = 30 * time.Second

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
	starving *hold
	// ripe are the groups that have waited long enough to hold, and do not.
	ripe *btree.BTreeG[*ticket]
	// notBefore is the earliest time for the next search for a hold's nodes.
	notBefore time.Time
}

func newHolds() holds {
	return holds{ripe: btree.NewBTreeGOptions((*ticket).before, btree.Options{NoLocks: true})}
}

// couldFit reports whether need fits a node, were some of its holds lifted.
func (n *node) couldFit(need resources.Vector, lifted func(*hold) bool) bool {
	pool := n.pool
	for _, c := range n.claims {
		if lifted(c.hold) {
			pool = pool.Clone()
			pool.Give(c.collected)
		}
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
	s.holds.ripe.Delete(&g.ticket)
	s.lapseLater(h)
	return h
}

func (s *Scheduler) lapseLater(h *hold) {
	s.after(h.lastGain.Add(holdLapse).Sub(s.now), func() {
		switch {
		case h.group.hold != h:
		case s.now.Sub(h.lastGain) < holdLapse:
			s.lapseLater(h)
		default:
			history := &h.group.ticket.class.holding
			history.pause(s.now, 0)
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
	s.ripen(g.ticket.class)
}

func (s *Scheduler) dropHoldsOn(n *node) {
	for len(n.claims) > 0 {
		s.dropHold(n.claims[0].hold.group)
	}
}
