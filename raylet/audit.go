package raylet

import (
	"errors"
	"fmt"

	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Inventory is what one node holds at one moment.
type Inventory struct {
	View     resources.View
	Bundles  []books.HeldBundle
	Workers  []LeasedWorker
	Queued   []books.Lease
	Refusals books.Refusals
}

// LeasedWorker is a worker and the lease that it serves.
type LeasedWorker struct {
	Worker id.Worker
	books.Lease
	// Constructed says that a pretend worker has run its actor's constructor.
	Constructed bool
}

// Inventory returns what the node holds. A dead node holds nothing.
func (n *Node) Inventory() Inventory {
	n.mu.Lock()
	defer n.mu.Unlock()
	inventory := Inventory{Refusals: n.books.Refusals()}
	if !n.Alive() {
		return inventory
	}
	inventory.View, inventory.Bundles = n.books.View(), n.books.Bundles()
	for _, held := range n.books.Leases() {
		if l := n.leases[held.ID]; l.worker != nil {
			inventory.Workers = append(inventory.Workers, LeasedWorker{l.workerID(), l.Lease, held.Constructed})
		} else {
			inventory.Queued = append(inventory.Queued, l.Lease)
		}
	}
	return inventory
}

// Refusals adds up how often the fleet's nodes have had no room.
func (f *Fleet) Refusals() books.Refusals {
	var sum books.Refusals
	for _, n := range f.all() {
		n.mu.Lock()
		refusals := n.books.Refusals()
		n.mu.Unlock()
		sum.Prepares += refusals.Prepares
		sum.Leases += refusals.Leases
	}
	return sum
}

// Check reports what must never be: a node or bundle that is over-committed, a
// bundle committed on two nodes, an actor alive twice. It visits the nodes in
// turn, so work that moves meanwhile may be seen twice: call it at rest.
func (f *Fleet) Check() error {
	var found findings
	bundles, actors := map[resources.BundleID]*Node{}, map[id.Actor]*Node{}
	for _, n := range f.Nodes() {
		if err := n.checkBooks(); err != nil {
			found.add("node %q: %w", n.name, err)
		}
		inventory := n.Inventory()
		for _, b := range inventory.Bundles {
			if !b.Committed {
				continue
			}
			if other := bundles[b.ID]; other != nil {
				found.add("bundle %d of group %s is committed on both %q and %q", b.ID.Index, b.ID.Group, other.name, n.name)
			}
			bundles[b.ID] = n
		}
		for _, w := range inventory.Workers {
			if !w.Constructed {
				continue
			}
			if other := actors[w.Actor]; other != nil {
				found.add("actor %s is alive on both %q and %q", w.Actor, other.name, n.name)
			}
			actors[w.Actor] = n
		}
	}
	return found.err()
}

func (n *Node) checkBooks() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.books.Check()
}

// Live is the work that may rightly hold something. The zero value is none.
type Live struct {
	Groups map[id.Group]bool
	Actors map[id.Actor]bool
	Tasks  map[id.Lease]bool
}

// Leaks reports bundles, workers and queued leases that belong to no live work,
// and bundles that are prepared but not committed. A GCS may clean up after it
// has answered, so ask again for a while before believing it.
func (f *Fleet) Leaks(live Live) error {
	var found findings
	for _, n := range f.Nodes() {
		inventory := n.Inventory()
		for _, b := range inventory.Bundles {
			if !b.Committed {
				found.add("node %q holds bundle %d of group %s uncommitted", n.name, b.ID.Index, b.ID.Group)
			} else if !live.Groups[b.ID.Group] {
				found.add("node %q still holds bundle %d of group %s", n.name, b.ID.Index, b.ID.Group)
			}
		}
		for _, w := range inventory.Workers {
			if !live.covers(w.Lease) {
				found.add("node %q still has a worker for %s", n.name, describe(w.Lease))
			}
		}
		for _, l := range inventory.Queued {
			if !live.covers(l) {
				found.add("node %q still queues %s", n.name, describe(l))
			}
		}
	}
	return found.err()
}

func (live Live) covers(l books.Lease) bool { return live.Actors[l.Actor] || live.Tasks[l.ID] }

func describe(l books.Lease) string {
	if l.Actor != "" {
		return "actor " + l.Actor.String()
	}
	return "lease " + l.ID.String()
}

// findings keeps the first few problems, and counts the rest.
type findings struct {
	first []error
	more  int
}

func (f *findings) add(format string, args ...any) {
	const shown = 5
	if len(f.first) < shown {
		f.first = append(f.first, fmt.Errorf(format, args...))
	} else {
		f.more++
	}
}

func (f *findings) err() error {
	if f.more > 0 {
		return fmt.Errorf("%w\nand %d more", errors.Join(f.first...), f.more)
	}
	return errors.Join(f.first...)
}
