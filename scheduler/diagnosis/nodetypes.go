package diagnosis

import (
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/policy"
)

// This file is about what a cluster file allows, and what it leaves unsaid.

// spare is the nodes of one type that are not up.
type spare struct {
	resources.NodeType
	up, room int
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

// keepKnown drops whatever a bundle asks for that some type might have without
// saying so.
func (p *futures) keepKnown(b *resources.Bundle) {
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
	p, workers := a.futures.get(), a.Cluster.MaxWorkers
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
