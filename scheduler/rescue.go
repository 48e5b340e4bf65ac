package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// This file finds room for a damaged group in other groups, its donors.

const (
	// rescueEvery is how often a damaged group without room looks for a donor.
	rescueEvery = time.Second
	// DeadlockAfter is how long damaged groups block each other before the younger
	// gives way, even if it runs work.
	DeadlockAfter = time.Minute
)

// planRescue starts looking, if a group is damaged, for others whose room would
// make it whole. It goes on until the group has left the queue.
func (s *Scheduler) planRescue(g *group) {
	if g.Damaged.IsZero() || g.rescuing {
		return
	}
	g.rescuing = true
	next := func() {
		if g.rescuing = false; g.ticket.class != nil {
			s.planRescue(g)
		}
	}
	s.after(rescueEvery, func() {
		donors, _ := s.findDonors(g, s.possibleDonors(g))
		if len(donors) == 0 {
			next()
			return
		}
		s.inspectGroups(donors, func(fresh bool) {
			if fresh {
				s.rescue(g, donors)
			}
			next()
		})
	})
}

// possibleDonors returns the groups that may have to yield to g: those that lose
// the least by it first.
func (s *Scheduler) possibleDonors(g *group) []*group {
	if g.ticket.class == nil || g.Damaged.IsZero() || g.hold != nil && g.hold != s.holds.starving {
		return nil // placed, or its donors' room is on its way
	}
	const idleAndDamaged, idle, working = 0, 1, 2
	loss := map[*group]int{}
	for _, other := range s.deadlockedWith(g) {
		if other.Seq > g.Seq {
			loss[other] = working
		}
	}
	for other := range g.job.groups {
		switch {
		case !s.spareTo(g, other):
		case other.Damaged.IsZero():
			loss[other] = idle
		default:
			loss[other] = idleAndDamaged
		}
	}
	donors := inOrder(loss)
	slices.Reverse(donors)
	slices.SortStableFunc(donors, func(a, b *group) int { return cmp.Compare(loss[a], loss[b]) })
	return donors
}

// spareTo reports whether donor holds room that g's own job is not using.
func (s *Scheduler) spareTo(g, donor *group) bool {
	return donor.Job == g.Job && donor.Seq > g.Seq && donor.ticket.boost <= g.ticket.boost &&
		!donor.Detached && !donor.Used && !donor.reservation.Empty() && !s.occupied(donor)
}

// occupied reports whether anything, even ready(), runs in a group right now.
func (s *Scheduler) occupied(g *group) bool {
	for n, h := range s.holdings(g) {
		if n.bundles[resources.BundleID{Group: id.Group(g.ID), Index: h.Bundle}].Occupied {
			return true
		}
	}
	return false
}

// deadlockedWith returns the other groups that hold room and, like g, have been
// damaged for too long with no node coming.
func (s *Scheduler) deadlockedWith(g *group) []*group {
	overdue := func(g *group) bool { return s.now.Sub(g.Damaged) >= DeadlockAfter }
	if s.membership.coming || !overdue(g) {
		return nil
	}
	return slices.DeleteFunc(inOrder(s.queue.repairs), func(other *group) bool {
		return other == g || !overdue(other) || other.reservation.Empty()
	})
}

// blockedByRepairs reports whether it is other damaged groups that keep g from
// being whole: not tasks, which end, nor the lack of a node.
func (s *Scheduler) blockedByRepairs(g *group) bool {
	return s.solveWithout(g, s.deadlockedWith(g), true) != nil && s.solveWithout(g, nil, true) == nil
}

// findDonors returns those of the possible donors that must yield to g, and where
// it would then go. Running work is killed only to end a deadlock.
func (s *Scheduler) findDonors(g *group, possible []*group) ([]*group, []placer.Assignment) {
	working := func(donor *group) bool { return !s.spareTo(g, donor) }
	for {
		donors, assignments := s.fewestDonors(g, possible)
		if !slices.ContainsFunc(donors, working) {
			return donors, assignments
		}
		if s.solveWithout(g, slices.DeleteFunc(slices.Clone(donors), working), true) != nil {
			return nil, nil
		}
		bystander := slices.IndexFunc(donors, func(donor *group) bool { return working(donor) && !s.blockedByRepairs(donor) })
		if bystander < 0 {
			return donors, assignments
		}
		possible = slices.DeleteFunc(possible, func(donor *group) bool { return donor == donors[bystander] })
	}
}

// fewestDonors returns as few as will do, from the front of the list.
func (s *Scheduler) fewestDonors(g *group, possible []*group) (donors []*group, assignments []placer.Assignment) {
	for count := 1; assignments == nil && len(donors) < len(possible); count *= 2 {
		donors = possible[:min(count, len(possible))]
		assignments = s.solveWithout(g, donors, false)
	}
	if assignments == nil {
		return nil, nil
	}
	// Runs of donors are spared, ever shorter ones, so many cost few searches.
	donors = slices.Clone(donors)
	for run := len(donors); run > 0; run /= 2 {
		for end := len(donors); end > 0; end -= run {
			others := slices.Concat(donors[:max(end-run, 0)], donors[end:])
			if fewer := s.solveWithout(g, others, false); fewer != nil {
				donors, assignments = others, fewer
			}
		}
	}
	return donors, assignments
}

// solveWithout returns where g would go if some groups, and perhaps all tasks,
// were gone; or nil. Only the holds of earlier groups stand in its way.
func (s *Scheduler) solveWithout(g *group, gone []*group, tasksToo bool) []placer.Assignment {
	what := s.suppose()
	defer what.undo()
	for _, h := range s.holds.all {
		if h.yieldsTo(&g.ticket) || slices.Contains(gone, h.group) {
			for _, c := range h.claims {
				what.give(c.node, c.collected)
			}
		}
	}
	for _, donor := range gone {
		what.end(donor)
	}
	if tasksToo {
		what.endTasks()
	}
	assignments, _, _ := s.solve(g)
	return assignments
}

// inspectGroups refreshes the views of all nodes that the groups are on.
func (s *Scheduler) inspectGroups(groups []*group, then func(fresh bool)) {
	nodes := set[*node]{}
	for _, g := range groups {
		for n := range s.holdings(g) {
			nodes.add(n)
		}
	}
	left, allFresh := len(nodes), true
	for _, n := range inOrder(nodes) {
		s.inspectThen(n, func(fresh bool) {
			allFresh = allFresh && fresh
			if left--; left == 0 {
				then(allFresh)
			}
		})
	}
}

// rescue takes the room of donors whose raylets have just been asked about them.
func (s *Scheduler) rescue(g *group, inspected []*group) {
	donors, assignments := s.findDonors(g, slices.DeleteFunc(s.possibleDonors(g), func(donor *group) bool {
		return !slices.Contains(inspected, donor)
	}))
	if len(donors) == 0 {
		return
	}
	for _, donor := range donors {
		why := "nothing had used it"
		if !s.spareTo(g, donor) {
			why = fmt.Sprintf("each had blocked the other's repair for %s, and any work in it was stopped", DeadlockAfter)
		}
		s.notify([]id.Job{g.Job, donor.Job}, "%s gave up its bundles so that the older %s can be made whole: %s. It keeps its place in the queue.",
			donor.Work, g.Work, why)
		donor.Damaged = time.Time{}
		s.apply(donor, donor.reservation.Yield())
	}
	s.dropHold(g)
	s.startHold(g, assignments)
}
