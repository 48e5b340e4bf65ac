package placer

import (
	"math"
	"slices"

	"github.com/raysched/raysched/resources"
)

// onOneNode places a whole Pack gang on one node. It returns nil if none holds
// it, or if bundles that need no accelerator would strand one there.
func (p *plan) onOneNode() []Assignment {
	if p.Strategy != resources.Pack || p.units == 1 {
		return nil
	}
	bundles, mixed := make([]int, 0, len(p.Bundles)), false
	for i := range p.classes {
		bundles = append(bundles, p.classes[i].bundles...)
		mixed = mixed || !p.classes[i].accelerated()
	}
	all, possible := p.join(bundles)
	if !possible {
		return nil
	}
	d, s := p.newDraft(), p.bounds
	d.breadth = fullBreadth
	if len(p.Survivors) > 0 {
		s = s.inside(&p.survivors)
	}
	if !d.put(p.admit(&all), &all, bundles, s) {
		return nil
	}
	stranding := mixed && p.cluster.hasHardware(resources.WithoutAccelerators) && d.strands(d.last, nil)
	d.undo(0)
	if stranding {
		return nil
	}
	return d.placed[:len(bundles)]
}

// strands reports whether a node, if it gave more, would have half a device or
// more left without its share of CPUs or memory.
func (d *draft) strands(n *Node, more resources.Vector) bool {
	if n.accelerators == nil {
		return false
	}
	d.cluster.refresh()
	supported := n.accelerators.Accelerators().Float() * n.left.minus(hostOf(more.Get)).shareOf(n.size)
	return n.freeDevices()-supported >= 0.5
}

// mayStay reports whether a unit is welcome on the node that was used last.
func (d *draft) mayStay(u *unit) bool {
	return d.last != nil && u.Admits(d.last) && (u.accelerated() || !d.strands(d.last, u.sum))
}

// pack places a unit on a node that the gang uses, or else on one that has
// room for much of the rest.
func (d *draft) pack(q *query, u *unit, bundles []int) bool {
	if d.bounds.hardware == resources.AnyHardware && !u.accelerated() {
		n := d.cluster.choose(q, u, d.bounds.inside(&d.used), d.breadth)
		if n != nil && !d.strands(n, u.sum) {
			return d.take(n, bundles)
		}
		if d.open(q, u, bundles, plainNodes) {
			return true
		}
	}
	return d.put(q, u, bundles, d.bounds.inside(&d.used)) || d.open(q, u, bundles, d.bounds)
}

// open places a unit on a node that holds as many like it as any node does, up
// to the number of units that are left.
func (d *draft) open(q *query, u *unit, bundles []int, s scope) bool {
	if u.loose {
		return d.put(q, u, bundles, s)
	}
	copies := highest(d.reach, d.left, func(copies int) bool {
		return q.require(times(u.Need, copies), s).first() != nil
	})
	if copies == 0 {
		return false
	}
	d.reach = copies
	need := times(u.Need, copies)
	return d.put(q, &unit{Ask: Ask{Need: need}, sum: need}, bundles, s)
}

// times returns one need that is enough for copies of another.
func times(need resources.Vector, copies int) resources.Vector {
	sum := slices.Clone(need)
	for i, a := range sum {
		each, count := a.Quantity, resources.Quantity(copies)
		if perDevice := resources.One / each; resources.IsAccelerator(a.Name) && perDevice > 0 && count > perDevice {
			each, count = resources.One, (count+perDevice-1)/perDevice
		}
		sum[i].Quantity = each * min(count, math.MaxInt64/each)
	}
	return sum
}

// highest returns the highest number from 1 to limit that holds, or 0. All
// below one that holds must hold too. It is quickest when the guess is right.
func highest(guess, limit int, holds func(int) bool) int {
	low, high := 0, limit // low holds, and nothing above high does
	for probe, step := min(guess, limit), 1; low < high; step *= 2 {
		if holds(probe) {
			low = probe
			probe = min(low+step, (low+high+1)/2)
		} else {
			high = probe - 1
			probe = max(probe-step, (low+high+1)/2)
		}
	}
	return low
}
