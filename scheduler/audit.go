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
	// sweepDelay is how long unexplained use must last before the first sweep after
	// a doubt. It doubles for each further one, as the call may arrive between two.
	sweepDelay     = 3 * time.Second
	sweepsPerDoubt = 5
)

type audit struct {
	scheduled, inspecting bool
	// views counts those that the raylet has sent of its own accord. unsure says
	// that one of them may be newer than the inspection that replaced it.
	views  uint64
	unsure bool

	// sweepsLeft is above zero while a call may have reached the raylet behind our
	// back. Use that we did not place is otherwise taken for stock tasks.
	sweepsLeft int
	// unexplained is the least outside use since a time.
	unexplained resources.Vector
	since       time.Time
	// strays were in the view at the last audit, though not in the ledger.
	strays set[resources.BundleID]
	// unlisted are the actors' workers that were granted during a sweep. Its keep
	// list spares them only for as long as they have not been started.
	unlisted []*lease
}

// DoubtNode says that a call to a node failed in a way that leaves it free to
// arrive later.
func (s *Scheduler) DoubtNode(nodeID id.Node) {
	if n := s.nodes[nodeID]; n != nil {
		n.audit.sweepsLeft = sweepsPerDoubt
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
	settled, disagrees := n.settled(s.now), n.disagrees(s.now) || n.audit.unsure
	for leg, stay := range n.legs {
		settled = settled && s.now.Sub(stay.committed) > auditDelay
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
	if s.considerSweep(n) || requesting || !settled {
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
	token, views := s.nextSeq(), n.audit.views
	s.inspections[token] = func(view *resources.View) {
		fresh := view != nil && !n.lost
		if fresh {
			s.takeView(n, *view)
			n.audit.unsure = n.audit.views != views
		}
		then(fresh)
	}
	s.emit(Inspect{n.ID, token})
}

// NodeInspected takes in the answer to an [Inspect], or nil if none came. Every
// inspection must be reported, even if its node has been lost.
func (s *Scheduler) NodeInspected(call Inspect, view *resources.View) {
	if then := s.inspections[call.Token]; then != nil {
		delete(s.inspections, call.Token)
		then(view)
	}
}

// considerSweep sends keep lists to a node that shows use which should not be
// there. It reports whether it needs another look later.
func (s *Scheduler) considerSweep(n *node) bool {
	a, keep := &n.audit, n.heldBundles()
	strayed := a.noteStrays(n.bundles, keep)
	lasted := a.noteOutside(s.now, n.outside.Beyond(resources.Vector{{Name: resources.ObjectStoreMemory, Quantity: n.Total.Get(resources.ObjectStoreMemory)}}))
	suspect := a.sweepsLeft > 0 && len(a.unexplained) > 0
	if !n.sweeping && (strayed || suspect && lasted >= sweepDelay<<(sweepsPerDoubt-a.sweepsLeft)) {
		a.sweepsLeft, a.unexplained, a.strays = max(a.sweepsLeft-1, 0), nil, nil
		n.sweeping = true
		s.reopen(n)
		s.emit(Sweep{n.ID, keep, n.heldWorkers()})
	}
	return suspect || len(a.strays) > 0
}

// noteStrays reports whether a bundle that is not ours was seen last time too.
func (a *audit) noteStrays(seen map[resources.BundleID]resources.BundleUsage, ours []resources.BundleID) (again bool) {
	strays := set[resources.BundleID]{}
	for bundle := range seen {
		if _, found := slices.BinarySearchFunc(ours, bundle, compareBundles); !found {
			_, before := a.strays[bundle]
			strays.add(bundle)
			again = again || before
		}
	}
	a.strays = strays
	return again
}

// noteOutside returns for how long some of the outside use has lasted. A leaked
// bundle stays, however stock tasks come and go beside it.
func (a *audit) noteOutside(now time.Time, outside resources.Vector) time.Duration {
	if a.unexplained = a.unexplained.Min(outside); len(a.unexplained) == 0 {
		a.unexplained, a.since = outside, now
	}
	return now.Sub(a.since)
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
	n := s.nodes[nodeID]
	if n == nil || !n.sweeping {
		return
	}
	for _, l := range n.audit.unlisted {
		if l.Phase == Granted {
			s.emit(StartActor{l.record()})
		}
	}
	n.sweeping, n.audit.unlisted = false, nil
	s.reopen(n)
	s.inspect(n)
}
