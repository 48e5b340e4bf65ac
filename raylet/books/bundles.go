package books

import (
	"cmp"
	"maps"
	"slices"

	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Bundle is one reservation on the node.
type Bundle struct {
	ID        resources.BundleID
	Resources resources.Vector
}

// HeldBundle is a bundle that the node has prepared.
type HeldBundle struct {
	Bundle
	Committed bool
}

type bundle struct {
	Bundle
	grant resources.Grant // what it took from the node
	pool  *resources.Pool // what is free inside it; nil until it is committed
}

var markerTotal = resources.Vector{{Name: wire.Marker, Quantity: wire.MarkerTotal}}

func (b *bundle) committed() bool            { return b.pool != nil }
func (b *bundle) capacity() resources.Vector { return b.Resources.Plus(markerTotal) }

// Prepare reserves the bundles in order, all or none; they may belong to several
// groups. A bundle that the node holds already is not reserved twice.
//
// As on a stock raylet, a refusal also drops the bundles listed before the one
// that did not fit, even those that an earlier call had prepared or committed.
func (b *Books) Prepare(bundles ...Bundle) bool {
	defer b.dispatch()
	for i, next := range bundles {
		if b.prepare(next) {
			continue
		}
		for _, undone := range bundles[:i] {
			b.drop(b.find(undone.ID))
		}
		b.refusals.Prepares++
		return false
	}
	return true
}

func (b *Books) prepare(next Bundle) bool {
	earlier := b.find(next.ID)
	if earlier != nil && earlier.committed() {
		return true
	}
	b.drop(earlier)
	if b.draining {
		return false
	}
	grant, ok := b.pool.Take(next.Resources)
	if ok {
		at, _ := b.search(next.ID)
		b.groups[next.ID.Group] = slices.Insert(b.groups[next.ID.Group], at, &bundle{Bundle: next, grant: grant})
		b.changes++
	}
	return ok
}

// Commit opens prepared bundles to work, and ignores any others.
func (b *Books) Commit(bundles ...resources.BundleID) {
	for _, key := range bundles {
		if held := b.find(key); held != nil && !held.committed() {
			held.pool = resources.NewPool(held.capacity())
			b.changes++
		}
	}
	b.dispatch()
}

// Cancel frees one bundle. It ends the workers and queued leases of the whole
// group on this node, whichever bundle they use, and even if this one is unknown.
// Like a keep list, it leaves infeasible leases waiting: those for a bundle that
// was never committed here, or is gone already, end only by their id.
func (b *Books) Cancel(key resources.BundleID) {
	b.end(GroupRemoved, func(l *lease) bool { return l.admitted && l.Request.Group == key.Group })
	b.drop(b.find(key))
	b.dispatch()
}

// KeepBundles frees every bundle that is not listed, and ends the work in them.
func (b *Books) KeepBundles(keep ...resources.BundleID) {
	kept := make(map[resources.BundleID]bool, 2*len(keep))
	for _, key := range keep {
		kept[key] = true
		kept[resources.BundleID{Group: key.Group, Index: resources.AnyBundle}] = true
	}
	b.end(GroupRemoved, func(l *lease) bool {
		return l.admitted && l.Request.Group != "" && !kept[resources.BundleID{Group: l.Request.Group, Index: l.Request.Bundle}]
	})
	for _, held := range b.sortedBundles() {
		if !kept[held.ID] {
			b.drop(held)
		}
	}
	b.dispatch()
}

// Bundles lists what the node holds, by group and index.
func (b *Books) Bundles() []HeldBundle {
	var list []HeldBundle
	for _, held := range b.sortedBundles() {
		list = append(list, HeldBundle{held.Bundle, held.committed()})
	}
	return list
}

// drop gives a bundle, if there is one, back to the node.
func (b *Books) drop(held *bundle) {
	if held == nil {
		return
	}
	if held.committed() {
		b.end(GroupRemoved, func(l *lease) bool {
			return slices.ContainsFunc(l.parts, func(p part) bool { return p.bundle == held })
		})
	}
	group := held.ID.Group
	at, _ := b.search(held.ID)
	if b.groups[group] = slices.Delete(b.groups[group], at, at+1); len(b.groups[group]) == 0 {
		delete(b.groups, group)
	}
	b.pool.Give(held.grant)
	b.changes++
	if held.committed() {
		b.noteStale(held)
	}
}

// noteStale copies a stock raylet's quirk: the total of a group's unindexed
// resource goes on counting a dropped bundle while any other supplies it.
func (b *Books) noteStale(dropped *bundle) {
	group := dropped.ID.Group
	stale := slices.DeleteFunc(b.stale[group].Plus(dropped.capacity()), func(a resources.Amount) bool {
		return !slices.ContainsFunc(b.groups[group], func(held *bundle) bool {
			return held.committed() && (a.Name == wire.Marker || held.Resources.Get(a.Name) > 0)
		})
	})
	if b.stale[group] = stale; len(stale) == 0 {
		delete(b.stale, group)
	}
}

func (b *Books) search(key resources.BundleID) (int, bool) {
	return slices.BinarySearchFunc(b.groups[key.Group], key.Index, func(held *bundle, index int) int {
		return cmp.Compare(held.ID.Index, index)
	})
}

func (b *Books) find(key resources.BundleID) *bundle {
	if at, found := b.search(key); found {
		return b.groups[key.Group][at]
	}
	return nil
}

// open returns the committed bundles that work may use.
func (b *Books) open(group id.Group, index int) []*bundle {
	var open []*bundle
	for _, held := range b.groups[group] {
		if held.committed() && (index == resources.AnyBundle || index == held.ID.Index) {
			open = append(open, held)
		}
	}
	return open
}

func (b *Books) sortedBundles() []*bundle {
	var all []*bundle
	for _, group := range slices.Sorted(maps.Keys(b.groups)) {
		all = append(all, b.groups[group]...)
	}
	return all
}
