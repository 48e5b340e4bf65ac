package scheduler

import (
	"math"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// wish is what could help a parked class: room on some node for one of its asks,
// or news on one of its topics.
type wish struct {
	asks   []resources.Bundle
	topics []any
	// job is set for tasks and actors, to which a hold may yield.
	job id.Job
}

// fewEnough is how many asks, or nodes, are worth testing one by one before
// waking a class. Beyond that, trying to place it is as cheap.
const fewEnough = 8

func wishOfTenant(w *Work) wish {
	ws := wish{job: w.Job}
	r := w.Request
	for _, where := range r.Choices() {
		ws.watchCircles(w.Namespace, where)
		if r.Group != "" {
			continue
		}
		if r.Affinity.Node != "" && !r.Affinity.Soft {
			where.Selector = resources.Selector{{Key: resources.LabelNodeID, Values: []string{r.Affinity.Node.String()}}}
		}
		ws.asks = append(ws.asks, resources.Bundle{Resources: r.Need(), Where: where})
	}
	if r.Group != "" {
		ws.topics = append(ws.topics, r.Group, resources.BundleID{Group: r.Group, Index: r.Bundle})
	} else if node, pinned := policy.Pin(r); pinned {
		ws.topics = append(ws.topics, node)
	}
	return ws
}

func wishOfGroup(g *group) wish {
	ws := wish{topics: []any{id.Group(g.ID)}}
	var last *resources.Bundle
	for i := range g.Asked.Bundles {
		b := &g.Asked.Bundles[i]
		if g.reservation.LegOf(i) != nil || last != nil && sameBundle(b, last) {
			continue
		}
		ws.watchCircles(g.Namespace, b.Where)
		ws.asks, last = append(ws.asks, *b), b
	}
	if len(ws.asks) > fewEnough {
		ws.asks = []resources.Bundle{{Resources: ws.floor()}}
	}
	return ws
}

func sameBundle(a, b *resources.Bundle) bool {
	var keyA, keyB [64]byte
	return a.Resources.Equal(b.Resources) && string(a.Where.AppendKey(keyA[:0])) == string(b.Where.AppendKey(keyB[:0]))
}

func (w *wish) watchCircles(namespace string, where resources.Where) {
	for _, circle := range policy.Circles(namespace, where) {
		w.topics = append(w.topics, circle)
	}
}

// floor returns what every ask needs.
func (w *wish) floor() resources.Vector {
	floor := w.asks[0].Resources
	for _, ask := range w.asks[1:] {
		floor = floor.Min(ask.Resources)
	}
	return floor
}

func (c *class) helpedBy(n *node) bool {
	yields := func(h *hold) bool { return h.yieldsTo(c.tickets[0]) }
	return slices.ContainsFunc(c.wish.asks, func(ask resources.Bundle) bool {
		return n.couldFit(ask.Resources, yields) && ask.Where.Admits(n.Total, n.Labels)
	})
}

// anchor is something that a node must have to be of use to a waitlist: a label
// or a resource. The zero anchor is on every node.
type anchor struct{ label, value, resource string }

func (w *wish) anchor() anchor {
	first := anchorOf(w.asks[0])
	for _, ask := range w.asks[1:] {
		if anchorOf(ask) != first {
			return anchor{}
		}
	}
	return first
}

func anchorOf(ask resources.Bundle) anchor {
	for _, c := range ask.Where.Selector {
		if c.Operator == resources.In && len(c.Values) == 1 {
			return anchor{label: c.Key, value: c.Values[0]}
		}
	}
	var found anchor
	for _, a := range ask.Resources {
		if a.Name != resources.CPU && a.Name != resources.Memory && !resources.IsImplicit(a.Name) {
			found.resource = a.Name // the last, as custom names sort after GPU
		}
	}
	return found
}

// size is roughly how much a class needs of the resources that most often run out.
type size [4]uint16

func sizeOf(need resources.Vector, on anchor) size {
	// The exponent and the first bit of the mantissa: two steps to each doubling.
	rough := func(q resources.Quantity) uint16 { return uint16(math.Float64bits(float64(q)) >> 51) }
	return size{rough(need.Get(resources.CPU)), rough(need.Get(resources.Memory)), rough(need.Accelerators()), rough(need.Get(on.resource))}
}
