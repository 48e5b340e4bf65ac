package scaling

import (
	"cmp"
	"slices"
	"sort"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// placeGroups finds room for equal groups, and returns how many have none. Nothing
// is launched for a part of a group.
func (p *planner) placeGroups(g policy.Group, count int) (unmet int) {
	if g.Strategy == resources.Spread {
		g.Strategy = resources.Pack // a mere wish, for which no node is launched
	}
	topology := g.Topology()
	for ; count > 0; count-- {
		assignments := p.solve(g)
		if assignments == nil {
			assignments = p.launchForGroup(g, count)
		}
		if assignments == nil {
			break
		}
		for _, a := range assignments {
			b := g.Bundles[a.Bundle]
			p.take(a.Node, g.Namespace, resources.Bundle{Resources: b.Resources, Where: policy.Tenancy(b, topology)}, 1)
		}
	}
	return count
}

func (p *planner) solve(g policy.Group) []placer.Assignment {
	if assignments, outcome, _ := p.board.Solve(g); outcome == placer.Solved {
		return assignments
	}
	return nil
}

// launchForGroup launches the nodes that one of count equal groups lacks. If the
// thriftiest would be too many for the cluster, it tries the largest.
func (p *planner) launchForGroup(g policy.Group, count int) []placer.Assignment {
	options := p.options(func(empty *resources.Pool) int { return bundlesIn(empty, g, count) })
	if assignments := p.launchFewest(g, options); assignments != nil || p.MaxWorkers == 0 {
		return assignments
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(b.holds, a.holds) })
	return p.launchFewest(g, options)
}

// bundlesIn estimates how many bundles of count equal groups one pool holds.
func bundlesIn(pool *resources.Pool, g policy.Group, count int) (bundles int) {
	for range count {
		before := bundles
		for _, b := range g.Bundles {
			if _, fits := pool.Take(b.Resources); fits {
				if bundles++; g.Strategy == resources.StrictSpread {
					break
				}
			}
		}
		if bundles == before {
			break
		}
	}
	return bundles
}

// launchFewest supposes all the nodes that a group could use, and then does without
// as many as it can, those of the last option first.
func (p *planner) launchFewest(g policy.Group, options []option) []placer.Assignment {
	supposed := make([][]*placer.Node, len(options))
	for i, o := range options {
		for range min(len(g.Bundles), p.room(o.nodeType)) {
			supposed[i] = append(supposed[i], p.suppose(o.nodeType))
		}
	}
	assignments, workers := p.solve(g), 0
	for i := len(options) - 1; i >= 0 && assignments != nil; i-- {
		nodes := supposed[i]
		needed := sort.Search(len(nodes), func(count int) bool {
			for at, n := range nodes {
				p.board.SetClosed(n, at >= count)
			}
			fewer := p.solve(g)
			if fewer != nil {
				assignments = fewer
			}
			return fewer != nil
		})
		if supposed[i] = p.keep(nodes, needed); !p.Types[options[i].nodeType].Head {
			workers += needed
		}
	}
	if workers > p.workersLeft {
		assignments = nil
	}
	for i, o := range options {
		if assignments == nil {
			p.keep(supposed[i], 0)
		} else {
			p.launch(o.nodeType, len(supposed[i]))
		}
	}
	return assignments
}

// keep takes all but the first count of some supposed nodes off the board.
func (p *planner) keep(nodes []*placer.Node, count int) []*placer.Node {
	for _, n := range nodes[:count] {
		p.board.SetClosed(n, false)
	}
	for _, n := range nodes[count:] {
		p.board.Remove(n)
	}
	return nodes[:count]
}
