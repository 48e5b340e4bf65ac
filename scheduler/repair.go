package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

const (
	// rescueEvery is how often a damaged group without room looks for a donor.
	rescueEvery = time.Second
	// DeadlockAfter is how long damaged groups block each other before the younger
	// gives way, even if it runs work.
	DeadlockAfter = time.Minute
)

func (s *Scheduler) groupLostNode(g *group, n *node) {
	var lost []int
	for leg := range g.reservation.Legs() {
		if leg.Node == n.ID && (leg.Phase == placementgroup.Committing || leg.Phase == placementgroup.Committed) {
			for _, h := range leg.Holdings {
				lost = append(lost, h.Bundle)
			}
		}
	}
	if len(lost) > 0 {
		s.damage(g, lost, fmt.Sprintf("when node %s died", n.Title()))
	}
	s.apply(g, g.reservation.NodeLost(n.ID))
}

func (s *Scheduler) bundleVanished(g *group, bundle int, n *node) {
	s.damage(g, []int{bundle}, fmt.Sprintf("because node %s no longer holds it", n.Title()))
	holding, actions := g.reservation.Vanished(bundle)
	n.unconfirm(s.now, holding.Grant.Amounts)
	s.closeBundle(g, bundle, n)
	s.freeHolding(g, holding, n)
	s.gained(n)
	s.apply(g, actions)
	s.requeue(g)
}

func (s *Scheduler) damage(g *group, bundles []int, how string) {
	if g.Damaged.IsZero() {
		g.Damaged = s.now
	}
	slices.Sort(bundles)
	s.notify([]id.Job{g.Job}, "%s lost %s (%s) %s. It will be made whole ahead of the queue.",
		g.Work, listBundles(bundles), g.sum(bundles), how)
}

func (g *group) sum(bundles []int) resources.Vector {
	var sum resources.Vector
	for _, bundle := range bundles {
		sum = sum.Plus(g.Asked.Bundles[bundle].Resources)
	}
	return sum
}

func listBundles(bundles []int) string {
	if len(bundles) == 1 {
		return "bundle " + strconv.Itoa(bundles[0])
	}
	var listed []string
	for _, bundle := range bundles[:min(len(bundles), fewEnough)] {
		listed = append(listed, strconv.Itoa(bundle))
	}
	if more := len(bundles) - len(listed); more > 0 {
		return fmt.Sprintf("bundles %s and %d more", strings.Join(listed, ", "), more)
	}
	return "bundles " + strings.Join(listed, ", ")
}

