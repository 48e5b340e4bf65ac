package autoscaling

import (
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/scaling"
)

// order asks for new nodes without accelerators, one for each part of a piece.
type order struct {
	piece
	// subject is the name of a type or, if types are not known, the key of a piece.
	subject string
	// up is how many such nodes there are.
	up int
}

func newOrder(subject string, up int, p piece) order {
	selectors := make([]resources.Selector, len(p.selectors))
	for i, selector := range p.selectors {
		selectors[i] = selector.And(without(joinedMark))
	}
	p.selectors, p.alone = selectors, resources.RulePrefix+"ordered"
	return order{p, subject, up}
}

// purchase is what is done about the wishes.
type purchase struct {
	scaling.Plan
	orders []order
	// ordered are the needs that the orders are for.
	ordered []*need
	// served says, of each wish, whether it has room if the orders are met.
	served map[*need]bool
	// stinted are the needs for which more nodes might be had if the types were known.
	stinted []*need
}

func isHead(n *scheduler.NodeState) bool { return n.Total.Get(resources.HeadNode) > 0 }

// buyByType orders whole nodes, so that the outcome does not hang on how the
// autoscaler would pack the work. Nodes that are on their way meet such orders too.
func (l *Liaison) buyByType(s *scheduler.Snapshot, wishes []wish, cluster resources.Cluster) purchase {
	up, workers := map[string]int{}, 0
	for _, n := range s.Nodes {
		if up[n.Type]++; !isHead(n) {
			workers++
		}
	}
	// The first type stands for all the workers that are of no use here.
	offer := scaling.Cluster{MaxWorkers: cluster.MaxWorkers, Types: []scaling.Supply{{Up: workers}}}
	for _, t := range cluster.Types {
		if !t.Head && t.Knows(resources.GPU) && t.Resources.Accelerators() == 0 {
			t.Min, t.Max = 0, min(t.Max, l.lessons.ceiling(t.Name, up[t.Name], s.Now))
			offer.Types = append(offer.Types, scaling.Supply{NodeType: t, Up: up[t.Name]})
			offer.Types[0].Up -= up[t.Name]
		}
	}
	p := plan(s, wishes, offer)
	for i, t := range offer.Types {
		if count := p.Launch[i]; count > 0 {
			node := piece{amounts: t.Resources, selectors: []resources.Selector{declared(t.Labels)}, count: count}
			p.orders = append(p.orders, newOrder(t.Name, t.Up, node))
		}
	}
	for _, w := range wishes {
		if p.served[w.need] {
			p.ordered = append(p.ordered, w.need)
		}
	}
	return p
}

// declared selects a type by its labels, but for the one that only its nodes have.
func declared(labels resources.Labels) (selector resources.Selector) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key != resources.LabelNodeGroup {
			selector = append(selector, resources.Constraint{Key: key, Values: []string{labels[key]}})
		}
	}
	return selector
}

// buyBlindly orders one node, for work that no worker without accelerators could hold.
// Any further one might be beyond its type's maximum. Refused orders take turns.
func (l *Liaison) buyBlindly(s *scheduler.Snapshot, wishes []wish) purchase {
	p := plan(s, wishes, scaling.Cluster{})
	workers := slices.DeleteFunc(slices.Clone(s.Nodes), func(n *scheduler.NodeState) bool { return isHead(n) || n.Total.Accelerators() > 0 })
	var chosen *need
	var refusedAt time.Time
	for _, w := range wishes {
		if p.served[w.need] {
			continue
		}
		i := slices.IndexFunc(w.pieces, func(p piece) bool { return !slices.ContainsFunc(workers, p.couldLieOn) })
		if i < 0 {
			p.stinted = append(p.stinted, w.need)
			continue
		}
		first := piece{amounts: w.pieces[i].amounts, selectors: w.pieces[i].selectors, count: 1}
		subject := first.key()
		if l.lessons.ceiling(subject, 0, s.Now) == 0 {
			continue
		}
		at := l.lessons.refusedAt(subject)
		if p.served[w.need] = at.IsZero(); chosen == nil || at.Before(refusedAt) {
			chosen, refusedAt, p.orders = w.need, at, []order{newOrder(subject, 0, first)}
		}
	}
	if chosen != nil {
		p.served[chosen], p.ordered = true, []*need{chosen}
	}
	return p
}

func (p piece) couldLieOn(n *scheduler.NodeState) bool {
	return n.Total.Covers(p.amounts) && p.admits(n.Labels)
}
