package faultsim

import (
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file carries out effects, with the same calls as package gcs/outbound.

func (l *leader) carryOut(effect scheduler.Effect) {
	w := l.world
	switch e := effect.(type) {
	case scheduler.BundleCall:
		w.riskCoup(e.Group)
		if e.Unlogged && l.nodes[e.Node] {
			l.callAboutBundles(w.node(e.Node), e)
		} else {
			l.onNode(e.Node, func(n *node) { l.callAboutBundles(n, e) })
		}
	case scheduler.RequestLease:
		call := &leaseCall{}
		l.asking[e.Seq] = call
		l.onNode(e.Node, func(n *node) { l.requestLease(n, e.Lease, call) })
	case scheduler.ReleaseLease:
		l.onNode(e.Node, func(n *node) { l.releaseLease(n, e.Lease) })
	case scheduler.RecallLease:
		l.onNode(e.Node, func(n *node) { l.withdraw(n, e.ID, nil, func() {}) })
	case scheduler.StartActor:
		l.onNode(e.Node, func(n *node) { l.startActor(n, e.Lease) })
	case scheduler.Sweep:
		l.onNode(e.Node, func(n *node) { l.sweep(n, e) })
	case scheduler.Inspect:
		l.then(func() { l.inspect(w.node(e.Node), e) })
	case scheduler.TaskGranted:
		l.answerTask(e.ID, e.Lease)
	case scheduler.TaskEnded:
		l.answerTask(e.ID, nil)
	case scheduler.Notice:
		for _, news := range []string{"is whole again", "no longer holds it", "nothing had used it", "blocked the other's repair"} {
			if strings.Contains(e.Text, news) {
				w.see(news)
			}
		}
	case scheduler.SaveGroup:
		w.checkWhole(e.Group)
		l.save(e)
	default:
		l.save(e)
	}
}

func (l *leader) onNode(nodeID id.Node, call func(*node)) {
	switch n := l.world.node(nodeID); {
	case !l.nodes[nodeID]:
	case l.world.Bug == EarlyCall:
		call(n)
	default:
		l.then(func() { call(n) })
	}
}

func (l *leader) answerTask(task id.Lease, lease *scheduler.Lease) {
	if tell := l.tasks[task]; tell != nil {
		delete(l.tasks, task)
		l.answer(func() { tell(lease) })
	}
}

func bundlesOf(group id.Group, leg placementgroup.LegRecord) []resources.BundleID {
	var bundles []resources.BundleID
	for _, h := range leg.Holdings {
		bundles = append(bundles, resources.BundleID{Group: group, Index: h.Bundle})
	}
	return bundles
}

func (l *leader) callAboutBundles(n *node, call scheduler.BundleCall) {
	w, bundles := l.world, bundlesOf(call.Group, call.LegRecord)
	answer := func(answer placementgroup.Answer) func() {
		return func() {
			w.riskCoup(call.Group)
			l.core.BundlesAnswered(call, answer)
		}
	}
	done := answer(placementgroup.Done)
	switch call.Phase {
	case placementgroup.Preparing:
		w.checkRoom(n)
		l.call(n, func(reply func(func())) { reply(answer(n.prepare(call))) }, answer(placementgroup.Unknown))
	case placementgroup.Committing:
		l.insist(n, func() { n.books.Commit(bundles...) }, done)
	default:
		if g := w.journal.groups[call.Group]; w.Bug == SkippedRollback && g != nil && g.State == placementgroup.Pending {
			l.post(done)
			return
		}
		left := len(bundles)
		for _, bundle := range bundles {
			l.insist(n, func() { n.books.Cancel(bundle) }, func() {
				if left--; left == 0 {
					done()
				}
			})
		}
	}
}

func (n *node) prepare(call scheduler.BundleCall) placementgroup.Answer {
	var bundles []books.Bundle
	for i, bundle := range bundlesOf(call.Group, call.LegRecord) {
		bundles = append(bundles, books.Bundle{ID: bundle, Resources: call.Holdings[i].Grant.Amounts})
	}
	if n.books.Prepare(bundles...) {
		return placementgroup.Done
	}
	n.world.see("prepare refused", id.Short(call.Group), id.Short(n.ID))
	return placementgroup.Refused
}

// leaseCall is a request for a worker. Its grant is nil if the call failed.
type leaseCall struct {
	ended bool
	grant *grant
}

func (l *leader) requestLease(n *node, lease *scheduler.Lease, call *leaseCall) {
	w, work := l.world, lease.Work
	w.checkRoom(n)
	request := books.Lease{
		ID: lease.ID, Job: work.Job, Owner: work.Owner.Worker, OwnerNode: work.Owner.Node, Detached: work.Detached,
		Request: must(wire.ParseRequest(records.LeaseRequest(lease, &raypb.LeaseSpec{}, 0).LeaseSpec)),
	}
	if work.Kind == scheduler.ActorKind {
		request.Actor = id.Actor(work.ID)
	}
	end := func(g *grant) {
		if call.ended, call.grant = true, g; g == nil || g.worker == "" {
			w.see("lease refused", id.Short(lease.ID))
			l.core.LeaseRefused(lease, g != nil)
			return
		}
		address := addressOf(scheduler.Process{Worker: g.worker, Node: n.ID})
		l.core.LeaseGranted(lease, g.worker, g.devices, &raypb.RequestWorkerLeaseReply{WorkerAddress: address})
	}
	l.call(n, func(reply func(func())) {
		n.request(request, func(g *grant) { reply(func() { end(g) }) })
	}, func() { end(nil) })
}

func (l *leader) releaseLease(n *node, lease *scheduler.Lease) {
	done := func() { l.core.LeaseReleased(lease) }
	if lease.Worker == "" {
		l.withdraw(n, lease.ID, l.asking[lease.Seq], done)
	} else {
		l.insist(n, func() { n.discard(lease.ID) }, done)
	}
}

// withdraw undoes a request. call is nil if it was an earlier leader's.
func (l *leader) withdraw(n *node, lease id.Lease, call *leaseCall, done func()) {
	l.insist(n, func() { n.books.CancelLease(lease) }, func() {
		switch {
		case call != nil && !call.ended: // the cancel may have overtaken the request
			l.world.after(100*time.Millisecond, func() { l.post(func() { l.withdraw(n, lease, call, done) }) })
		case call == nil || call.grant == nil || call.grant.worker != "":
			l.insist(n, func() { n.discard(lease) }, done)
		default:
			done()
		}
	})
}

func (l *leader) startActor(n *node, lease *scheduler.Lease) {
	w, started := l.world, false
	l.insist(n, func() {
		if started = n.serves(lease); started {
			n.books.Construct(lease.ID)
			w.checkAliveOnce(id.Actor(lease.Work.ID))
			w.users.hire(n.workers[lease.ID], lease.Work)
		}
	}, func() {
		if started {
			l.core.ActorStarted(lease)
		} else {
			l.core.ActorNotStarted(lease)
		}
	})
}

func (l *leader) inspect(n *node, call scheduler.Inspect) {
	l.call(n, func(reply func(func())) {
		view := n.books.View()
		reply(func() { l.core.NodeInspected(call, &view) })
	}, func() { l.core.NodeInspected(call, nil) })
}

func (l *leader) sweep(n *node, call scheduler.Sweep) {
	if l.world.see("sweep"); l.world.Bug == StaleKeepList {
		call.Bundles = l.inherited[n.ID]
	}
	keepActors := func() {
		var keep []id.Lease
		for lease, worker := range n.workers {
			if slices.Contains(call.Workers, worker.Worker) {
				keep = append(keep, lease)
			}
		}
		n.books.KeepActors(keep...)
	}
	l.insist(n, keepActors, func() {
		l.insist(n, func() { n.books.KeepBundles(call.Bundles...) }, func() { l.core.NodeSwept(n.ID) })
	})
}
