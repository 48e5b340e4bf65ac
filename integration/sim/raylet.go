package sim

import (
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
)

// raylet is the model of one. Its books are pools that the raylets' own placer can
// index, which those of package books are not.
type raylet struct {
	*node
	// entry has the room that is free, and empty all that there is.
	entry, empty placer.Node
	bundles      []*bundle
	workers      []*worker
	listed       listing
}

func newRaylet(n *node) *raylet {
	r := &raylet{node: n, entry: placer.Node{ID: n.ID, Total: n.Total, Labels: n.Labels, Free: resources.NewPool(n.Total)}}
	r.empty = r.entry
	r.empty.Free = resources.NewPool(n.Total)
	return r
}

type bundle struct {
	id     resources.BundleID
	group  *item
	raylet *raylet
	grant  resources.Grant
	// free is nil until the bundle is committed.
	free    *resources.Pool
	workers int
}

func (b *bundle) holds(r resources.Request) bool {
	return b.free != nil && (r.Bundle == resources.AnyBundle || r.Bundle == b.id.Index) && b.free.Fits(r.Resources)
}

// worker runs a task or an actor.
type worker struct {
	item   *item
	raylet *raylet
	bundle *bundle // nil outside a group
	grant  resources.Grant
	// lease is nil for a task that the raylets placed.
	lease *scheduler.Lease
	place int // among its raylet's
}

// seat is what the raylets know of an item.
type seat struct {
	worker *worker
	queue  *queue
	group  *groupSeat
}

// groupSeat is a group's bundles by index, and the raylets' queues for them.
type groupSeat struct {
	bundles []*bundle
	queues  []*queue
}

func (v *virtual) seatOfGroup(group *item) *groupSeat {
	seat := &v.seats[group.serial]
	if seat.group == nil {
		seat.group = &groupSeat{bundles: make([]*bundle, len(group.Group.Bundles))}
	}
	return seat.group
}

func (w *worker) pool() *resources.Pool {
	if w.bundle != nil {
		return w.bundle.free
	}
	return w.raylet.entry.Free
}

// startWorker runs an item on a worker whose grant has been taken.
func (v *virtual) startWorker(w *worker) {
	r := w.raylet
	w.place, r.workers = len(r.workers), append(r.workers, w)
	if v.seats[w.item.serial].worker = w; w.bundle != nil {
		w.bundle.workers++
	}
	v.booksChanged(r, w.lease != nil)
	v.moved(w.item, r.alone)
}

func (v *virtual) stopWorker(w *worker) {
	r := w.raylet
	last := r.workers[len(r.workers)-1]
	r.workers[w.place], last.place = last, w.place
	r.workers = r.workers[:len(r.workers)-1]
	if v.seats[w.item.serial].worker = nil; w.bundle != nil {
		w.bundle.workers--
	}
	w.pool().Give(w.grant)
	v.booksChanged(r, w.lease != nil)
}

// releaseWorker stops a worker, and offers its room to the raylets' queues.
func (v *virtual) releaseWorker(w *worker) {
	v.stopWorker(w)
	v.dispatchAfter(w)
}

func (v *virtual) dispatchAfter(w *worker) {
	if w.bundle != nil {
		v.dispatchInside(w.bundle)
	} else {
		v.dispatchTo(w.raylet)
	}
}

func (v *virtual) block(it *item) {
	w := v.seats[it.serial].worker
	lent := resources.Of(resources.Amount{Name: resources.CPU, Quantity: w.grant.Amounts.Get(resources.CPU)})
	w.pool().Give(resources.Grant{Amounts: lent})
	w.grant.Amounts = w.grant.Amounts.Beyond(lent)
	v.booksChanged(w.raylet, false)
	v.dispatchAfter(w)
}

// addBundle books a bundle whose grant has been taken.
func (v *virtual) addBundle(r *raylet, group *item, index int, grant resources.Grant) *bundle {
	b := &bundle{id: resources.BundleID{Group: id.Group(group.id()), Index: index}, group: group, raylet: r, grant: grant}
	r.bundles, v.seatOfGroup(group).bundles[index] = append(r.bundles, b), b
	v.booksChanged(r, true)
	return b
}

func (v *virtual) commitBundle(b *bundle) {
	if b.free == nil {
		b.free = resources.NewPool(b.grant.Amounts)
		v.booksChanged(b.raylet, true)
		v.dispatchInside(b)
	}
}

// dropBundle frees a bundle in which nothing runs.
func (v *virtual) dropBundle(b *bundle) {
	r := b.raylet
	r.bundles = slices.DeleteFunc(r.bundles, func(other *bundle) bool { return other == b })
	if seat := v.seatOfGroup(b.group); seat.bundles[b.id.Index] == b {
		seat.bundles[b.id.Index] = nil
	}
	r.entry.Free.Give(b.grant)
	v.booksChanged(r, true)
}

func (r *raylet) bundleOf(group *item, index int) *bundle {
	for _, b := range r.bundles {
		if b.group == group && b.id.Index == index {
			return b
		}
	}
	return nil
}
