package placer

import (
	"slices"

	"github.com/raysched/raysched/resources"
)

const (
	// greedyRounds bounds the orders of classes that are tried before a search.
	greedyRounds = 3
	// largeGang is the number of units from which each gets less attention.
	largeGang = 64
	// looseTries bounds the nodes on which a loose unit is tried.
	looseTries = 8
)

// draft is a placement in the making. It takes from the nodes' own pools, so
// that the index stays exact, and must be undone.
type draft struct {
	*plan
	breadth breadth
	placed  []Assignment
	grants  []resources.Grant
	used    NodeSet // survivors included
	last    *Node
	left    int // units
	reach   int // how many units the node that was opened last had room for
	// lap holds the nodes that a Spread gang has used since it last ran out.
	lap NodeSet
}

// greedy places the units one by one and never goes back. When a class finds no
// room, it starts over with that class first. It returns nil if all that fails.
func (p *plan) greedy() []Assignment {
	if placed := p.onOneNode(); placed != nil {
		return placed
	}
	order := make([]*class, len(p.classes))
	for i := range order {
		order[i] = &p.classes[i]
	}
	for range greedyRounds {
		d := p.newDraft()
		stuck := slices.IndexFunc(order, func(k *class) bool { return !d.placeClass(k) })
		d.undo(0)
		if stuck < 0 {
			return d.placed[:len(p.Bundles)]
		}
		if stuck == 0 {
			break
		}
		k := order[stuck]
		copy(order[1:], order[:stuck])
		order[0] = k
	}
	return nil
}

func (p *plan) newDraft() *draft {
	d := &draft{plan: p, breadth: fullBreadth, left: p.units, reach: p.units}
	if p.units >= largeGang {
		d.breadth = narrowBreadth
	}
	d.placed = make([]Assignment, 0, len(p.Bundles))
	d.grants = make([]resources.Grant, 0, len(p.Bundles))
	for _, n := range p.Survivors {
		d.used.Add(n)
		d.lap.Add(n)
	}
	return d
}

func (d *draft) placeClass(k *class) bool {
	q := d.admit(&k.unit)
	for i := range k.count() {
		if !d.placeUnit(q, k, i) {
			return false
		}
		d.left--
	}
	return true
}

func (d *draft) placeUnit(q *query, k *class, i int) bool {
	bundles := k.member(i)
	switch d.Strategy {
	case resources.Pack:
		return d.mayStay(&k.unit) && d.take(d.last, bundles) || d.pack(q, &k.unit, bundles)
	case resources.Spread:
		return d.spread(q, &k.unit, bundles)
	case resources.StrictSpread:
		return d.put(q, &k.unit, bundles, d.bounds.without(&d.used))
	}
	return d.put(q, &k.unit, bundles, d.bounds)
}

func (s scope) without(nodes *NodeSet) scope {
	s.except = nodes
	return s
}

func (s scope) inside(nodes *NodeSet) scope {
	s.only = nodes
	return s
}

// spread uses every node that has room once before it uses any again. A unit
// that needs no accelerator would rather share a node than be on one with some.
func (d *draft) spread(q *query, u *unit, bundles []int) bool {
	if d.bounds.hardware == resources.AnyHardware && !u.accelerated() && d.spreadIn(q, u, bundles, plainNodes) {
		return true
	}
	return d.spreadIn(q, u, bundles, d.bounds)
}

func (d *draft) spreadIn(q *query, u *unit, bundles []int, s scope) bool {
	if d.put(q, u, bundles, s.without(&d.used)) || d.put(q, u, bundles, s.without(&d.lap)) {
		return true
	}
	if !d.put(q, u, bundles, s) {
		return false
	}
	d.lap.clear()
	d.lap.Add(d.last)
	return true
}

// put places a unit on the best node within a scope.
func (d *draft) put(q *query, u *unit, bundles []int, s scope) bool {
	if u.loose {
		return d.putLoose(q, u, bundles, s)
	}
	n := d.cluster.choose(q, u, s, d.breadth)
	return n != nil && d.take(n, bundles)
}

// putLoose tries the nodes that seem best, and then one that has enough
// untouched devices for the unit to be sure to fit.
func (d *draft) putLoose(q *query, u *unit, bundles []int, s scope) bool {
	var refused NodeSet
	avoid := q.avoid
	q.avoid = append(slices.Clip(avoid), &refused)
	defer func() { q.avoid = avoid }()
	for range looseTries {
		n := d.cluster.choose(q, u, s, d.breadth)
		if n == nil || d.take(n, bundles) {
			return n != nil
		}
		refused.Add(n)
	}
	return d.put(q, d.onWholeDevices(u, bundles), bundles, s)
}

// onWholeDevices returns a unit that asks for as many devices as its bundles
// fill one after another.
func (d *draft) onWholeDevices(u *unit, bundles []int) *unit {
	need := slices.Clone(u.sum)
	for i, a := range need {
		if !resources.IsAccelerator(a.Name) {
			continue
		}
		var whole, spare resources.Quantity
		for _, b := range bundles {
			if amount := d.Bundles[b].Need.Get(a.Name); amount <= spare {
				spare -= amount
			} else {
				whole += max(amount, resources.One)
				spare = max(resources.One-amount, 0)
			}
		}
		need[i].Quantity = whole
	}
	return &unit{Ask: Ask{Need: need}, sum: need}
}

// take puts all the bundles on a node, or none.
func (d *draft) take(n *Node, bundles []int) bool {
	before := len(d.placed)
	for _, b := range bundles {
		grant, fits := n.Free.Take(d.Bundles[b].Need)
		if !fits {
			d.undo(before)
			return false
		}
		d.placed, d.grants = append(d.placed, Assignment{b, n}), append(d.grants, grant)
	}
	d.cluster.Changed(n)
	d.used.Add(n)
	d.lap.Add(n)
	d.last = n
	return true
}

// undo gives back all but the first keep bundles.
func (d *draft) undo(keep int) {
	for i, a := range d.placed[keep:] {
		a.Node.Free.Give(d.grants[keep+i])
		d.cluster.Changed(a.Node)
	}
	d.placed, d.grants = d.placed[:keep], d.grants[:keep]
}
