package policy

import (
	"fmt"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// Work is a task or an actor outside any group.
type Work struct {
	resources.Request
	Namespace string
	Actor     bool
	// Near is the node of the work's owner, which the hybrid policy prefers.
	Near id.Node
	// Avoid, which may be nil, holds nodes to pass over this time.
	Avoid *placer.NodeSet
}

// Choice is a node for some work, and which of the work's selectors chose it.
type Choice struct {
	Node  *placer.Node // nil if no node has room
	Where resources.Where
}

// Pick chooses a node. An error means that the work must not wait for one.
func (b *Board) Pick(w Work) (Choice, error) {
	if node, pinned := Pin(w.Request); pinned {
		switch obstacle := b.obstacle(b.nodes[node], w.Request); {
		case obstacle == "":
			choice, err := b.pickPinned(b.nodes[node], w)
			if choice.Node != nil || err != nil || !w.Affinity.Soft || !w.Affinity.SpillWhenBusy {
				return choice, err
			}
		case !w.Affinity.Soft:
			return Choice{}, fmt.Errorf("it is pinned to node %s, which %s", id.Short(node), obstacle)
		}
		w.Affinity = resources.Affinity{}
	}
	policy := placer.Default
	// Actors that hold nothing never make a node look fuller, and would all land
	// on the same one.
	if w.Spread || w.Actor && len(w.Resources) == 0 {
		policy = placer.RoundRobin
	}
	near := b.nodes[w.Near]
	for _, where := range w.Choices() {
		ask, err := b.AskFor(w, where)
		if err != nil {
			return Choice{}, err
		}
		if len(w.Preferred) > 0 {
			narrow := ask
			narrow.Selector = ask.Selector.And(w.Preferred...)
			if n := b.cluster.Pick(narrow, policy, near); n != nil {
				return Choice{n, where}, nil
			}
		}
		if n := b.cluster.Pick(ask, policy, near); n != nil {
			return Choice{n, where}, nil
		}
	}
	return Choice{}, nil
}

// AskFor returns what the work needs of a node under one of its selectors.
func (b *Board) AskFor(w Work, where resources.Where) (placer.Ask, error) {
	// Work that names its node has chosen its hardware.
	if _, pinned := Pin(w.Request); !pinned {
		where.Hardware = b.config.Hardware(where, w.Need().Accelerators())
	}
	ask, err := b.Ask(w.Namespace, w.Need(), where)
	if w.Avoid != nil {
		ask.Avoid = append(ask.Avoid, w.Avoid)
	}
	return ask, err
}

// pickPinned chooses n, which could hold the work, if it has room now.
func (b *Board) pickPinned(n *placer.Node, w Work) (Choice, error) {
	for _, where := range w.Choices() {
		ask, err := b.AskFor(w, where)
		if err != nil {
			return Choice{}, err
		}
		if b.Open(n) && ask.Admits(n) && n.Free.Fits(ask.Need) {
			return Choice{n, where}, nil
		}
	}
	if !w.Affinity.Soft && w.Affinity.FailWhenBusy {
		return Choice{}, fmt.Errorf("it is pinned to node %s and asked not to wait, but that node has no room for %s",
			id.Short(n.ID), w.Need())
	}
	return Choice{}, nil
}

// obstacle says why n, which may be nil, could never take the work.
func (b *Board) obstacle(n *placer.Node, r resources.Request) string {
	if n == nil {
		return "is dead or was never in this cluster"
	}
	if b.draining[n] {
		return "is draining"
	}
	if need, short := resources.NewPool(n.Total).Lacks(r.Need()); short {
		return fmt.Sprintf("has %s in all, not the %s that it needs", resources.Amount{Name: need.Name, Quantity: n.Total.Get(need.Name)}, need)
	}
	for _, where := range r.Choices() {
		if where.Admits(n.Total, n.Labels) {
			return ""
		}
	}
	return fmt.Sprintf("does not match its selector %s", r.Where)
}

// Pin returns the one node that a request names, by affinity or by selector.
func Pin(r resources.Request) (id.Node, bool) {
	if r.Affinity.Node != "" {
		return r.Affinity.Node, true
	}
	for _, c := range r.Where.Selector {
		if c.Key == resources.LabelNodeID && c.Operator == resources.In && len(c.Values) == 1 && len(r.Fallbacks) == 0 {
			node, err := id.ParseHex[id.Node](c.Values[0])
			return node, err == nil
		}
	}
	return "", false
}
