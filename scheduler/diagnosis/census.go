package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/raysched/raysched/resources"
)

// obstacle is the first thing that keeps a want off a node.
type obstacle struct {
	// text may have a %s for about.
	text, about string
}

// countNodes sorts the nodes by what keeps a want off them.
func (e *explainer) countNodes(w *want) {
	var order []obstacle
	counts := map[obstacle]int{}
	labels := make([]string, len(w.selector))
	for i, c := range w.selector {
		labels[i] = c.String()
	}
	for i := range e.Nodes {
		o := e.obstacleOn(i, w, labels)
		if counts[o]++; counts[o] == 1 {
			order = append(order, o)
		}
	}
	for _, o := range order {
		why := o.text
		if o.about != "" {
			why = fmt.Sprintf(o.text, resources.Printable(o.about))
		}
		e.d.Nodes = append(e.d.Nodes, Tally{counts[o], why})
	}
	slices.SortStableFunc(e.d.Nodes, func(a, b Tally) int { return cmp.Compare(b.Nodes, a.Nodes) })
}

func (e *explainer) obstacleOn(node int, w *want, labels []string) obstacle {
	n, calm := e.Nodes[node], e.calm.get().nodes[node]
	if n.Draining {
		return obstacle{text: "draining"}
	}
	for i, c := range w.selector {
		switch {
		case c.Matches(n.Labels):
		case c.Key == resources.LabelNodeID:
			return obstacle{text: "that it is not aimed at"}
		default:
			return obstacle{"not matching %s", labels[i]}
		}
	}
	switch need, short := lacks(n.Total, w.Resources); {
	case short && n.Total.Get(need.Name) == 0:
		return obstacle{"with no %s", need.Name}
	case short:
		return obstacle{"with too little %s even when empty", need.Name}
	case !w.Where.Hardware.Admits(n.Total):
		return obstacle{"ruled out by %s", resources.RuleGPU}
	case !w.hardware.Admits(n.Total):
		return obstacle{text: "reserved for work with accelerators"}
	case !w.ask.Admits(calm):
		return obstacle{"ruled out by %s", resources.RulePrefix + string(circleReason(w.Where))}
	}
	if need, short := calm.Free.Lacks(w.Resources); short && calm.Free.Free(need.Name) >= need.Quantity {
		return obstacle{"with only slivers of %s left", need.Name}
	} else if short {
		return obstacle{"whose %s is held by groups or actors", need.Name}
	}
	switch need, short := n.Free.Lacks(w.Resources); {
	case short && len(n.Held) > 0:
		return obstacle{text: "kept for a waiting group"}
	case short:
		return obstacle{"whose %s is in use by tasks", need.Name}
	case n.Closed:
		return obstacle{text: "not answering"}
	case e.query.isGroup():
		return obstacle{text: "with room for a bundle"}
	}
	return obstacle{text: "with room"}
}

// suitable returns the nodes that could hold a part of the work if they were empty.
func (e *explainer) suitable() []int {
	nodes := make([]int, 0, len(e.Nodes))
	for i, n := range e.Nodes {
		for w := range e.wants {
			if !n.Draining && e.wants[w].suits(n.Total, n.Labels) {
				nodes = append(nodes, i)
				break
			}
		}
	}
	return nodes
}

// hardest returns the want that has the least room for its number.
func (e *explainer) hardest() *want {
	hardest, least := &e.wants[0], math.Inf(1)
	for i := 0; i < len(e.wants) && len(e.wants) > 1; i++ {
		if share := float64(e.roomFor(&e.wants[i])) / float64(e.wants[i].count); share < least {
			hardest, least = &e.wants[i], share
		}
	}
	return hardest
}

// roomFor counts the copies of a want that groups and actors leave room for.
func (e *explainer) roomFor(w *want) (copies int) {
	for i, n := range e.calm.get().nodes {
		if !e.Nodes[i].Draining && w.suits(n.Total, n.Labels) && w.ask.Admits(n) {
			copies += e.copiesIn(n.Free, w)
		}
	}
	return copies
}

// copiesIn counts the copies of a want that one node may take.
func (e *explainer) copiesIn(pool *resources.Pool, w *want) int {
	switch e.query.group.Strategy {
	case resources.StrictSpread:
		return min(pool.Copies(w.Resources), 1)
	case resources.StrictPack:
		// The sum of several fractions is no request for devices.
		if _, short := lacks(pool.Available(), w.Resources); short {
			return 0
		}
		return 1
	}
	return min(pool.Copies(w.Resources), w.count)
}

func circleReason(where resources.Where) Reason {
	if where.Together != "" {
		return Together
	}
	return Apart
}

// circleRule returns the selector by which other work limits where work may go.
func circleRule(where resources.Where) string {
	return resources.Where{Apart: where.Apart, Together: where.Together}.String()
}
