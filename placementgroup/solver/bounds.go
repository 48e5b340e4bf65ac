package solver

import (
	"math"
	"slices"

	"github.com/raysched/raysched/resources"
)

// copies returns how many times over a bin holds one part.
func (b *bin) copies(part []demand) int {
	copies := resources.Quantity(math.MaxInt32)
	for _, d := range part {
		if b.free[d.resource] < d.amount {
			return 0
		}
		copies = min(copies, b.free[d.resource]/d.amount)
		if d.devices {
			var pieces resources.Quantity
			for _, free := range b.devices[d.resource] {
				pieces += max(free, 0) / min(d.amount, resources.One)
			}
			copies = min(copies, pieces/max(d.amount/resources.One, 1))
		}
	}
	return int(copies)
}

// roomIn bounds from above the units of a kind that one bin holds.
func (k *kind) roomIn(b *bin) int {
	if !k.Admits[b.node] {
		return 0
	}
	return b.copies(k.parts[0])
}

// roomFor bounds from above the units of a kind that the bins hold. It stops
// counting at enough, unless that is zero.
func (s *search) roomFor(k *kind, enough int) (room int) {
	for i := 0; i < len(s.bins) && (enough == 0 || room < enough); i++ {
		s.budget.Spend(1)
		room += k.roomIn(&s.bins[i])
	}
	return room
}

// mayFit reports false if counting shows that the items from the ith on, which
// is the first of its kind, do not fit in what is left.
func (s *search) mayFit(i int) bool {
	rest := s.kinds[slices.Index(s.kinds, s.items[i].kind):]
	for _, k := range rest {
		if s.budget.spent() || s.roomFor(k, k.Count) < k.Count {
			return false
		}
	}
	return s.hasEnoughInSum(rest)
}

// hasEnoughInSum compares what some kinds need of each resource with what is
// free in the bins that could still take one of them.
func (s *search) hasEnoughInSum(kinds []*kind) bool {
	missing := s.missing
	for r, t := range totalsOf(kinds, s.totals) {
		missing[r] = t.sum
	}
	for i := range s.bins {
		b := &s.bins[i]
		useful := slices.ContainsFunc(kinds, func(k *kind) bool { return s.budget.Spend(1) && k.roomIn(b) > 0 })
		if !useful {
			continue
		}
		short := false
		for r, free := range b.free {
			missing[r] = max(missing[r]-(free-free%max(s.totals[r].step, 1)), 0)
			short = short || missing[r] > 0
		}
		if !short {
			return true
		}
	}
	return false
}

// total sums up what parts want of one resource.
type total struct {
	sum  resources.Quantity
	step resources.Quantity // divides each amount
}

// totalsOf fills in the total of each resource.
func totalsOf(kinds []*kind, totals []total) []total {
	clear(totals)
	for _, k := range kinds {
		for _, part := range k.parts {
			for _, d := range part {
				t := &totals[d.resource]
				t.sum = t.sum.Plus(d.amount * min(resources.Quantity(k.Count), math.MaxInt64/d.amount))
				for rest := d.amount; rest != 0; {
					t.step, rest = rest, t.step%rest
				}
			}
		}
	}
	return totals
}