// planRescue starts looking, if a group is damaged, for others whose room would
// make it whole. It goes on until the group has left the queue.
func (s *Scheduler) planRescue(g *group) {
	if g.Damaged.IsZero() || g.rescuing {
		return
	}
	g.rescuing = true
	s.after(rescueEvery, func() {
		next := func() {
			if g.rescuing = false; g.ticket.class != nil {
				s.planRescue(g)
			}
		}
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
	var donors []*group
	for other := range g.job.groups {
		if s.spareTo(g, other) {
			donors = append(donors, other)
		}
	}
	if s.deadlocked(g) {
		s.holds.candidates.Scan(func(t *ticket) bool {
			if !s.spareTo(g, t.group) && s.deadlockedWith(g, t.group) {
				donors = append(donors, t.group)
			}
			return t.repair
		})
	}
	cost := func(donor *group) int {
		switch {
		case !s.spareTo(g, donor):
			return 2
		case donor.Damaged.IsZero():
			return 1
		}
		return 0
	}
	slices.SortFunc(donors, func(a, b *group) int { return cmp.Or(cmp.Compare(cost(a), cost(b)), cmp.Compare(b.Seq, a.Seq)) })
	return donors
}

// spareTo reports whether donor holds room that g's own job is not using.
func (s *Scheduler) spareTo(g, donor *group) bool {
	return donor.Job == g.Job && donor.Seq > g.Seq && donor.ticket.boost <= g.ticket.boost &&
		!donor.Detached && !donor.Used && donor.State != placementgroup.Removed && !donor.reservation.Empty()
}

func (s *Scheduler) deadlocked(g *group) bool {
	return g.ticket.class != nil && !g.Damaged.IsZero() && s.now.Sub(g.Damaged) >= DeadlockAfter && !s.membership.coming
}

func (s *Scheduler) deadlockedWith(g, donor *group) bool {
	return donor.Seq > g.Seq && !donor.reservation.Empty() && s.deadlocked(g) && s.deadlocked(donor)
}

// findDonors returns as few of the possible donors as will do, from the front of
// the list, and where g would then go.
func (s *Scheduler) findDonors(g *group, possible []*group) ([]*group, []placer.Assignment) {
	var assignments []placer.Assignment
	var donors []*group
	for count := 1; assignments == nil && len(donors) < len(possible); count *= 2 {
		donors = possible[:min(count, len(possible))]
		assignments = s.solveWithout(g, donors, false)
	}
	if assignments == nil {
		return nil, nil
	}
	used := set[id.Node]{}
	for _, a := range assignments {
		used.add(a.Node.ID)
	}
	donors = slices.DeleteFunc(slices.Clone(donors), func(donor *group) bool {
		for leg := range donor.reservation.Legs() {
			if _, inTheWay := used[leg.Node]; inTheWay {
				return false
			}
		}
		return true
	})
	for i := len(donors) - 1; i >= 0; i-- {
		others := slices.Delete(slices.Clone(donors), i, i+1)
		if fewer := s.solveWithout(g, others, false); fewer != nil {
			donors, assignments = others, fewer
		}
	}
	// Running work is not killed for a group that only needs tasks to end.
	spare := slices.DeleteFunc(slices.Clone(donors), func(donor *group) bool { return !s.spareTo(g, donor) })
	if len(spare) < len(donors) && s.solveWithout(g, spare, true) != nil {
		return nil, nil
	}
	return donors, assignments
}

// solveWithout returns where g would go if some groups, and perhaps all tasks,
// were gone; or nil. Only the holds of earlier groups stand in its way.
func (s *Scheduler) solveWithout(g *group, gone []*group, tasksToo bool) []placer.Assignment {
	var what supposition
	defer what.undo(s)
	give := func(n *node, grant resources.Grant) {
		if _, replaced := what.real[n]; !replaced {
			what.replace(s, n, n.pool.Clone())
		}
		n.pool.Give(grant)
	}
	for _, h := range s.holds.all {
		if h.yieldsTo(&g.ticket) {
			for _, c := range h.claims {
				give(c.node, c.collected)
			}
		}
	}
	for _, donor := range gone {
		for leg := range donor.reservation.Legs() {
			for _, h := range leg.Holdings {
				give(s.nodes[leg.Node], h.Grant)
			}
		}
	}
	if tasksToo {
		for _, n := range s.nodes {
			give(n, n.overlaid)
			for l := range n.leases {
				if l.Work.Kind == TaskKind && l.books == &n.ledger {
					give(n, l.Grant)
				}
			}
		}
	}
	assignments, _, _ := s.solve(g)
	return assignments
}

// inspectGroups refreshes the views of all nodes that the groups are on.
func (s *Scheduler) inspectGroups(groups []*group, then func(fresh bool)) {
	nodes := set[*node]{}
	for _, g := range groups {
		for leg := range g.reservation.Legs() {
			nodes.add(s.nodes[leg.Node])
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
		return !slices.Contains(inspected, donor) || s.occupied(donor) && !s.deadlockedWith(g, donor)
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

// occupied reports whether anything, even ready(), runs in a group right now.
func (s *Scheduler) occupied(g *group) bool {
	for leg := range g.reservation.Legs() {
		for _, h := range leg.Holdings {
			if s.nodes[leg.Node].bundles[resources.BundleID{Group: id.Group(g.ID), Index: h.Bundle}].Occupied {
				return true
			}
		}
	}
	return false
}
