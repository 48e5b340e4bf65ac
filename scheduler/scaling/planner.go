package scaling

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// planner places demand on a board, to which it adds the nodes that it launches.
type planner struct {
	Cluster
	board       *policy.Board
	plan        Plan
	workersLeft int
	supposed    int
}

// room returns how many more nodes of a type may be launched.
func (p *planner) room(t int) int {
	supply := &p.Types[t]
	room := supply.Max - supply.Up - supply.Coming - p.plan.Launch[t]
	if !supply.Head {
		room = min(room, p.workersLeft)
	}
	return max(room, 0)
}

func (p *planner) launch(t, count int) {
	if p.plan.Launch[t] += count; !p.Types[t].Head {
		p.workersLeft -= count
	}
}

// suppose puts an empty node of a type on the board.
func (p *planner) suppose(t int) *placer.Node {
	p.supposed++
	supply, node := &p.Types[t], id.Node("planned "+strconv.Itoa(p.supposed))
	n := &placer.Node{
		ID: node, Total: supply.Resources, Free: resources.NewPool(supply.Resources),
		Labels: policy.NodeLabels(node, supply.NodeLabels()),
	}
	p.board.Add(n)
	return n
}

// take gives count copies of some work their room on a node that has it.
func (p *planner) take(n *placer.Node, namespace string, b resources.Bundle, count int) {
	if b.Resources.Accelerators() > 0 {
		for range count {
			n.Free.Take(b.Resources)
		}
	} else {
		all := slices.Clone(b.Resources)
		for i := range all {
			all[i].Quantity *= resources.Quantity(count)
		}
		n.Free.Take(all)
	}
	p.board.Changed(n)
	p.board.Enter(n, namespace, b.Where)
	p.plan.needed[n.ID] = true
}

// option is a type of which one node would hold some pieces of a demand.
type option struct{ nodeType, holds int }

// options returns the types that may be launched and would hold something, the
// thriftiest first.
func (p *planner) options(holds func(empty *resources.Pool) int) []option {
	var options []option
	for t := range p.Types {
		if p.room(t) == 0 {
			continue
		}
		if count := holds(resources.NewPool(p.Types[t].Resources)); count > 0 {
			options = append(options, option{t, count})
		}
	}
	slices.SortStableFunc(options, func(a, b option) int {
		return cmp.Or(slices.Compare(p.cost(a), p.cost(b)), cmp.Compare(b.holds, a.holds))
	})
	return options
}

// cost is what an option spends on each piece, the dearest resource first.
func (p *planner) cost(o option) []float64 {
	total, pieces := p.Types[o.nodeType].Resources, float64(o.holds)
	return []float64{
		total.Accelerators().Float() / pieces,
		total.Get(resources.CPU).Float() / pieces,
		total.Get(resources.Memory).Float() / pieces,
	}
}

// placeWork finds room for equal tasks or actors, and returns how many have none.
func (p *planner) placeWork(w policy.Work, count int) (unmet int) {
	w.Spread = true // any node with room will do, and this policy weighs none
	for count > 0 {
		choice, err := p.board.Pick(w)
		if err == nil && choice.Node == nil {
			choice = p.launchFor(w, count)
		}
		if choice.Node == nil {
			break
		}
		copies := copiesIn(choice.Node.Free, w, count)
		p.take(choice.Node, w.Namespace, resources.Bundle{Resources: w.Resources, Where: choice.Where}, copies)
		count -= copies
	}
	return count
}

// copiesIn returns how many copies of some work, up to limit, one pool holds.
func copiesIn(pool *resources.Pool, w policy.Work, limit int) int {
	switch {
	case !pool.Fits(w.Need()):
		return 0
	case w.Where.Apart != "":
		return 1
	}
	return min(pool.Copies(w.Resources), limit)
}

// launchFor launches one node that takes the work, if any would.
func (p *planner) launchFor(w policy.Work, count int) policy.Choice {
	for _, o := range p.options(func(empty *resources.Pool) int { return copiesIn(empty, w, count) }) {
		n := p.suppose(o.nodeType)
		if choice, _ := p.board.Pick(w); choice.Node != nil {
			p.launch(o.nodeType, 1)
			return choice
		}
		p.board.Remove(n)
	}
	return policy.Choice{}
}
