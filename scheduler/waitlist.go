package scheduler

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// wish is what could help a parked class: room on some node for one of its asks,
// or news on one of its topics.
type wish struct {
	asks   []resources.Bundle
	topics []any
}

// fewEnough is how many asks, or nodes, are worth testing one by one before
// waking a class. Beyond that, trying to place it is as cheap.
const fewEnough = 8

func wishOfTenant(w *Work) wish {
	var ws wish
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

func (w *wish) helpedBy(n *node) bool {
	return slices.ContainsFunc(w.asks, func(ask resources.Bundle) bool {
		return n.couldFit(ask.Resources) && ask.Where.Admits(n.Total, n.Labels)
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

// waitlist is the parked classes that share an anchor, in the queue's order.
//
// When nodes gain room, the list is walked from the top, one class at a time and
// interleaved with all else that is due. The walk ends as soon as those nodes
// cannot fit even the list's floor, which after one release is usually at once.
type waitlist struct {
	heapPlace
	anchor  anchor
	classes *btree.BTreeG[listed]
	floor   resources.Vector // no class needs less

	from    rank       // where the walk has got to
	offered []*node    // whose room the walk is for
	later   set[*node] // gained room after the walk began
}

type listed struct {
	rank
	class *class
}

var firstRank = rank{repair: true, boost: resources.MaxPriority}

func (l *waitlist) position() rank         { return l.from }
func (l *waitlist) before(other turn) bool { return l.from.before(other.position()) }

func (q *queue) list(c *class) {
	key, floor := c.wish.anchor(), c.wish.floor()
	l := q.lists[key]
	if l == nil {
		byRank := func(a, b listed) bool { return a.before(b.rank) }
		l = &waitlist{anchor: key, floor: floor, later: set[*node]{}, classes: btree.NewBTreeGOptions(byRank, btree.Options{NoLocks: true})}
		q.lists[key] = l
	}
	if !floor.Covers(l.floor) {
		l.floor = l.floor.Min(floor)
	}
	c.list, c.parkedAt = l, c.position()
	l.classes.Set(listed{c.parkedAt, c})
}

func (q *queue) unlist(c *class) {
	l := c.list
	if l == nil {
		return
	}
	c.list = nil
	if l.classes.Delete(listed{rank: c.parkedAt}); l.classes.Len() == 0 {
		q.due.remove(l)
		delete(q.lists, l.anchor)
	}
}

// offer shows a node that has gained room to the waitlists that it concerns.
func (q *queue) offer(n *node) {
	if len(q.lists) == 0 {
		return
	}
	q.offerTo(anchor{}, n)
	for _, a := range n.Total {
		q.offerTo(anchor{resource: a.Name}, n)
	}
	for label, value := range n.Labels {
		q.offerTo(anchor{label: label, value: value}, n)
	}
}

func (q *queue) offerTo(key anchor, n *node) {
	l := q.lists[key]
	if l == nil || !n.couldFit(l.floor) {
		return
	}
	l.later.add(n)
	if l.heapPlace == 0 {
		l.from, l.offered = firstRank, nil
		q.due.put(l)
	}
}

// advance wakes the next class on the list that the offered room could help.
func (q *queue) advance(l *waitlist) {
	if l.from == firstRank {
		l.offered = inOrder(l.later)
		clear(l.later)
	}
	if next, found := l.nextHelped(); found {
		l.from = next.rank
		l.from.seq++
		q.due.put(l)
		q.wake(next.class)
		return
	}
	if l.from, l.offered = firstRank, nil; len(l.later) > 0 {
		q.due.put(l)
	} else {
		q.due.remove(l)
	}
}

func (l *waitlist) nextHelped() (next listed, found bool) {
	for len(l.offered) > 0 && (l.offered[0].lost || !l.offered[0].couldFit(l.floor)) {
		l.offered = l.offered[1:]
	}
	if len(l.offered) == 0 {
		return next, false
	}
	l.classes.Ascend(listed{rank: l.from}, func(entry listed) bool {
		next, found = entry, len(l.offered) > fewEnough || slices.ContainsFunc(l.offered, entry.class.wish.helpedBy)
		return !found
	})
	if !found {
		l.raiseFloor()
	}
	return next, found
}

// raiseFloor forgets the small classes that have left, after a walk that a
// truer floor might have spared.
func (l *waitlist) raiseFloor() {
	first, _ := l.classes.Min()
	l.floor = first.class.wish.floor()
	l.classes.Scan(func(entry listed) bool {
		for _, ask := range entry.class.wish.asks {
			if !ask.Resources.Covers(l.floor) {
				l.floor = l.floor.Min(ask.Resources)
			}
		}
		return true
	})
}
