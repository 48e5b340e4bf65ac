package sim

import (
	"slices"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// carryOut does what the daemon would, and has the raylets answer at once.
func (v *virtual) carryOut(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.BundleCall:
		if r := v.byID[e.Node]; r.up() {
			answer := v.answerBundleCall(r, e)
			v.tell().BundlesAnswered(e, answer)
		}
	case scheduler.RequestLease:
		v.grantLease(e.Lease)
	case scheduler.StartActor:
		v.tell().ActorStarted(e.Lease)
	case scheduler.ReleaseLease:
		v.releaseLease(e.Lease)
	case scheduler.Inspect:
		v.tell().NodeInspected(e, new(v.byID[e.Node].view()))
	case scheduler.Sweep:
		v.tell().NodeSwept(e.Node) // no call is ever lost, so there is nothing to find
	case scheduler.SaveGroup:
		v.followGroup(e.Group)
	case scheduler.SaveActor:
		v.followDeath(e.ID, e.Death)
	case scheduler.TaskEnded:
		v.followDeath(string(e.ID), e.Failure)
	case scheduler.Notice:
		v.notice(e.Text)
	}
}

func (v *virtual) followDeath(work string, death scheduler.Death) {
	if death.Reason == scheduler.Unschedulable {
		v.failed(v.itemOf(work), death.Message)
	}
}

func (v *virtual) followGroup(g *scheduler.Group) {
	it := v.itemOf(g.ID)
	if g.State == placementgroup.Removed {
		v.failed(it, g.Failure)
		for _, q := range slices.Clone(v.seatOfGroup(it).queues) {
			v.handOver(q)
		}
		return
	}
	nodes := make([]*node, len(g.Asked.Bundles))
	for i, n := range g.Nodes(len(nodes)) {
		if n != "" {
			nodes[i] = v.byID[n].node
		}
	}
	v.moved(it, nodes)
}

func (v *virtual) answerBundleCall(r *raylet, call scheduler.BundleCall) placementgroup.Answer {
	group := v.itemOf(string(call.Group))
	switch call.Phase {
	case placementgroup.Preparing:
		if !v.prepare(r, group, call.Holdings) {
			return placementgroup.Refused
		}
	case placementgroup.Committing:
		for _, h := range call.Holdings {
			v.commitBundle(v.seatOfGroup(group).bundles[h.Bundle])
		}
	case placementgroup.Cancelling:
		v.cancelBundles(r, group, call.Holdings)
	}
	return placementgroup.Done
}

func (v *virtual) prepare(r *raylet, group *item, holdings []placementgroup.Holding) bool {
	for i, h := range holdings {
		grant, fits := r.entry.Free.Take(h.Grant.Amounts)
		if !fits {
			for range i {
				v.dropBundle(r.bundles[len(r.bundles)-1])
			}
			return false
		}
		v.addBundle(r, group, h.Bundle, grant)
	}
	return true
}

// cancelBundles kills all of the group's workers on the node, as a raylet does.
func (v *virtual) cancelBundles(r *raylet, group *item, holdings []placementgroup.Holding) {
	for _, w := range slices.Clone(r.workers) {
		if w.item.group != group {
			continue
		}
		v.stopWorker(w)
		if v.moved(w.item, nil); w.lease != nil {
			v.tell().WorkerDied(workerID(w.lease), scheduler.Death{Reason: scheduler.WorkerDied}, true)
		}
	}
	for _, h := range holdings {
		if b := r.bundleOf(group, h.Bundle); b != nil {
			v.dropBundle(b)
		}
	}
	v.dispatchTo(r)
}

func workerID(l *scheduler.Lease) id.Worker { return id.Worker(l.ID) }

func (v *virtual) grantLease(l *scheduler.Lease) {
	w := &worker{item: v.itemOf(l.Work.ID), raylet: v.byID[l.Node], lease: l}
	if l.Bundle != resources.AnyBundle {
		w.bundle = v.seatOfGroup(w.item.group).bundles[l.Bundle]
	}
	granted := w.raylet.up() && (w.bundle != nil || l.Bundle == resources.AnyBundle)
	if granted {
		w.grant, granted = w.pool().Take(l.Grant.Amounts)
	}
	if !granted {
		v.tell().LeaseRefused(l, true)
		return
	}
	v.startWorker(w)
	v.tell().LeaseGranted(l, workerID(l), w.grant.Devices, nil)
}

func (v *virtual) releaseLease(l *scheduler.Lease) {
	it := v.itemOf(l.Work.ID)
	if w := v.seats[it.serial].worker; w != nil && w.lease != nil && w.lease.Seq == l.Seq {
		v.moved(it, nil)
		v.releaseWorker(w)
	}
	v.tell().LeaseReleased(l)
}
