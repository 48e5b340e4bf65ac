package diagnosis

import (
	"slices"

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

// prospects is one board for all outlooks. Each hides the nodes of the others.
type prospects struct {
	*board
	hidden [outlooks]placer.NodeSet
	// lost are the stand-ins for nodes that were lost or are draining.
	lost map[*placer.Node]scheduler.LostNode
	// spare are the nodes that each type can still launch, of which the board has
	// only as many as any query could use.
	spare  []spare
	typeOf map[*placer.Node]*spare
	depth  int
}

// spare is the nodes of one type that are not up.
type spare struct {
	resources.NodeType
	up, room int
}

func (a *Analysis) newProspects() *prospects {
	p := &prospects{
		board: a.newBoard(emptied), spare: a.spareNodes(),
		lost: map[*placer.Node]scheduler.LostNode{}, typeOf: map[*placer.Node]*spare{},
	}
	standIn := func(lost scheduler.LostNode) {
		p.lost[p.suppose(mended, "lost "+lost.ID, lost.Total, lost.Labels)] = lost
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
func (p *prospects) suppose(in outlook, node id.Node, total resources.Vector, labels resources.Labels) *placer.Node {
	n := p.add(node, total, labels, resources.NewPool(total))
	for other := range outlooks {
		if other != in {
			p.hidden[other].Add(n)
		}
	}
	return n
}

// deepen makes sure that the board has so many nodes of each type, if it allows them.
func (p *prospects) deepen(depth int) {
	for i := range p.spare {
		t := &p.spare[i]
		for n := p.depth; n < min(depth, t.room); n++ {
			node := t.node(t.up + n)
			p.typeOf[p.suppose(grown, node.ID, node.Total, node.Labels)] = t
			p.suppose(atBest, "best "+node.ID, t.atBest(), node.Labels)
		}
	}
	p.depth = max(p.depth, depth)
}

// node returns the nth node of the type.
func (t *spare) node(n int) scheduler.Node {
	name := t.NodeName(n)
	node := id.Node("spare " + name)
	return scheduler.Node{ID: node, Name: name, Type: t.Name, Total: t.Resources, Labels: policy.NodeLabels(node, t.NodeLabels())}
}

// ample are the resources that every machine has, declared or not.
var ample = []string{resources.CPU, resources.Memory, resources.ObjectStoreMemory}

func (t *spare) atBest() resources.Vector {
	total := t.Resources
	for _, name := range ample {
		if !t.Knows(name) {
			total = withAmount(total, name, resources.MaxUnits*resources.One)
		}
	}
	return total
}

// spareNodes returns how many more nodes each type allows.
func (a *Analysis) spareNodes() []spare {
	types := make([]spare, len(a.Cluster.Types))
	byName := map[string]*spare{}
	for i, t := range a.Cluster.Types {
		types[i] = spare{NodeType: t, room: max(t.Max, t.Count)}
		if limit := a.Cluster.MaxWorkers; limit > 0 && !t.Head {
			types[i].room = min(types[i].room, limit)
		}
		byName[t.Name] = &types[i]
	}
	for _, n := range a.Nodes {
		if t := typeOfNode(n.Node, byName, types); t != nil && !n.Draining {
			t.up, t.room = t.up+1, max(t.room-1, 0)
		}
	}
	return types
}

// typeOfNode goes by a node's shape if, having been started by hand, it names no type.
func typeOfNode(n scheduler.Node, byName map[string]*spare, types []spare) *spare {
	for _, name := range [...]string{n.Type, n.Labels[resources.LabelNodeGroup]} {
		if t := byName[name]; t != nil {
			return t
		}
	}
	for i := range types {
		t := &types[i]
		if t.room > 0 && t.Knows(resources.CPU) && t.Resources.Get(resources.CPU) == n.Total.Get(resources.CPU) &&
			t.Resources.Accelerators() == n.Total.Accelerators() && t.resembles(n) {
			return t
		}
	}
	return nil
}

// resembles reports whether a node has the type's custom resources and labels.
func (t *spare) resembles(n scheduler.Node) bool {
	for key, value := range t.Labels {
		if key != resources.LabelNodeGroup && n.Labels[key] != value {
			return false
		}
	}
	return !slices.ContainsFunc(t.Resources, func(a resources.Amount) bool {
		return !slices.Contains(ample, a.Name) && n.Total.Get(a.Name) < a.Quantity
	})
}

// foresee places a class's query in an outlook.
func (a *Analysis) foresee(c *class, q *query, in outlook) ([]placer.Assignment, placer.Outcome) {
	p := a.prospects.get()
	if in == grown || in == atBest {
		p.deepen(max(len(q.group.Bundles), 1))
	}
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

// keepKnown drops whatever a bundle asks for that some type might have without
// saying so.
func (p *prospects) keepKnown(b *resources.Bundle) {
	unknown := func(knows func(*spare) bool) bool {
		for i := range p.spare {
			if t := &p.spare[i]; t.room > 0 && !t.Complete && !knows(t) {
				return true
			}
		}
		return false
	}
	devices := b.Resources.Accelerators()
	b.Resources = slices.DeleteFunc(slices.Clone(b.Resources), func(a resources.Amount) bool {
		return !slices.Contains(ample, a.Name) && unknown(func(t *spare) bool { return t.Knows(a.Name) })
	})
	b.Where.Selector = slices.DeleteFunc(slices.Clone(b.Where.Selector), func(c resources.Constraint) bool {
		return unknown(func(t *spare) bool { return t.Labels[c.Key] != "" || t.StartLabels[c.Key] != "" })
	})
	if unknown(func(*spare) bool { return false }) {
		b.Where.Topology = ""
	}
	if devices > b.Resources.Accelerators() || unknown(func(t *spare) bool { return t.Knows(resources.GPU) }) {
		b.Where.Hardware = resources.AnyHardware
	}
}

// exceedsMaxWorkers reports whether a group needs more nodes, or more of a resource,
// than the cluster's bound on workers leaves it, whichever types they are of.
func (a *Analysis) exceedsMaxWorkers(q *query, in outlook) bool {
	p, workers := a.prospects.get(), a.Cluster.MaxWorkers
	if workers == 0 || !q.isGroup() {
		return false
	}
	exceeds := func(needed float64, has func(resources.Vector) float64) bool {
		var best float64
		for _, n := range a.Nodes {
			needed -= has(n.Total)
		}
		for i := range p.spare {
			t := &p.spare[i]
			each := has(t.Resources)
			if in == atBest {
				each = has(t.atBest())
			}
			if t.Head {
				needed -= float64(t.room) * each
				continue
			}
			// A worker that is up may be replaced by a better one.
			best, needed = max(best, each), needed+float64(t.up)*has(t.Resources)
		}
		return needed > best*float64(workers)
	}
	if q.group.Strategy == resources.StrictSpread && exceeds(float64(len(q.shape())), func(resources.Vector) float64 { return 1 }) {
		return true
	}
	return slices.ContainsFunc(q.sum(), func(need resources.Amount) bool {
		return exceeds(need.Quantity.Float()-1e-6, func(total resources.Vector) float64 { return capacity(total, need.Name).Float() })
	})
}
