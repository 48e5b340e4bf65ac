package diagnosis

import (
	"slices"
	"strconv"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// outlook is a cluster that might be. All have the live nodes, emptied.
type outlook int

const (
	asItIs outlook = iota
	mended         // with the nodes that were lost of late, or are draining
	grown          // with all that the node types allow, as they are declared
	atBest         // the same, with whatever the types leave unsaid at its best
	outlooks
)

// futures is one board for all outlooks. Each hides the nodes of the others.
//
// Empty nodes of one kind stand in for each other, so the board has only as many of
// each as some query could use.
type futures struct {
	*board
	hidden [outlooks]placer.NodeSet
	live   []*scheduler.NodeState
	// kinds are the indices of live nodes that differ only in their names.
	kinds [][]int
	// lost are the nodes that were lost of late, oldest first, and then those that drain.
	lost   []scheduler.LostNode
	spare  []spare
	typeOf map[*placer.Node]*spare
	// liveDepth and spareDepth are how many nodes of each kind and type are on the board.
	liveDepth, spareDepth int
}

func (a *Analysis) newFutures() *futures {
	p := &futures{
		board: &board{policy.NewBoard(a.Policy), make([]*placer.Node, len(a.Nodes))},
		live:  a.Nodes, kinds: kindsOf(a.Nodes), spare: a.spareNodes(),
		typeOf: map[*placer.Node]*spare{},
	}
	standIn := func(lost scheduler.LostNode) {
		p.lost = append(p.lost, lost)
		p.suppose(mended, "lost "+lost.ID, lost.Total, lost.Labels)
	}
	for _, lost := range a.Lost {
		if a.Now.Sub(lost.At) < scheduler.LostNodeMemory {
			standIn(lost)
		}
	}
	for _, n := range a.Nodes {
		if n.Draining {
			standIn(scheduler.LostNode{Node: n.Node, At: a.Now})
		}
	}
	return p
}

// suppose adds a node that exists in one outlook.
func (p *futures) suppose(in outlook, node id.Node, total resources.Vector, labels resources.Labels) *placer.Node {
	n := p.add(node, total, labels, resources.NewPool(total))
	for other := range outlooks {
		if other != in {
			p.hidden[other].Add(n)
		}
	}
	return n
}

func kindsOf(nodes []*scheduler.NodeState) (kinds [][]int) {
	index := map[string]int{}
	var key []byte
	var total resources.Vector
	var labels []string
	for i, n := range nodes {
		total, labels = slices.DeleteFunc(append(total[:0], n.Total...), namesNode), labels[:0]
		for label := range n.Labels {
			if label != resources.LabelNodeID {
				labels = append(labels, label)
			}
		}
		slices.Sort(labels)
		key = strconv.AppendBool(total.AppendKey(key[:0]), n.Draining)
		for _, label := range labels {
			key = append(append(append(append(key, 0), label...), 0), n.Labels[label]...)
		}
		at, known := index[string(key)]
		if !known {
			at, index[string(key)], kinds = len(kinds), len(kinds), append(kinds, nil)
		}
		kinds[at] = append(kinds[at], i)
	}
	return kinds
}

// namesNode reports whether a resource is one of those that Ray names after a node.
func namesNode(a resources.Amount) bool {
	return strings.HasPrefix(a.Name, "node:") && !resources.IsImplicit(a.Name)
}

// namesNodes reports whether a query tells apart nodes of one kind.
func (q *query) namesNodes() bool {
	selects := func(where resources.Where) bool {
		return slices.ContainsFunc(where.Selector, func(c resources.Constraint) bool { return c.Key == resources.LabelNodeID })
	}
	return q.placed != nil || q.one.Affinity.Node != "" || slices.ContainsFunc(q.one.Fallbacks, selects) ||
		q.asksByAddress() || slices.ContainsFunc(q.shape(), func(b resources.Bundle) bool { return selects(b.Where) })
}

func (q *query) asksByAddress() bool {
	return slices.ContainsFunc(q.shape(), func(b resources.Bundle) bool { return slices.ContainsFunc(b.Resources, namesNode) })
}

// deepenLive makes sure that the board has so many live nodes of each kind.
func (p *futures) deepenLive(depth int) {
	if depth <= p.liveDepth {
		return
	}
	for _, kind := range p.kinds {
		for _, i := range kind[min(p.liveDepth, len(kind)):min(depth, len(kind))] {
			n := p.live[i]
			if p.nodes[i] = p.add(n.ID, n.Total, n.Labels, emptied(n)); n.Draining {
				p.Drain(p.nodes[i])
			}
		}
	}
	p.liveDepth = depth
}

// deepenSpare makes sure that it has so many nodes of each type, if the type allows them.
func (p *futures) deepenSpare(depth int) {
	for i := range p.spare {
		t := &p.spare[i]
		for n := p.spareDepth; n < min(depth, t.room); n++ {
			node := t.node(t.up + n)
			p.typeOf[p.suppose(grown, node.ID, node.Total, node.Labels)] = t
			p.suppose(atBest, "best "+node.ID, t.atBest(), node.Labels)
		}
	}
	p.spareDepth = max(p.spareDepth, depth)
}

// foresee places a class's query in an outlook.
func (a *Analysis) foresee(c *class, q *query, in outlook) ([]placer.Assignment, placer.Outcome) {
	p, depth := a.futures.get(), max(len(q.group.Bundles), 1)
	if in == grown || in == atBest {
		p.deepenSpare(depth)
	}
	if q.namesNodes() {
		depth = len(a.Nodes)
	}
	p.deepenLive(depth)
	if in == atBest {
		q = q.edited(p.keepKnown)
	}
	if q.placed != nil {
		survivors := a.tenancy.get().groups[c.Work]
		if survivors != nil {
			p.enter(survivors)
			defer p.leave(survivors)
		}
	}
	assignments, outcome, _ := p.place(q, &p.hidden[in])
	if outcome == placer.Solved && (in == grown || in == atBest) && a.exceedsMaxWorkers(q, in) {
		return nil, placer.Impossible
	}
	return assignments, outcome
}
