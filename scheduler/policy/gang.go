package policy

import (
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// Group is a placement group that needs nodes.
type Group struct {
	resources.GroupRequest
	Namespace string
	// Placed, unless nil, has the node of each bundle, or "" where one is needed.
	// Those that are placed have entered the board.
	Placed []id.Node
	// Avoid, which may be nil, holds nodes to pass over this time.
	Avoid *placer.NodeSet
	// Retries counts earlier searches for this group that gave up.
	Retries int
}

// Solve finds nodes for the bundles that have none. The assignments carry the
// bundles' indices in the group. An error means that the group must not wait.
func (b *Board) Solve(g Group) ([]placer.Assignment, placer.Outcome, error) {
	defer b.stepAside(g)()
	gang, indices, err := b.gang(g)
	if err != nil {
		return nil, placer.Impossible, err
	}
	assignments, outcome := b.cluster.Solve(gang)
	for i := range assignments {
		assignments[i].Bundle = indices[assignments[i].Bundle]
	}
	return assignments, outcome, nil
}

// gang returns the question to put to the placer, and the index in the group of
// each of its bundles.
func (b *Board) gang(g Group) (gang placer.Gang, indices []int, err error) {
	gang = placer.Gang{Strategy: g.Strategy, Target: b.nodes[g.SoftTarget], Retries: g.Retries}
	topology := g.Topology()
	if topology != "" {
		if gang.Domain, err = b.TopologyKey(topology); err != nil {
			return gang, nil, err
		}
	}
	var accelerators resources.Quantity
	for i := range g.Bundles {
		accelerators += g.Bundles[i].Resources.Accelerators()
	}
	gang.Bundles, indices = make([]placer.Bundle, 0, len(g.Bundles)), make([]int, 0, len(g.Bundles))
	ties := map[string]int{}
	for i, bundle := range g.Bundles {
		if g.Placed != nil && g.Placed[i] != "" {
			gang.Survivors = append(gang.Survivors, b.nodes[g.Placed[i]])
			continue
		}
		where := Tenancy(bundle, topology)
		where.Hardware = b.config.Hardware(where, accelerators)
		next := placer.Bundle{}
		if next.Ask, err = b.Ask(g.Namespace, bundle.Resources, where); err != nil {
			return gang, nil, err
		}
		if g.Avoid != nil {
			next.Avoid = append(next.Avoid, g.Avoid)
		}
		// Under a topology the whole group is together already.
		if name := where.Together; name != "" && topology == "" {
			if ties[name] == 0 {
				ties[name] = len(ties) + 1
			}
			next.Tie = ties[name]
		}
		gang.Bundles, indices = append(gang.Bundles, next), append(indices, i)
	}
	return gang, indices, nil
}

// Tenancy returns the selector under which a bundle enters the board: a group's
// topology holds for all its bundles, whichever of them states it.
func Tenancy(bundle resources.Bundle, topology string) resources.Where {
	bundle.Where.Topology = topology
	return bundle.Where
}

// stepAside hides a group's surviving bundles from raysched/apart until the
// returned function is called: a group keeps away from other work, not itself.
func (b *Board) stepAside(g Group) (back func()) {
	topology := g.Topology()
	count := func(change int) {
		for i, node := range g.Placed {
			if apart := g.Bundles[i].Where.Apart; node != "" && apart != "" {
				b.countTenant(b.nodes[node], g.Namespace, resources.Where{Apart: apart, Topology: topology}, change)
			}
		}
	}
	count(-1)
	return func() { count(+1) }
}
