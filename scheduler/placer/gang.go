package placer

import (
	"github.com/raysched/raysched/placementgroup/solver"
	"github.com/raysched/raysched/resources"
)

// Bundle is one bundle that needs a node.
type Bundle struct {
	Ask
	// Tie, if not zero, puts the bundle on one node with all others of that Tie.
	Tie int
}

// Gang is a group, or the part of one that has lost its nodes.
type Gang struct {
	Strategy resources.Strategy
	Bundles  []Bundle
	// Survivors hold the rest of the group; the strategy counts them as in use.
	Survivors []*Node
	// Target, if set, is taken by a StrictPack gang if it has room.
	Target *Node
	// Domain, if set, is a label key of which all nodes, survivors included,
	// must carry one and the same value.
	Domain string
	// Retries counts earlier searches that gave up. Each later one goes another
	// way and, up to a fixed bound, further.
	Retries int
}

// Assignment puts Gang.Bundles[Bundle] on a node.
type Assignment struct {
	Bundle int
	Node   *Node
}

// Outcome says how a search ended.
type Outcome = solver.Outcome

// The outcomes.
const (
	Solved     = solver.Solved
	Impossible = solver.Impossible // proved: no placement exists on the room that is free
	GaveUp     = solver.GaveUp     // the work bound ran out first
)

// Solve places all bundles on open nodes, or none. Taking the bundles from
// their nodes' pools in the order returned is sure to succeed.
func (c *Cluster) Solve(gang Gang) ([]Assignment, Outcome) {
	if len(gang.Bundles) == 0 {
		return nil, Solved
	}
	if len(gang.Bundles) == 1 && len(gang.Survivors) == 0 && gang.Target == nil && gang.Domain == "" {
		return c.solveOne(gang.Bundles[0].Ask)
	}
	p, possible := c.newPlan(gang)
	if !possible {
		return nil, Impossible
	}
	return p.solve()
}

// solveOne places a lone bundle, for which all strategies mean the same.
func (c *Cluster) solveOne(ask Ask) ([]Assignment, Outcome) {
	u := unit{Ask: ask, sum: ask.Need}
	if n := c.choose(c.admit(ask), &u, anywhere, fullBreadth); n != nil {
		return []Assignment{{Node: n}}, Solved
	}
	return nil, Impossible
}

// choose returns the best node for a unit within a scope, or nil.
func (c *Cluster) choose(q *query, u *unit, s scope, b breadth) *Node {
	if s.hardware != resources.WithAccelerators && !u.accelerated() {
		if n := c.bestFit(u.require(q, s.on(resources.WithoutAccelerators))); n != nil {
			return n
		}
	}
	if s.hardware == resources.WithoutAccelerators {
		return nil
	}
	return c.leastWaste(u.require(q, s.on(resources.WithAccelerators)), u.sum, b)
}

func (s scope) on(h resources.Hardware) scope {
	s.hardware = h
	return s
}

// plan is the state of one call to Solve.
type plan struct {
	Gang
	cluster *Cluster
	classes []class // hardest first
	units   int
	total   resources.Vector // what all units need together
	least   resources.Vector // what each of them needs
	scarce  int              // the class for which a domain last had no room

	survivors NodeSet
	bounds    scope         // where the gang may go in the current attempt
	budget    solver.Budget // what that attempt may still search
	domain    *postings     // the part of the bounds that is being tried; nil for all
}

// newPlan reports false if the gang contradicts itself.
func (c *Cluster) newPlan(gang Gang) (*plan, bool) {
	p := &plan{Gang: gang, cluster: c}
	for _, n := range gang.Survivors {
		p.survivors.Add(n)
	}
	if len(gang.Survivors) > 0 && gang.Strategy == resources.StrictPack {
		if p.survivors.count != 1 {
			return nil, false
		}
		p.bounds.only = &p.survivors
	}
	if gang.Strategy == resources.StrictSpread {
		p.bounds.except = &p.survivors
	}
	return p, p.classify()
}

// solve tries the places that the gang would rather have before all others.
func (p *plan) solve() ([]Assignment, Outcome) {
	c, everywhere := p.cluster, p.bounds
	if p.Strategy == resources.StrictPack && len(p.Survivors) == 0 && c.has(p.Target) {
		p.bounds.only = new(NodeSet)
		p.bounds.only.Add(p.Target)
		if placed, outcome := p.try(); outcome == Solved {
			return placed, Solved
		}
	}
	if p.total.Accelerators() == 0 && c.hasHardware(resources.WithAccelerators) {
		p.bounds = everywhere.on(resources.WithoutAccelerators)
		if placed, outcome := p.try(); outcome == Solved {
			return placed, Solved
		}
	}
	p.bounds = everywhere
	return p.try()
}

// try places the gang within its bounds: greedily in any domain if it can, and
// only then by search.
func (p *plan) try() ([]Assignment, Outcome) {
	var open []*postings
	for p.domain = range p.domains() {
		if !p.mayFit() {
			continue
		}
		if placed := p.greedy(); placed != nil {
			return placed, Solved
		}
		open = append(open, p.domain)
	}
	outcome := Impossible
	p.budget = solver.NewBudget(p.Retries)
	for i := range open {
		p.domain = open[(i+max(p.Retries, 0))%len(open)]
		switch placed, result := p.search(); result {
		case Solved:
			return placed, Solved
		case GaveUp:
			outcome = GaveUp
		}
	}
	return nil, outcome
}

// admit starts a query for a unit in the current domain.
func (p *plan) admit(u *unit) *query { return p.cluster.admit(u.Ask).within(p.domain) }
