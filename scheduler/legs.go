package scheduler

import (
	"iter"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// This file keeps the nodes' ledgers and the queue in step with what a group's
// reservation does.

// openLeg books a leg whose grants have been taken.
func (s *Scheduler) openLeg(g *group, leg *placementgroup.Leg) {
	n := s.nodes[leg.Node]
	n.legs[leg] = &stay{group: g, committed: s.now}
	n.promise(s.now, sumOf(leg))
	for _, h := range leg.Holdings {
		s.enter(n, g.Namespace, g.tenancy(h.Bundle))
	}
	s.taken(n)
}

// BundlesAnswered takes in the outcome of a [BundleCall].
func (s *Scheduler) BundlesAnswered(call BundleCall, answer placementgroup.Answer) {
	n := s.nodes[call.Node]
	if n == nil || n.legs[call.Leg] == nil {
		return
	}
	stay := n.legs[call.Leg]
	g := stay.group
	switch {
	case answer != placementgroup.Done:
		s.passOver(&g.ticket, n)
		s.refused(n)
		if answer == placementgroup.Unknown {
			s.DoubtNode(n.ID)
		}
	case call.Phase == placementgroup.Committing:
		n.refusals, stay.committed = 0, s.now
		s.scheduleAudit(n) // a raylet answers a commit even if it has lost the bundle
		s.queue.signal(id.Group(g.ID))
	}
	s.apply(g, g.reservation.Answered(call.Call, answer))
}

// apply carries out what follows from an event in a group's reservation.
func (s *Scheduler) apply(g *group, actions placementgroup.Actions) {
	for _, leg := range actions.Held {
		n := s.nodes[leg.Node]
		n.legs[leg].firm = true
		n.confirm(s.now, sumOf(leg))
	}
	for _, leg := range actions.Leaving {
		n := s.nodes[leg.Node]
		if stay := n.legs[leg]; stay.firm {
			stay.firm = false
			n.unconfirm(s.now, sumOf(leg))
		}
		for _, h := range leg.Holdings {
			s.closeBundle(g, h.Bundle, n)
		}
	}
	for _, leg := range actions.Freed {
		n := s.nodes[leg.Node]
		delete(n.legs, leg)
		for _, h := range leg.Holdings {
			s.freeHolding(g, h, n)
		}
		s.gained(n)
	}
	for _, call := range actions.Calls {
		s.emit(BundleCall{id.Group(g.ID), call})
	}
	if actions.Log {
		s.changed(g)
	}
	s.follow(g, len(actions.Leaving)+len(actions.Freed) > 0)
}

func (s *Scheduler) freeHolding(g *group, h placementgroup.Holding, n *node) {
	n.release(s.now, h.Grant)
	s.leave(n, g.Namespace, g.tenancy(h.Bundle))
}

func (g *group) tenancy(bundle int) resources.Where {
	return policy.Tenancy(g.Asked.Bundles[bundle], g.topology)
}

// holdings yields all the room that a group takes, and where.
func (s *Scheduler) holdings(g *group) iter.Seq2[*node, placementgroup.Holding] {
	return func(yield func(*node, placementgroup.Holding) bool) {
		for leg := range g.reservation.Legs() {
			for _, h := range leg.Holdings {
				if !yield(s.nodes[leg.Node], h) {
					return
				}
			}
		}
	}
}

// follow reacts to a group's new state. shrunk says that it has let go of legs.
func (s *Scheduler) follow(g *group, shrunk bool) {
	was := g.State
	g.State = g.reservation.State()
	switch queued := g.ticket.class != nil; {
	case queued != g.reservation.NeedsNodes(), queued && shrunk:
		s.requeue(g)
	case queued:
		s.queue.wake(g.ticket.class) // a call has ended, so its node may be used again
	}
	if g.State != was {
		s.queue.signal(id.Group(g.ID))
	}
	if g.State == placementgroup.Created && was != placementgroup.Created {
		s.groupWhole(g)
	}
	if g.State == placementgroup.Removed && g.reservation.Empty() && !g.archived {
		g.archived = true
		s.history.groups.keep(s.config.History, func() {
			delete(s.groups, id.Group(g.ID))
			s.forget(g)
		})
	}
}

func (s *Scheduler) groupWhole(g *group) {
	if g.Ready.IsZero() {
		g.Ready = s.now
	}
	if !g.Damaged.IsZero() {
		s.notify([]id.Job{g.Job}, "%s is whole again, after %s.", g.Work, max(s.now.Sub(g.Damaged), time.Millisecond).Round(time.Millisecond))
	}
	g.Damaged, g.ticket.since, g.ticket.refusals = time.Time{}, time.Time{}, 0
	s.changed(g)
}
