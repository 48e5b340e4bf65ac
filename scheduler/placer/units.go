package placer

import (
	"cmp"
	"slices"

	"github.com/raysched/raysched/resources"
)

// unit is what goes on one node as a whole: a bundle, or several tied ones.
type unit struct {
	// Ask admits the nodes that all its bundles do. Its Need is what a node must
	// at least be able to give in one piece.
	Ask
	sum resources.Vector
	// loose says that it has fractions of a device besides other amounts, so a
	// node may have Need and sum and still not hold it.
	loose bool
}

func (u *unit) accelerated() bool { return u.sum.Accelerators() > 0 }

// require makes a query find the nodes that may hold the unit.
func (u *unit) require(q *query, s scope) *query {
	q.require(u.Need, s)
	if u.loose {
		for _, a := range u.sum {
			if resources.IsAccelerator(a.Name) {
				q.requireAmount(measure{a.Name, true}, a.Quantity)
			}
		}
	}
	return q
}

// class is a number of equal units.
type class struct {
	unit
	bundles []int // indices into the gang, unit by unit
	width   int   // bundles in each unit
}

func (k *class) count() int { return len(k.bundles) / k.width }

// member returns the bundles of the class's ith unit.
func (k *class) member(i int) []int { return k.bundles[i*k.width : (i+1)*k.width] }

// classify sorts the gang's bundles into classes. It reports false if tied
// bundles cannot share a node.
func (p *plan) classify() bool {
	order := make([]int, len(p.Bundles))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		if byTie := cmp.Compare(p.tie(i), p.tie(j)); byTie != 0 {
			return byTie
		}
		return cmp.Or(compareAsks(&p.Bundles[i].Ask, &p.Bundles[j].Ask), i-j)
	})
	p.total = p.sumOf(order)
	for len(order) > 0 {
		run := p.leadingRun(order)
		order = order[len(run):]
		first := p.Bundles[run[0]].Ask
		k := class{unit{Ask: first, sum: first.Need}, run, 1}
		if p.tie(run[0]) != 0 && len(run) > 1 {
			joined, possible := p.join(run)
			if !possible || p.Strategy == resources.StrictSpread {
				return false
			}
			k = class{joined, run, len(run)}
		}
		p.classes = append(p.classes, k)
		p.units += k.count()
	}
	slices.SortStableFunc(p.classes, func(a, b class) int { return compareNeeds(a.sum, b.sum) })
	p.least = p.leastNeed()
	return true
}

func (p *plan) tie(bundle int) int {
	if p.Strategy == resources.StrictPack {
		return 1
	}
	return p.Bundles[bundle].Tie
}

// leadingRun returns the first bundles in order that are tied or else equal.
func (p *plan) leadingRun(order []int) []int {
	tie, first := p.tie(order[0]), &p.Bundles[order[0]].Ask
	for i, b := range order {
		if p.tie(b) != tie || tie == 0 && compareAsks(first, &p.Bundles[b].Ask) != 0 {
			return order[:i]
		}
	}
	return order
}

// sumOf adds up bundles, in time that is linear even if each names a resource
// of its own.
func (p *plan) sumOf(bundles []int) resources.Vector {
	sums := map[string]resources.Quantity{}
	for _, b := range bundles {
		for _, a := range p.Bundles[b].Need {
			sums[a.Name] = sums[a.Name].Plus(a.Quantity)
		}
	}
	sum := make([]resources.Amount, 0, len(sums))
	for name, quantity := range sums {
		sum = append(sum, resources.Amount{Name: name, Quantity: quantity})
	}
	return resources.Of(sum...)
}

// join makes one unit of bundles. It reports false if they want different
// hardware.
func (p *plan) join(bundles []int) (unit, bool) {
	u := unit{sum: p.sumOf(bundles)}
	var last Ask
	for _, b := range bundles {
		ask := p.Bundles[b].Ask
		if ask.Hardware != resources.AnyHardware {
			if u.Hardware != resources.AnyHardware && u.Hardware != ask.Hardware {
				return unit{}, false
			}
			u.Hardware = ask.Hardware
		}
		if compareSelectors(ask.Selector, last.Selector) != 0 {
			u.Selector = append(u.Selector, ask.Selector...)
		}
		if !slices.Equal(ask.Avoid, last.Avoid) {
			u.Avoid = append(u.Avoid, ask.Avoid...)
		}
		last = ask
	}
	u.Need = slices.Clone(u.sum)
	for i, a := range u.sum {
		if resources.IsAccelerator(a.Name) {
			u.Need[i].Quantity = p.largestPiece(bundles, a.Name)
			u.loose = u.loose || u.Need[i] != a
		}
	}
	return u, true
}

// largestPiece returns the whole devices that bundles need or, if there are
// none, their largest fraction.
func (p *plan) largestPiece(bundles []int, accelerator string) resources.Quantity {
	var whole, fraction resources.Quantity
	for _, b := range bundles {
		if amount := p.Bundles[b].Need.Get(accelerator); amount >= resources.One {
			whole += amount
		} else {
			fraction = max(fraction, amount)
		}
	}
	return max(whole, fraction)
}

// compareAsks puts harder asks first. Only equal asks compare as equal.
func compareAsks(a, b *Ask) int {
	if byNeed := compareNeeds(a.Need, b.Need); byNeed != 0 {
		return byNeed
	}
	return cmp.Or(compareSelectors(b.Selector, a.Selector), cmp.Compare(b.Hardware, a.Hardware),
		slices.CompareFunc(b.Avoid, a.Avoid, compareSets))
}

// compareNeeds puts more accelerators first, then more CPUs, then more of the rest.
func compareNeeds(a, b resources.Vector) int {
	if a.Equal(b) {
		return 0
	}
	if order := cmp.Or(cmp.Compare(b.Accelerators(), a.Accelerators()), cmp.Compare(b.Get(resources.CPU), a.Get(resources.CPU))); order != 0 {
		return order
	}
	return slices.CompareFunc(b, a, func(x, y resources.Amount) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Quantity, y.Quantity))
	})
}

func compareSelectors(a, b resources.Selector) int {
	return slices.CompareFunc(a, b, func(x, y resources.Constraint) int {
		return cmp.Or(cmp.Compare(x.Key, y.Key), cmp.Compare(x.Operator, y.Operator), slices.Compare(x.Values, y.Values))
	})
}

func compareSets(a, b *NodeSet) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return slices.Compare(a.words, b.words)
}
