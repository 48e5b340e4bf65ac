package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Raylets cannot tell a deposed leader's calls from ours, nor a call that we
// gave up on from a new one, so their books can drift from our ledger. An audit
// compares the two shortly after either has changed, and mends the difference.
const (
	auditDelay = time.Second
	// sweepDelay is how long unexplained use must stand still before a sweep,
	// at first and at most.
	sweepDelay, maxSweepDelay = 3 * time.Second, time.Minute
)

type audit struct {
	scheduled, inspecting bool
	// doubted says that a call may have reached the raylet behind our back. Use
	// that we did not place is otherwise taken for stock tasks.
	doubted bool
	// strays were in the view at the last audit, though not in the ledger.
	strays set[resources.BundleID]
	// unexplained is the outside use since a time; swept, that at the last sweep.
	unexplained, swept resources.Vector
	since              time.Time
	sweeps             int
}

// DoubtNode says that a call to a node failed in a way that leaves it free to
// arrive later.
func (s *Scheduler) DoubtNode(nodeID id.Node) {
	if n := s.nodes[nodeID]; n != nil {
		n.audit.doubted, n.audit.swept, n.audit.sweeps = true, nil, 0
		s.scheduleAudit(n)
	}
}

func (s *Scheduler) scheduleAudit(n *node) {
	if n.audit.scheduled {
		return
	}
	n.audit.scheduled = true
	s.after(auditDelay, func() {
		n.audit.scheduled = false
		if !n.lost {
			s.auditNode(n)
		}
	})
}

func (s *Scheduler) auditNode(n *node) {
	settled, disagrees := n.settled(s.now), n.disagrees(s.now)
	for leg, stay := range n.legs {
		settled = settled && s.now.Sub(stay.committed) >= auditDelay
		for _, h := range leg.Holdings {
			if books := stay.group.books[h.Bundle]; books != nil {
				settled, disagrees = settled && books.settled(s.now), disagrees || books.disagrees(s.now)
			}
		}
	}
	if disagrees || len(n.unseenBundles(s.now.Add(-auditDelay))) > 0 {
		s.inspect(n)
	}
	requesting := s.withdrawStuckLeases(n)
	if s.considerSweep(n, requesting) || requesting || !settled {
		s.scheduleAudit(n)
	}
}

// unseenBundles returns those that the last view lacks, though they were
// committed before a given time.
func (n *node) unseenBundles(before time.Time) []resources.BundleID {
	var unseen []resources.BundleID
	for leg, stay := range n.legs {
		if leg.Phase != placementgroup.Committed || !stay.committed.Before(before) {
			continue
		}
		for _, h := range leg.Holdings {
			bundle := resources.BundleID{Group: id.Group(stay.group.ID), Index: h.Bundle}
			if _, seen := n.bundles[bundle]; !seen {
				unseen = append(unseen, bundle)
			}
		}
	}
	slices.SortFunc(unseen, compareBundles)
	return unseen
}

func compareBundles(a, b resources.BundleID) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Index, b.Index))
}

// inspect refreshes a node's view. Only a view that was asked for can prove that
// a bundle is gone; any other may just be late.
func (s *Scheduler) inspect(n *node) {
	if n.audit.inspecting {
		return
	}
	n.audit.inspecting = true
	asked := s.now
	s.inspectThen(n, func(fresh bool) {
		n.audit.inspecting = false
		if !fresh {
			s.scheduleAudit(n)
			return
		}
		for _, bundle := range n.unseenBundles(asked) {
			s.bundleVanished(s.groups[bundle.Group], bundle.Index, n)
		}
	})
}

func (s *Scheduler) inspectThen(n *node, then func(fresh bool)) {
	token := s.nextSeq()
	s.inspections[token] = func(fresh bool) { then(fresh && !n.lost) }
	s.emit(Inspect{n.ID, token})
}

// NodeInspected takes in the answer to an [Inspect], or nil if none came. Every
// inspection must be reported, even if its node has been lost.
func (s *Scheduler) NodeInspected(call Inspect, view *resources.View) {
	then := s.inspections[call.Token]
	if then == nil {
		return
	}
	delete(s.inspections, call.Token)
	if view != nil {
		s.ObserveNode(call.Node, *view)
	}
	then(view != nil)
}

// considerSweep sends keep lists to a node that shows use which should not be
// there. It reports whether it needs another look later.
func (s *Scheduler) considerSweep(n *node, requesting bool) bool {
	a := &n.audit
	keep := n.heldBundles()
	strays, due := set[resources.BundleID]{}, false
	for bundle := range n.bundles {
		if _, ours := slices.BinarySearchFunc(keep, bundle, compareBundles); !ours {
			_, again := a.strays[bundle]
			strays.add(bundle)
			due = due || again
		}
	}
	a.strays = strays

	outside := n.outside.Beyond(resources.Vector{{Name: resources.ObjectStoreMemory, Quantity: n.Total.Get(resources.ObjectStoreMemory)}})
	if !outside.Equal(a.unexplained) {
		a.unexplained, a.since = outside, s.now
	}
	if len(outside) == 0 {
		a.swept = nil
	}
	suspect := a.doubted && !outside.Equal(a.swept)
	due = due || suspect && s.now.Sub(a.since) >= backoff(sweepDelay, a.sweeps, maxSweepDelay)

	// A worker that is being granted could not be on the keep list yet.
	if due && !requesting && !n.sweeping {
		a.swept, a.strays = outside, nil
		a.sweeps++
		n.sweeping = true
		s.reopen(n)
		s.emit(Sweep{n.ID, keep, n.heldWorkers()})
	}
	return suspect || len(strays) > 0
}

// heldBundles returns, sorted, every bundle that the node may rightly hold.
func (n *node) heldBundles() []resources.BundleID {
	var held []resources.BundleID
	for leg, stay := range n.legs {
		for _, h := range leg.Holdings {
			held = append(held, resources.BundleID{Group: id.Group(stay.group.ID), Index: h.Bundle})
		}
	}
	slices.SortFunc(held, compareBundles)
	return held
}

func (n *node) heldWorkers() []id.Worker {
	var held []id.Worker
	for _, l := range inOrder(n.leases) {
		if l.Worker != "" {
			held = append(held, l.Worker)
		}
	}
	return held
}

// NodeSwept takes in the answer to a [Sweep].
func (s *Scheduler) NodeSwept(nodeID id.Node) {
	if n := s.nodes[nodeID]; n != nil && n.sweeping {
		n.sweeping = false
		s.reopen(n)
		s.inspect(n)
	}
}
