package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

func (s *Scheduler) groupLostNode(g *group, n *node) {
	var lost []int
	for leg := range g.reservation.Legs() {
		if leg.Node == n.ID && leg.MayBeInUse() {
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
	const mostListed = 8
	var listed []string
	for _, bundle := range bundles[:min(len(bundles), mostListed)] {
		listed = append(listed, strconv.Itoa(bundle))
	}
	if more := len(bundles) - len(listed); more > 0 {
		return fmt.Sprintf("bundles %s and %d more", strings.Join(listed, ", "), more)
	}
	return "bundles " + strings.Join(listed, ", ")
}
