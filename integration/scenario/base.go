package scenario

import (
	"cmp"
	"fmt"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Untyped stands for the type of a live node that names none.
const Untyped = "untyped"

// FirstNodes returns the nodes that are up at the start. They may lack ids.
func (b *Base) FirstNodes() []scheduler.Node {
	if b.Nodes != nil {
		return b.Nodes
	}
	var nodes []scheduler.Node
	for _, t := range b.Types {
		labels := t.NodeLabels()
		for i := range t.Count {
			nodes = append(nodes, scheduler.Node{Name: t.NodeName(i), Type: t.Name, Total: t.Resources, Labels: labels})
		}
	}
	return nodes
}

// FromFacts returns a live cluster as a base. Nothing tells how long its work will
// run, so all of it runs for ever.
func FromFacts(facts diagnosis.Facts) Base {
	c := copier{nodes: map[id.Node]string{}, groups: map[id.Group]*Work{}, taken: map[string]int{}}
	for _, n := range facts.Nodes {
		if !n.Draining {
			node := n.Node
			node.Name, node.Type = c.unique("node ", n.Title()), cmp.Or(n.Type, Untyped)
			c.nodes[n.ID], c.Nodes = node.Name, append(c.Nodes, node)
		}
	}
	for _, g := range facts.Groups {
		if g.State != placementgroup.Removed {
			w := c.add(g.Work, g.BundleNodes()...)
			w.Group, c.groups[id.Group(g.ID)] = g.Asked, w
		}
	}
	for _, l := range facts.Leases {
		if l.Phase != scheduler.Releasing {
			c.add(l.Work, l.Node)
		}
	}
	for _, n := range facts.Nodes {
		if len(n.Outside) > 0 && !n.Draining {
			c.add(&scheduler.Work{Function: "tasks on " + c.nodes[n.ID], Request: resources.Request{Resources: n.Outside}}, n.ID)
		}
	}
	c.addQueues(facts)
	return c.Base
}

// copier turns what a cluster has into work with names of its own.
type copier struct {
	Base
	nodes  map[id.Node]string
	groups map[id.Group]*Work
	taken  map[string]int
}

// addQueues copies the tasks and actors that wait, at the scheduler or at raylets.
func (c *copier) addQueues(facts diagnosis.Facts) {
	copied := map[string]int{} // by class; the raylets' counts include these
	for _, waiter := range facts.Waiting {
		if waiter.Kind != scheduler.GroupKind {
			c.add(waiter.Work)
			copied[waiter.Class]++
		}
	}
	for _, queued := range facts.Queued {
		both := min(copied[queued.Class], queued.Count)
		if copied[queued.Class] -= both; queued.Count > both {
			w := c.add(queued.Work)
			w.Count, w.Numbered = min(queued.Count-both, MaxItems/len(facts.Queued)), true
		}
	}
}

func (c *copier) unique(kind, name string) string {
	if c.taken[kind+name]++; c.taken[kind+name] > 1 {
		return c.unique(kind, fmt.Sprintf("%s (%d)", name, c.taken[kind+name]))
	}
	return name
}

// add copies work that is on some nodes. What is not wholly placed arrives anew.
func (c *copier) add(from *scheduler.Work, nodes ...id.Node) *Work {
	w := newWork(c.unique("work ", cmp.Or(from.Title(), from.Kind.String())), from.Kind)
	w.Job, w.Request = "job "+from.Job.String(), from.Request
	for _, node := range nodes {
		if c.nodes[node] == "" {
			w.PlacedOn = nil
			break
		}
		w.PlacedOn = append(w.PlacedOn, c.nodes[node])
	}
	if g := c.groups[w.Request.Group]; g != nil {
		w.Links = []Link{{Relation: Inside, To: Items{g, 0, 1}, Paired: true}}
		if g.PlacedOn == nil {
			w.PlacedOn = nil
		}
	}
	w.Request.Group = ""
	c.Present = append(c.Present, w)
	return w
}
