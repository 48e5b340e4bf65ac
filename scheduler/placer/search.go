package placer

import (
	"math/bits"
	"slices"

	"github.com/raysched/raysched/placementgroup/solver"
	"github.com/raysched/raysched/resources"
)

// search hands the gang, and the nodes that matter to it, to the exact solver.
func (p *plan) search() ([]Assignment, Outcome) {
	nodes, complete := p.candidates()
	if !complete || !p.budget.Spend(len(nodes)*len(p.classes)/2) {
		return nil, GaveUp
	}
	problem := solver.Problem{Apart: p.Strategy == resources.StrictSpread, Variant: p.Retries}
	for _, n := range nodes {
		problem.Nodes = append(problem.Nodes, n.Free)
	}
	for i := range p.classes {
		problem.Classes = append(problem.Classes, p.describe(&p.classes[i], nodes))
	}
	steps, outcome := solver.Solve(problem, &p.budget)
	if outcome != Solved {
		return nil, outcome
	}
	placed := make([]Assignment, len(steps))
	for i, step := range steps {
		placed[i] = Assignment{p.classes[step.Class].member(step.Unit)[step.Part], nodes[step.Node]}
	}
	return placed, Solved
}

// candidates returns nodes on which the gang fits if it fits at all, those
// without accelerators first. It reports false if the budget ran out.
//
// A class needs no more nodes than the gang has units: wherever the other units
// go, they leave one of those nodes alone.
func (p *plan) candidates() (nodes []*Node, complete bool) {
	const blockCost = 4
	var chosen NodeSet
	for i := range p.classes {
		k := &p.classes[i]
		q := k.require(p.admit(&k.unit), p.bounds)
		if !p.budget.Spend(blockCost * len(q.blocks)) {
			return nil, false
		}
		wanted := p.units
		if k.loose {
			wanted = p.cluster.size()
		}
		for _, hardware := range [...]resources.Hardware{resources.WithoutAccelerators, resources.WithAccelerators} {
			for _, block := range q.blocks {
				if wanted > 0 {
					matches := q.among(block, p.cluster.withHardware(block, hardware))
					chosen.include(block, matches)
					wanted -= bits.OnesCount64(matches)
				}
			}
		}
	}
	for block, members := range chosen.words {
		nodes = slices.AppendSeq(nodes, p.cluster.members(block, members))
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return len(a.accelerators) - len(b.accelerators) })
	return nodes, true
}

func (p *plan) describe(k *class, nodes []*Node) solver.Class {
	described := solver.Class{Count: k.count(), Admits: make([]bool, len(nodes))}
	for _, b := range k.member(0) {
		described.Parts = append(described.Parts, p.Bundles[b].Need)
	}
	q := k.require(p.admit(&k.unit), p.bounds)
	for i, n := range nodes {
		described.Admits[i] = q.has(n)
	}
	return described
}
