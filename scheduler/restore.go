package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Records are all that is stored about a cluster: its live and recently lost
// nodes, and the last record saved of everything else. An actor's lease needs
// only the Kind and ID of its Work.
type Records struct {
	Nodes  []Node
	Lost   []LostNode
	Jobs   []*Job
	Groups []*Group
	Actors []*Actor
	Leases []*Lease
}

// Restore returns a scheduler that carries on from stored records. Its first step
// repeats whatever calls its predecessor may have left unfinished.
func Restore(config Config, now time.Time, records Records) (*Scheduler, error) {
	s := New(config, now)
	for _, g := range records.Groups {
		s.seq = max(s.seq, g.Seq)
	}
	for _, a := range records.Actors {
		s.seq = max(s.seq, a.Seq)
	}
	for _, l := range records.Leases {
		s.seq = max(s.seq, l.Seq)
	}
	for _, n := range records.Nodes {
		s.AddNode(n)
		s.DoubtNode(n.ID)
	}
	s.membership.lost = slices.SortedFunc(slices.Values(records.Lost), func(a, b LostNode) int { return a.At.Compare(b.At) })
	for _, record := range records.Jobs {
		s.published.jobs.Set(record.ID, record)
		s.addJob(*record)
	}
	for _, record := range bySeq(records.Actors, func(a *Actor) uint64 { return a.Seq }) {
		if s.jobs[record.Job] == nil && !record.Released {
			return nil, fmt.Errorf("%s is stored without its job", record.Work)
		}
		s.published.actors.Set(record.Seq, record)
		s.addActor(*record, s.jobs[record.Job])
	}
	for _, record := range bySeq(records.Groups, func(g *Group) uint64 { return g.Seq }) {
		if err := s.restoreGroup(record); err != nil {
			return nil, fmt.Errorf("%s is stored %w", record.Work, err)
		}
	}
	for _, record := range bySeq(records.Leases, func(l *Lease) uint64 { return l.Seq }) {
		if err := s.restoreLease(*record); err != nil {
			return nil, fmt.Errorf("lease %s is stored %w", record.ID, err)
		}
	}
	s.resumeActors(records.Actors)
	for _, record := range records.Jobs {
		if record.Released {
			s.archiveJob(s.jobs[record.ID])
		}
	}
	return s, nil
}

func bySeq[T any](records []T, seq func(T) uint64) []T {
	slices.SortFunc(records, func(a, b T) int { return cmp.Compare(seq(a), seq(b)) })
	return records
}

func (s *Scheduler) restoreGroup(record *Group) error {
	if s.jobs[record.Job] == nil && record.State != placementgroup.Removed {
		return fmt.Errorf("without its job %s", record.Job)
	}
	// The end of a cancel is not always logged, so its node may have died since.
	record.Legs = slices.DeleteFunc(slices.Clone(record.Legs), func(leg placementgroup.LegRecord) bool {
		return leg.Phase == placementgroup.Cancelling && s.nodes[leg.Node] == nil
	})
	for _, leg := range record.Legs {
		if s.nodes[leg.Node] == nil {
			return fmt.Errorf("without its node %s", leg.Node)
		}
	}
	s.published.groups.Set(record.Seq, record)
	reservation, actions := placementgroup.Restore(len(record.Asked.Bundles), record.Record)
	g := s.addGroup(*record, s.jobs[record.Job], reservation)
	g.ticket.since = cmp.Or(g.Damaged, g.Arrived)
	for leg := range reservation.Legs() {
		for _, h := range leg.Holdings {
			s.nodes[leg.Node].pool.Claim(h.Grant)
		}
		s.openLeg(g, leg)
	}
	s.apply(g, actions)
	return nil
}

func (s *Scheduler) restoreLease(record Lease) error {
	n := s.nodes[record.Node]
	if n == nil {
		return fmt.Errorf("without its node %s", record.Node)
	}
	t, err := s.restoreTenant(&record)
	if err != nil {
		return err
	}
	books := &n.ledger
	if record.Bundle != resources.AnyBundle {
		books = new(newLedger(record.Grant.Amounts)) // its bundle is gone, unless:
		if g := s.groups[record.Work.Request.Group]; g != nil {
			if leg := g.reservation.LegOf(record.Bundle); leg != nil && leg.Node == n.ID {
				books = s.booksOf(g, record.Bundle, n)
			}
		}
	}
	books.pool.Claim(record.Grant)
	l := &lease{Lease: record, doubted: record.Worker == ""}
	s.openLease(l, t, n, books)
	s.published.leases.Set(l.Seq, l.record())
	if l.Worker != "" {
		s.workers[l.Worker] = l
	}
	switch l.Phase {
	case Granted:
		t.wanted = true
		s.confirmLease(l)
		if a := t.actor; a != nil && a.State == ActorAlive {
			a.Lease = l.record()
		} else if a != nil {
			s.emit(StartActor{l.record()})
		}
	case Requested:
		// Asking again could return the worker without its devices. Nothing has run
		// on it yet, so it is simplest to start over.
		s.releaseLease(l, Death{})
	case Releasing:
		s.emit(ReleaseLease{Lease: l.record()})
	}
	return nil
}

func (s *Scheduler) restoreTenant(record *Lease) (*tenant, error) {
	if record.Work.Kind == ActorKind {
		a := s.actors[id.Actor(record.Work.ID)]
		if a == nil {
			return nil, fmt.Errorf("without its actor %s", id.Actor(record.Work.ID))
		}
		record.Work = a.Work
		return &a.tenant, nil
	}
	t := &tenant{}
	t.init(record.Work)
	s.tasks[record.ID] = t
	s.own(t)
	return t, nil
}

func (s *Scheduler) resumeActors(records []*Actor) {
	for _, record := range records {
		switch a := s.actors[id.Actor(record.ID)]; {
		case a.State == ActorPending:
			a.tenant.since = a.Arrived
			s.want(&a.tenant)
		case a.State == ActorRestarting:
			s.want(&a.tenant)
		case a.Released && a.tenant.lease == nil:
			s.archiveActor(a)
		}
	}
}
