package policy

import (
	"maps"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

// Circle is the work that carries one NAME under raysched/apart, or under
// raysched/together, in one namespace.
type Circle struct {
	Namespace, Name string
	Apart           bool
}

// Circles returns those that work with this selector belongs to.
func Circles(namespace string, where resources.Where) []Circle {
	var circles []Circle
	if where.Apart != "" {
		circles = append(circles, Circle{namespace, where.Apart, true})
	}
	if where.Together != "" {
		circles = append(circles, Circle{namespace, where.Together, false})
	}
	return circles
}

// circle is where a Circle's members stand.
type circle struct {
	nodes   placer.NodeSet
	members map[*placer.Node]int
	// wide are the members that asked for a topology, by its name. A newcomer
	// must respect their idea of "beside" as well as its own.
	wide map[string]map[*placer.Node]int
}

// Enter records that work with this selector now stands on n.
func (b *Board) Enter(n *placer.Node, namespace string, where resources.Where) {
	b.countTenant(n, namespace, where, +1)
}

// Leave undoes [Board.Enter].
func (b *Board) Leave(n *placer.Node, namespace string, where resources.Where) {
	b.countTenant(n, namespace, where, -1)
}

func (b *Board) countTenant(n *placer.Node, namespace string, where resources.Where, change int) {
	for _, name := range Circles(namespace, where) {
		c := b.circles[name]
		if c == nil {
			c = &circle{members: map[*placer.Node]int{}, wide: map[string]map[*placer.Node]int{}}
			b.circles[name] = c
		}
		if tally(c.members, n, change) {
			c.nodes.Add(n)
		} else {
			c.nodes.Remove(n)
		}
		if topology := where.Topology; topology != "" {
			if c.wide[topology] == nil {
				c.wide[topology] = map[*placer.Node]int{}
			}
			tally(c.wide[topology], n, change)
		}
		if len(c.members) == 0 {
			delete(b.circles, name)
		}
	}
}

// tally changes a node's count, and reports whether any remains.
func tally(counts map[*placer.Node]int, n *placer.Node, change int) bool {
	if counts[n] += change; counts[n] == 0 {
		delete(counts, n)
		return false
	}
	return true
}

// Ask resolves a selector against the work that stands on the board now. It
// fails only if the selector's topology is ambiguous.
func (b *Board) Ask(namespace string, need resources.Vector, where resources.Where) (placer.Ask, error) {
	ask := placer.Ask{Need: need, Selector: where.Selector, Hardware: where.Hardware}
	domain := resources.LabelNodeID
	if where.Topology != "" {
		var err error
		if domain, err = b.TopologyKey(where.Topology); err != nil {
			return ask, err
		}
		ask.Selector = ask.Selector.And(resources.Constraint{Key: domain, Operator: resources.Exists})
	}
	for _, name := range Circles(namespace, where) {
		switch c := b.circles[name]; {
		case c == nil:
		case name.Apart:
			b.keepApart(&ask, c, domain)
		default:
			ask.Selector = ask.Selector.And(valuesOn(c.members, domain, resources.In))
		}
	}
	return ask, nil
}

func (b *Board) keepApart(ask *placer.Ask, c *circle, domain string) {
	ask.Avoid = append(ask.Avoid, &c.nodes)
	if domain != resources.LabelNodeID {
		ask.Selector = ask.Selector.And(valuesOn(c.members, domain, resources.NotIn))
	}
	for _, topology := range slices.Sorted(maps.Keys(c.wide)) {
		// A member's topology may have become ambiguous since: keep off under all.
		for _, key := range slices.Sorted(maps.Keys(b.keys[topology])) {
			if key != domain {
				ask.Selector = ask.Selector.And(valuesOn(c.wide[topology], key, resources.NotIn))
			}
		}
	}
}

// valuesOn returns a constraint on the values that a label has on some nodes.
func valuesOn(nodes map[*placer.Node]int, key string, operator resources.Operator) resources.Constraint {
	values := map[string]bool{}
	for n := range nodes {
		if value, ok := n.Labels[key]; ok {
			values[value] = true
		}
	}
	return resources.Constraint{Key: key, Operator: operator, Values: slices.Sorted(maps.Keys(values))}
}
