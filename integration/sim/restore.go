package sim

import (
	"slices"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// restore puts the work that a live cluster had placed where it was, and gives the
// scheduler the records of it, as a new leader would find them.
func (v *virtual) restore() {
	records, found := scheduler.Records{Jobs: v.drivers}, false
	for _, e := range v.entries {
		if e.PlacedOn == nil {
			continue
		}
		it := &e.items[0]
		v.admit(it)
		v.cancel(it, arriveEvent, 0)
		work := new(v.work(it))
		if work.Seq, work.Arrived, found = uint64(it.serial)+1, epoch, true; it.isGroup() {
			records.Groups = append(records.Groups, v.restoreGroup(it, work))
			continue
		}
		lease := v.restoreWorker(it, work)
		if lease != nil {
			records.Leases = append(records.Leases, lease)
		}
		if it.Kind == scheduler.ActorKind {
			records.Actors = append(records.Actors, &scheduler.Actor{Work: work, MaxRestarts: -1, State: scheduler.ActorAlive, Started: epoch})
		}
	}
	if !found {
		return
	}
	for _, n := range v.nodes {
		records.Nodes = append(records.Nodes, n.Node)
	}
	core, err := scheduler.Restore(v.config(), epoch, records)
	if v.abort(err); err == nil {
		v.core = core
	}
}

func (v *virtual) restoreGroup(it *item, work *scheduler.Work) *scheduler.Group {
	// Whether it was ever used is not known, so no repair may take its room.
	g := &scheduler.Group{Work: work, Asked: it.Group, CreatorGone: true, Ready: epoch, Used: true}
	g.State = placementgroup.Created
	nodes, legOn := make([]*node, len(it.PlacedOn)), map[*node]int{}
	for i, name := range it.PlacedOn {
		r := v.raylets[v.named[name].index]
		grant := r.entry.Free.TakeUpTo(it.Group.Bundles[i].Resources)
		v.commitBundle(v.addBundle(r, it, i, grant))
		if _, known := legOn[r.node]; !known {
			legOn[r.node], g.Legs = len(g.Legs), append(g.Legs, placementgroup.LegRecord{Node: r.ID, Phase: placementgroup.Committed})
		}
		leg := &g.Legs[legOn[r.node]]
		nodes[i], leg.Holdings = r.node, append(leg.Holdings, placementgroup.Holding{Bundle: i, Grant: grant})
	}
	v.moved(it, nodes)
	return g
}

// restoreWorker returns nil for a task that the raylets placed.
func (v *virtual) restoreWorker(it *item, work *scheduler.Work) *scheduler.Lease {
	w := &worker{item: it, raylet: v.raylets[v.named[it.PlacedOn[0]].index]}
	index := resources.AnyBundle
	if at := slices.IndexFunc(w.raylet.bundles, func(b *bundle) bool { return b.group == it.group && b.holds(it.Request) }); at >= 0 {
		w.bundle = w.raylet.bundles[at]
		index = w.bundle.id.Index
	}
	if w.grant = w.pool().TakeUpTo(it.Request.Resources); !it.Ordinary() {
		w.lease = &scheduler.Lease{
			ID: id.Lease(work.ID), Seq: work.Seq, Work: work, Node: w.raylet.ID, Bundle: index, Grant: w.grant,
			Where: it.Request.Where, Since: epoch, Phase: scheduler.Granted, Worker: id.Worker(work.ID),
		}
	}
	v.startWorker(w)
	return w.lease
}
