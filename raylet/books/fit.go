package books

import (
	"slices"

	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
)

// part is what a lease took from the node or from one bundle.
type part struct {
	pool   *resources.Pool
	bundle *bundle // nil for the node
	grant  resources.Grant
	lent   resources.Vector // see [Books.Block]
}

var markerShare = resources.Vector{{Name: wire.Marker, Quantity: wire.MarkerShare}}

// Feasible reports whether the node would have room for the work if nothing ran
// there. Like [Books.Available], it compares sums and knows nothing of devices.
func (b *Books) Feasible(r resources.Request) bool {
	return b.covers(r, b.totalOf, func(held *bundle, name string) resources.Quantity { return held.capacity().Get(name) })
}

// Available reports whether a raylet would think that it has room for the work now.
func (b *Books) Available(r resources.Request) bool {
	return b.covers(r, b.pool.Free, func(held *bundle, name string) resources.Quantity { return held.pool.Free(name) })
}

func (b *Books) totalOf(name string) resources.Quantity {
	if resources.IsImplicit(name) {
		return resources.One
	}
	return b.total.Get(name)
}

func (b *Books) covers(r resources.Request, onNode func(string) resources.Quantity, inBundle func(*bundle, string) resources.Quantity) bool {
	if !b.admits(r) {
		return false
	}
	need, has := r.Need(), onNode
	if r.Group != "" {
		open := b.open(r.Group, r.Bundle)
		need = need.Plus(markerShare)
		has = func(name string) (sum resources.Quantity) {
			for _, held := range open {
				sum += inBundle(held, name)
			}
			return sum
		}
	}
	return !slices.ContainsFunc(need, func(a resources.Amount) bool { return has(a.Name) < a.Quantity })
}

// admits checks all but amounts. A raylet gives raysched/ keys no meaning: they
// are labels that it lacks.
func (b *Books) admits(r resources.Request) bool {
	if b.draining || r.Affinity.Node != "" && !r.Affinity.Soft && r.Affinity.Node != b.node {
		return false
	}
	matches := func(where resources.Where) bool { return where.Full().Matches(b.labels) }
	return matches(r.Where) || slices.ContainsFunc(r.Fallbacks, matches)
}

// take allocates what the work holds while it runs. Inside a group each resource
// is charged on its own, so work for any bundle may straddle several.
func (b *Books) take(r resources.Request) ([]part, bool) {
	if r.Group == "" {
		grant, ok := b.pool.Take(r.Resources)
		if !ok {
			return nil, false
		}
		return []part{{pool: b.pool, grant: grant}}, true
	}
	var parts []part
	open := b.open(r.Group, r.Bundle)
	for _, amount := range r.Resources.Plus(markerShare) {
		at := slices.IndexFunc(open, func(held *bundle) bool { return held.pool.Has(amount) })
		if at < 0 {
			giveBack(parts)
			return nil, false
		}
		grant, _ := open[at].pool.Take(resources.Vector{amount})
		parts = append(parts, part{pool: open[at].pool, bundle: open[at], grant: grant})
	}
	return parts, true
}

func giveBack(parts []part) {
	for _, p := range parts {
		p.pool.Give(p.grant)
	}
}
