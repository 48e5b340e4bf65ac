package placer

import (
	"math/bits"

	"github.com/raysched/raysched/resources"
)

// mayFit applies counting bounds: false proves that the gang does not fit. Each
// count stops once it has enough, so none looks at more nodes than the gang
// could use.
func (p *plan) mayFit() bool {
	if len(p.classes) > 1 && !p.hasEnoughInSum() {
		return false
	}
	for range p.classes {
		if !p.hasRoomFor(&p.classes[p.scarce]) {
			return false
		}
		p.scarce = (p.scarce + 1) % len(p.classes)
	}
	return true
}

// hasRoomFor reports whether a class would fit if it were alone.
func (p *plan) hasRoomFor(k *class) bool {
	q, missing := k.require(p.admit(&k.unit), p.bounds), k.count()
	if p.Strategy == resources.StrictSpread || missing == 1 {
		return q.hasAtLeast(missing)
	}
	for n := range q.all() {
		if missing -= n.Free.Copies(k.Need); missing <= 0 {
			return true
		}
	}
	return false
}

func (q *query) hasAtLeast(count int) bool {
	for _, block := range q.blocks {
		if count -= bits.OnesCount64(q.matches(block)); count <= 0 {
			return true
		}
	}
	return false
}

// hasEnoughInSum reports whether the nodes have enough of each resource,
// leaving out those that lack what every unit needs.
func (p *plan) hasEnoughInSum() bool {
	q, least := p.cluster.admit(Ask{}).within(p.domain), p.least
	if p.Strategy == resources.StrictSpread && !q.require(least, p.bounds).hasAtLeast(p.units) {
		return false
	}
	for _, a := range p.total {
		missing := a.Quantity
		for n := range q.require(least.Max(resources.Vector{{Name: a.Name, Quantity: 1}}), p.bounds).all() {
			if missing -= n.Free.Free(a.Name); missing <= 0 {
				break
			}
		}
		if missing > 0 {
			return false
		}
	}
	return true
}

// leastNeed returns what every unit needs.
func (p *plan) leastNeed() resources.Vector {
	least := p.classes[0].Need
	for i := range p.classes {
		if need := p.classes[i].Need; !need.Covers(least) {
			least = least.Min(need)
		}
	}
	return least
}
