package faultsim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file has the checks that must come to hold once faults have stopped.

// settled reports what keeps raylets, records and ledgers from agreeing, or work
// that waits though it fits.
func (w *world) settled() error {
	l := w.leader
	if l == nil || l.stepDue || len(l.undurable)+w.staleCalls > 0 || len(w.requests) > len(l.tasks) {
		return errors.New("the cluster never comes to rest")
	}
	snapshot := l.core.Freeze()()
	for _, state := range snapshot.Nodes {
		n := w.node(state.ID)
		if !n.alive || n.stockTasks > 0 {
			return fmt.Errorf("node %s is yet to change", n.Title())
		}
		if err := cmp.Or(n.books.Check(), w.sameBundles(n), w.sameLeases(n), sameLedger(n, state)); err != nil {
			return fmt.Errorf("node %s: %w", n.Title(), err)
		}
	}
	return cmp.Or(w.allAccountedFor(snapshot), w.nothingFits(snapshot))
}

func (w *world) sameBundles(n *node) error {
	for _, held := range n.books.Bundles() {
		if !held.Committed || w.storedPhase(held.ID, n) != placementgroup.Committed {
			return fmt.Errorf("bundle %d of group %s has leaked", held.ID.Index, id.Short(held.ID.Group))
		}
	}
	stored := 0
	for _, g := range w.journal.groups {
		for _, leg := range g.Legs {
			if leg.Node == n.ID {
				stored += len(leg.Holdings)
			}
		}
	}
	if held := len(n.books.Bundles()); held != stored {
		return fmt.Errorf("it holds %d of its %d bundles", held, stored)
	}
	return nil
}

func (w *world) sameLeases(n *node) error {
	j := w.journal
	for _, held := range n.books.Leases() {
		if l := j.leases[held.ID]; !held.Granted || l != nil && l.Node == n.ID {
			continue
		}
		if term := j.firstForgotten[leaseOn{held.ID, n.ID}]; term != 0 && term < w.terms {
			w.see("idle worker excused", id.Short(held.ID))
			n.discard(held.ID)
			n.settle()
		}
		return fmt.Errorf("the worker of lease %s has leaked", id.Short(held.ID))
	}
	for _, l := range j.leases {
		queued := l.Phase == scheduler.Requested && n.splitsDevices()
		if l.Node == n.ID && !queued && (l.Phase != scheduler.Granted || !n.serves(l)) {
			return fmt.Errorf("%s has no worker", describeLease(l))
		}
	}
	return nil
}

// splitsDevices reports whether work has parts of the node's GPUs. Views give only
// sums, so the scheduler may then be wrong about what is free on each.
func (n *node) splitsDevices() bool {
	var used []resources.Vector
	for _, held := range n.books.Bundles() {
		used = append(used, held.Resources)
	}
	for _, held := range n.books.Leases() {
		used = append(used, held.Request.Resources)
	}
	return slices.ContainsFunc(used, func(v resources.Vector) bool { return v.Accelerators()%resources.One != 0 })
}

func sameLedger(n *node, state *scheduler.NodeState) error {
	free := state.Free.Available()
	for _, held := range state.Held {
		n.world.see("room held")
		free = free.Plus(held.Grant.Amounts)
	}
	want := n.free()
	for _, lease := range n.books.Leases() {
		if !lease.Granted && n.splitsDevices() && want.Covers(free) {
			return nil // the ledger has booked what the raylet has queued
		}
	}
	if !free.Equal(want) || state.Closed {
		return fmt.Errorf("the ledger has %q free (closed: %t), and the raylet %q", free, state.Closed, want)
	}
	return nil
}

func (n *node) free() resources.Vector { return n.Total.Beyond(n.books.View().Used) }

// allAccountedFor requires all work to be running, waiting or over.
func (w *world) allAccountedFor(snapshot *scheduler.Snapshot) error {
	waits, leased := map[string]bool{}, map[string]bool{}
	for _, waiter := range snapshot.Waiting {
		waits[waiter.ID] = true
	}
	for _, l := range snapshot.Leases {
		leased[l.Work.ID] = true
	}
	for _, g := range snapshot.Groups {
		if needsNodes := g.State != placementgroup.Created && g.State != placementgroup.Removed; needsNodes != waits[g.ID] {
			return fmt.Errorf("%s is %s (queued: %t)", g.Work, g.State, waits[g.ID])
		}
	}
	for _, a := range snapshot.Actors {
		if (a.State != scheduler.ActorDead) != (waits[a.ID] || leased[a.ID]) {
			return fmt.Errorf("%s (queued: %t, leased: %t)", describeActor(a), waits[a.ID], leased[a.ID])
		}
	}
	for _, task := range slices.Sorted(maps.Keys(w.leader.tasks)) {
		if !waits[string(task)] && !leased[string(task)] {
			return fmt.Errorf("task %s is never answered", id.Short(task))
		}
	}
	return nil
}

// empty reports what is left after all work has ended.
func (w *world) empty() error {
	if err := w.settled(); err != nil {
		return err
	}
	s := w.leader.core.Freeze()()
	for _, n := range w.nodes {
		if n.alive && !n.books.Idle() {
			return fmt.Errorf("node %s is not idle", n.Title())
		}
	}
	for _, job := range s.Jobs {
		if !job.Released {
			return fmt.Errorf("job %s is never released", job.ID)
		}
	}
	if len(s.Waiting)+len(s.Leases) > 0 || max(len(s.Jobs), len(s.Groups), len(s.Actors)) > w.config.History {
		return fmt.Errorf("%d waiters, %d leases, %d jobs, %d groups and %d actors are left",
			len(s.Waiting), len(s.Leases), len(s.Jobs), len(s.Groups), len(s.Actors))
	}
	if _, due := w.leader.core.NextStep(); due {
		return errors.New("an idle scheduler keeps a timer")
	}
	return nil
}
