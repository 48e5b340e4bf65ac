package scheduler

import (
	"fmt"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

type group struct {
	Group
	saveStatus
	ticket      ticket
	job         *job
	reservation *placementgroup.Reservation
	topology    string

	books      map[int]*ledger // by bundle, for those that work has been aimed at
	nextBundle int             // where the search for a bundle with room starts
	gaveUp     int             // searches in a row that ran out of their bound
	hold       *hold
	rescuing   bool
	archived   bool
}

func (g *group) order() uint64 { return g.Seq }

func (g *group) save(s *Scheduler) {
	if g.forgotten {
		s.published.groups.Delete(g.Seq)
		s.emit(ForgetGroup{id.Group(g.ID)})
		return
	}
	record := g.Group
	record.Record = g.reservation.Record()
	s.published.groups.Set(g.Seq, &record)
	s.emit(SaveGroup{&record})
}

// CreateGroup queues a placement group. Of spec it reads Work, Asked, which must
// have passed its check, and Creator. It reports false for a group that is known
// already.
func (s *Scheduler) CreateGroup(spec Group) (bool, error) {
	if s.groups[id.Group(spec.ID)] != nil {
		return false, nil
	}
	work := *spec.Work
	work.Kind = GroupKind
	j, err := s.admit(&work)
	if err != nil {
		return false, err
	}
	if topology := spec.Asked.Topology(); topology != "" {
		if _, err := s.board.TopologyKey(topology); err != nil {
			return false, err
		}
	}
	s.revive(j)
	record := Group{Work: &work, Asked: spec.Asked, Creator: spec.Creator, JobGone: j.silent(), CreatorGone: true}
	if creator := s.actors[spec.Creator]; creator != nil {
		record.JobGone, record.CreatorGone = creator.Detached || j.Finished, creator.State == ActorDead
	}
	g := s.addGroup(record, j, placementgroup.New(len(record.Asked.Bundles)))
	s.changed(g)
	for _, b := range g.Asked.Bundles {
		s.board.Observe(b.Resources, b.Where)
	}
	s.requeue(g)
	if g.JobGone {
		s.removeIfOrphaned(g)
	}
	return true, nil
}

func (s *Scheduler) addGroup(record Group, j *job, reservation *placementgroup.Reservation) *group {
	g := &group{Group: record, job: j, reservation: reservation, topology: record.Asked.Topology()}
	g.Record = placementgroup.Record{State: reservation.State()}
	g.ticket = ticket{group: g, rank: rank{boost: g.Asked.Boost(), seq: g.Seq}}
	s.groups[id.Group(g.ID)] = g
	if g.State == placementgroup.Removed {
		return g
	}
	j.groups.add(g)
	s.claimName(g.Work)
	if creator := s.actors[g.Creator]; creator != nil && !g.CreatorGone {
		if creator.created == nil {
			creator.created = set[*group]{}
		}
		creator.created.add(g)
	}
	return g
}

// GroupState returns a group's state and, if it was failed, why. It reports false
// for a group that is not known.
func (s *Scheduler) GroupState(groupID id.Group) (state placementgroup.State, failure string, known bool) {
	g := s.groups[groupID]
	if g == nil {
		return placementgroup.Removed, "", false
	}
	return g.State, g.Failure, true
}

// RemoveGroup gives up a group's bundles, which kills the work inside them.
func (s *Scheduler) RemoveGroup(groupID id.Group) {
	if g := s.groups[groupID]; g != nil {
		s.removeGroup(g, "")
	}
}

func (s *Scheduler) removeIfOrphaned(g *group) {
	s.changed(g)
	if g.JobGone && g.CreatorGone && !g.Detached {
		s.removeGroup(g, "")
	}
}

func (s *Scheduler) removeGroup(g *group, failure string) {
	if g.State == placementgroup.Removed {
		return
	}
	g.Failure = failure
	s.freeName(g.Work)
	if creator := s.actors[g.Creator]; creator != nil {
		delete(creator.created, g)
	}
	delete(g.job.groups, g)
	s.apply(g, g.reservation.Remove())
	s.releaseIfDone(g.job)
}

// MarkGroupUsed notes that work other than Ray's ready() was aimed at a group.
func (s *Scheduler) MarkGroupUsed(groupID id.Group) {
	if g := s.groups[groupID]; g != nil {
		s.markUsed(g)
	}
}

func (s *Scheduler) markUsed(g *group) {
	if !g.Used && g.State != placementgroup.Removed {
		g.Used = true
		s.changed(g)
	}
}

// requeue gives a group the place in the queue that its reservation calls for.
func (s *Scheduler) requeue(g *group) {
	s.dequeue(&g.ticket)
	if !g.reservation.NeedsNodes() {
		return
	}
	g.ticket.repair = !g.Damaged.IsZero()
	var buffer [128]byte
	key := append(append(buffer[:0], byte(GroupKind)), g.Job...)
	if g.reservation.Empty() && !g.ticket.repair {
		key = g.Asked.AppendKey(append(key, 0))
	} else {
		key = append(append(key, 1), g.ID...) // where its other bundles are makes it unique
	}
	s.enqueue(&g.ticket, key, func() wish { return wishOfGroup(g) })
}

// solve looks for nodes for the bundles that have none.
func (s *Scheduler) solve(g *group) ([]placer.Assignment, placer.Outcome, error) {
	query := policy.Group{GroupRequest: g.Asked, Namespace: g.Namespace, Avoid: g.ticket.avoided(), Retries: g.gaveUp}
	for leg := range g.reservation.Legs() {
		if leg.Unsettled() {
			query.Avoid = including(query.Avoid, s.nodes[leg.Node])
		}
	}
	if !g.reservation.Empty() {
		query.Placed = g.reservation.Record().Nodes(len(g.Asked.Bundles))
	}
	return s.board.Solve(query)
}

func (s *Scheduler) placeGroup(g *group) bool {
	assignments, outcome, err := s.solve(g)
	switch {
	case err != nil && g.State == placementgroup.Pending:
		s.removeGroup(g, fmt.Sprintf("%s cannot be placed: %v.", g.Work, err))
		return true
	case outcome == placer.GaveUp:
		s.searchAgainLater(g)
		return false
	case outcome != placer.Solved:
		g.gaveUp = 0
		s.planRescue(g)
		return false
	}
	g.gaveUp = 0
	g.Attempts++
	legs, actions := g.reservation.Begin(s.takeRoom(g, assignments))
	for _, leg := range legs {
		s.openLeg(g, leg)
	}
	s.apply(g, actions)
	return true
}

// searchAgainLater retries a search that gave up, which proved nothing.
func (s *Scheduler) searchAgainLater(g *group) {
	g.gaveUp++
	tries := g.gaveUp
	s.after(backoff(50*time.Millisecond, tries, 30*time.Second), func() {
		if g.gaveUp == tries {
			s.queue.wake(g.ticket.class)
		}
	})
}

// takeRoom takes assigned bundles from their nodes' pools, and sorts them into
// one leg for each node.
func (s *Scheduler) takeRoom(g *group, assignments []placer.Assignment) []placementgroup.LegRecord {
	var legs []placementgroup.LegRecord
	legOn := map[*placer.Node]int{}
	for _, a := range assignments {
		at, known := legOn[a.Node]
		if !known {
			at, legOn[a.Node] = len(legs), len(legs)
			legs = append(legs, placementgroup.LegRecord{Node: a.Node.ID})
		}
		grant, _ := a.Node.Free.Take(g.Asked.Bundles[a.Bundle].Resources)
		legs[at].Holdings = append(legs[at].Holdings, placementgroup.Holding{Bundle: a.Bundle, Grant: grant})
	}
	return legs
}

func sumOf(leg *placementgroup.Leg) resources.Vector {
	if len(leg.Holdings) == 1 {
		return leg.Holdings[0].Grant.Amounts
	}
	var sum resources.Vector
	for _, h := range leg.Holdings {
		sum = sum.Plus(h.Grant.Amounts)
	}
	return sum
}
