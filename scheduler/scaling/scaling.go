// Package scaling plans which nodes to launch for waiting work, and which idle
// ones to release.
//
// Whether work fits is asked of a [policy.Board], so a plan respects all that the
// scheduler does: devices, selectors, whole groups and reserved GPU nodes. Room on
// nodes that are up or coming is used first. Of the types that would do, the one
// that spends the fewest accelerators on the work is launched, then the fewest
// CPUs, then the least memory.
//
// Equal tasks and actors are planned a node at a time, so the cost follows the
// number of nodes and shapes, not the length of the queue.
package scaling

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// Round is the least time between plans, as for Ray's autoscaler. It lets new nodes
// take their work, and raylets report what is left, before that is planned for again.
const Round = 5 * time.Second

// Supply is a node type, and how many of its nodes are up and on their way.
type Supply struct {
	resources.NodeType
	Up, Coming int
}

// Cluster is what may be launched.
type Cluster struct {
	Types []Supply
	// MaxWorkers bounds the nodes of all types but the head's; zero is no bound.
	MaxWorkers int
}

// Demand is Count equal requests: groups if Group has bundles, and otherwise tasks
// or actors that are outside any group.
type Demand struct {
	Count int
	Work  policy.Work
	Group policy.Group
}

// Plan is what to do about some demand.
type Plan struct {
	// Launch is how many nodes to start, for each of the cluster's types.
	Launch []int
	// Unmet counts the requests for which no node may be launched that would help.
	Unmet int
	// Met says, for each demand, whether any of its requests has room.
	Met []bool
	// needed are the nodes on which the plan puts some demand.
	needed map[id.Node]bool
}

// Needs reports whether the plan puts some demand on a node.
func (p Plan) Needs(node id.Node) bool { return p.needed[node] }

// Plan works out what to launch. The board has the nodes that are up, with what
// is free on them; it is used up.
func (c Cluster) Plan(board *policy.Board, demands []Demand) Plan {
	p := &planner{Cluster: c, board: board, workersLeft: math.MaxInt}
	p.plan = Plan{Launch: make([]int, len(c.Types)), Met: make([]bool, len(demands)), needed: map[id.Node]bool{}}
	if c.MaxWorkers > 0 {
		p.workersLeft = c.MaxWorkers
	}
	for t, supply := range c.Types {
		if !supply.Head {
			p.workersLeft -= supply.Up + supply.Coming
		}
		for range supply.Coming {
			p.suppose(t)
		}
	}
	for t, supply := range c.Types {
		for range min(supply.Min-supply.Up-supply.Coming, p.room(t)) {
			p.suppose(t)
			p.launch(t, 1)
		}
	}
	// The hardest go first, so that the rest can fill what they leave.
	order := make([]int, len(demands))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return hardestFirst(demands[a], demands[b]) })
	for _, i := range order {
		d, unmet := demands[i], 0
		if len(d.Group.Bundles) > 0 {
			unmet = p.placeGroups(d.Group, d.Count)
		} else {
			unmet = p.placeWork(d.Work, d.Count)
		}
		p.plan.Unmet, p.plan.Met[i] = p.plan.Unmet+unmet, unmet < d.Count
	}
	return p.plan
}

func hardestFirst(a, b Demand) int {
	boostA, needA := a.weight()
	boostB, needB := b.weight()
	return cmp.Or(
		cmp.Compare(boostB, boostA),
		cmp.Compare(needB.Accelerators(), needA.Accelerators()),
		cmp.Compare(needB.Get(resources.CPU), needA.Get(resources.CPU)),
	)
}

func (d *Demand) weight() (boost int, need resources.Vector) {
	if len(d.Group.Bundles) > 0 {
		return d.Group.Boost(), d.Group.Sum()
	}
	return d.Work.Where.Boost, d.Work.Need()
}

// Idle is a node that has held nothing for some time.
type Idle struct {
	Node id.Node
	Type int // an index into the cluster's types
	For  time.Duration
}

// Release returns the nodes to shut down: those that are idle past their type's
// timeout and have no part in the plan, as far as each type's minimum allows.
func (c Cluster) Release(plan Plan, idle []Idle) []id.Node {
	var release []id.Node
	released := make([]int, len(c.Types))
	longestFirst := func(a, b Idle) int { return cmp.Compare(b.For, a.For) }
	for _, n := range slices.SortedStableFunc(slices.Values(idle), longestFirst) {
		t := &c.Types[n.Type]
		if n.For >= t.IdleTimeout && !t.Head && !plan.needed[n.Node] && t.Up-released[n.Type] > t.Min {
			released[n.Type]++
			release = append(release, n.Node)
		}
	}
	return release
}
