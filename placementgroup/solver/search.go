package solver

import (
	"cmp"
	"slices"

	"github.com/raysched/raysched/resources"
)

// search places items one by one, and backtracks.
//
// Of placements that differ only by swapping equal units, bins or devices, it
// tries the one that comes first in order of bins and devices. Each rule that
// skips a choice skips only placements that have such an earlier twin.
type search struct {
	problem Problem
	budget  *Budget
	names   []string // of the resources
	kinds   []*kind
	bins    []bin
	items   []item

	steps []Step
	// unsure says that a packing was found but no order in which to take it.
	unsure bool

	totals  []total // scratch
	missing []resources.Quantity
}

// place places the items from the ith on.
func (s *search) place(i int) bool {
	if i == len(s.items) {
		return s.finish()
	}
	switch it := &s.items[i]; {
	case it.part > 0:
		return s.put(i, s.items[i-1].bin)
	case it.unit > 0:
		return s.placeFrom(i, s.items[i-1].bin)
	}
	return s.mayFit(i) && s.placeFrom(i, 0)
}

// placeFrom tries the unit that starts at the ith item in each bin from first on.
func (s *search) placeFrom(i, first int) bool {
	it := &s.items[i]
	for at := first; at < len(s.bins) && s.budget.Spend(1); at++ {
		b := &s.bins[at]
		if it.Admits[b.node] && !s.repeats(at) && s.put(i, at) {
			return true
		}
		if b.parts == 0 {
			at = b.rowEnd - 1 // a row fills from its start, so the rest are empty too
		}
	}
	return false
}

// repeats reports whether a bin is just like the one before it.
func (s *search) repeats(at int) bool {
	b := &s.bins[at]
	if at == b.rowStart {
		return false
	}
	before := &s.bins[at-1]
	return slices.Equal(b.free, before.free) && slices.EqualFunc(b.devices, before.devices, slices.Equal)
}

// put tries the ith item in one bin, and goes on to the next item.
func (s *search) put(i, at int) bool {
	it, b := &s.items[i], &s.bins[at]
	part := it.parts[it.part]
	if !s.budget.Spend(1+len(part)) || slices.ContainsFunc(part, func(d demand) bool { return b.free[d.resource] < d.amount }) {
		return false
	}
	it.bin = at
	b.adjust(part, -1)
	if s.putOnDevices(i, part) {
		return true
	}
	b.adjust(part, +1)
	return false
}

func (b *bin) adjust(part []demand, sign int) {
	b.parts -= sign
	for _, d := range part {
		b.free[d.resource] += resources.Quantity(sign) * d.amount
	}
}

// putOnDevices tries each way to meet the rest of an item's demands for devices.
func (s *search) putOnDevices(i int, rest []demand) bool {
	next := slices.IndexFunc(rest, func(d demand) bool { return d.devices })
	if next < 0 {
		return s.place(i + 1)
	}
	it, d, rest := &s.items[i], rest[next], rest[next+1:]
	devices, before := s.bins[it.bin].devices[d.resource], len(it.shares)
	if !s.budget.Spend(len(devices)) {
		return false
	}
	if d.amount >= resources.One {
		if it.takeWhole(d, devices) && s.putOnDevices(i, rest) {
			return true
		}
		it.giveBack(before, devices)
		return false
	}
	for device := s.firstDevice(i); device < len(devices); device++ {
		if devices[device] >= d.amount && !slices.Contains(devices[:device], devices[device]) {
			it.take(share{d.resource, device, d.amount}, devices)
			if s.putOnDevices(i, rest) {
				return true
			}
			it.giveBack(before, devices)
		}
	}
	return false
}

// firstDevice keeps an item from going before an equal one in the same bin.
func (s *search) firstDevice(i int) int {
	it := &s.items[i]
	if i == 0 || len(it.shares) > 0 {
		return 0
	}
	before := &s.items[i-1]
	interchangeable := before.kind == it.kind && (len(it.parts) == 1 || it.part > 0 && slices.Equal(it.parts[it.part], it.parts[before.part]))
	if !interchangeable || before.bin != it.bin {
		return 0
	}
	return before.shares[0].device
}

func (it *item) takeWhole(d demand, devices []resources.Quantity) bool {
	for device, free := range devices {
		if d.amount > 0 && free >= resources.One {
			it.take(share{d.resource, device, resources.One}, devices)
			d.amount -= resources.One
		}
	}
	return d.amount <= 0
}

func (it *item) take(s share, devices []resources.Quantity) {
	devices[s.device] -= s.amount
	it.shares = append(it.shares, s)
}

// giveBack returns all but the item's first keep shares.
func (it *item) giveBack(keep int, devices []resources.Quantity) {
	for _, s := range it.shares[keep:] {
		devices[s.device] += s.amount
	}
	it.shares = it.shares[:keep]
}

// finish looks for an order in which a raylet can take the packing.
//
// A raylet gives a fraction the tightest device that holds it. Taken device by
// device, from the one that was tightest at the start, each fraction lands on
// its own device or on one whose fractions are all in, so none is displaced.
// Only fractions of two accelerators in one bundle can want conflicting orders.
func (s *search) finish() bool {
	for resource := range max(len(s.names), 1) {
		if s.tryOrder(resource) {
			return true
		}
		if s.budget.spent() {
			break
		}
	}
	s.unsure = true
	return false
}

// tryOrder orders the items by their devices, those of one resource deciding
// where an item has several, and checks that order on copies of the pools.
func (s *search) tryOrder(resource int) bool {
	const takeCost = 20
	s.budget.Spend(takeCost * len(s.items))
	items := slices.Clone(s.items)
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Or(a.bin-b.bin, a.device(resource)-b.device(resource)) })
	s.steps = s.steps[:0]
	var pool *resources.Pool
	for i, it := range items {
		node := s.bins[it.bin].node
		if i == 0 || it.bin != items[i-1].bin {
			pool = s.problem.Nodes[node].Clone()
		}
		if _, taken := pool.Take(it.Parts[it.part]); !taken {
			return false
		}
		s.steps = append(s.steps, Step{it.index, it.unit, it.part, node})
	}
	return true
}

// device returns the device on which an item has a fraction, preferably of one
// resource, or -1.
func (it *item) device(resource int) int {
	device := -1
	for _, s := range it.shares {
		if s.amount < resources.One && (device < 0 || s.resource == resource) {
			device = s.device
		}
	}
	return device
}
