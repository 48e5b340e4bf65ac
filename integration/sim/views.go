package sim

import "github.com/raysched/raysched/resources"

// views lists the raylets whose view is newer than the scheduler's. It needs those
// that only its own work has changed by the end of the instant, and the others only
// when it has something to place or explain.
type views struct{ ours, outside []*raylet }

// listing says which of those lists a raylet is on.
type listing struct{ ours, outside bool }

func (v *virtual) booksChanged(r *raylet, ours bool) {
	if !r.up() {
		return
	}
	v.stock.room.Changed(&r.entry)
	list, listed := &v.views.outside, &r.listed.outside
	if ours {
		list, listed = &v.views.ours, &r.listed.ours
	}
	if !*listed {
		*listed, *list = true, append(*list, r)
	}
}

func (v *virtual) reportViews(list *[]*raylet) {
	for _, r := range *list {
		if r.up() && r.listed != (listing{}) {
			v.tell().ObserveNode(r.ID, r.view())
		}
		r.listed = listing{}
	}
	*list = (*list)[:0]
}

func (r *raylet) view() resources.View {
	view := resources.View{Usage: usage(r.Total, r.entry.Free), Draining: r.draining}
	for _, b := range r.bundles {
		if b.free == nil {
			continue
		}
		if view.Bundles == nil {
			view.Bundles = make(map[resources.BundleID]resources.BundleUsage, len(r.bundles))
		}
		view.Bundles[b.id] = resources.BundleUsage{Usage: usage(b.grant.Amounts, b.free), Occupied: b.workers > 0}
	}
	return view
}

func usage(total resources.Vector, free *resources.Pool) resources.Usage {
	u := resources.Usage{Total: total}
	for _, a := range total {
		if a.Quantity -= free.Free(a.Name); a.Quantity > 0 {
			u.Used = append(u.Used, a)
		}
	}
	return u
}
