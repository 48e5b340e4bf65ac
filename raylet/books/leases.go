package books

import (
	"cmp"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Lease is a request for a worker. Each granted lease has a worker of its own,
// so its id stands for that worker too.
type Lease struct {
	ID      id.Lease
	Request resources.Request
	Job     id.Job
	// Actor is set if the worker is for an actor.
	Actor id.Actor
	// Owner and OwnerNode locate the caller, which Detached work outlives.
	Owner     id.Worker
	OwnerNode id.Node
	Detached  bool
}

// HeldLease is a lease that the node has granted or queued.
type HeldLease struct {
	Lease
	Granted bool
	// Constructed says that the worker has become its actor.
	Constructed bool
}

// Fate is what became of a lease.
type Fate uint8

// The fates. All but the first two end the lease.
const (
	Granted       Fate = iota
	Repeated           // it was granted earlier: same worker, no resource mapping
	Unschedulable      // it is tied to a node that cannot take it
	Cancelled          // by its id
	GroupRemoved       // its bundle was cancelled or left off a keep list
	Unlisted           // its worker was left off a keep list
	Orphaned           // its job or owner has ended
)

// Outcome tells the caller to answer a lease or, if Killed, that the worker of
// a granted one is dead.
type Outcome struct {
	Lease  id.Lease
	Fate   Fate
	Killed bool
}

type lease struct {
	HeldLease
	arrival uint64
	// admitted says that the node has accepted it, and only free devices are awaited.
	admitted bool
	parts    []part
}

// Outcomes returns what has been decided since the last call, in order.
func (b *Books) Outcomes() []Outcome {
	outcomes := b.outcomes
	b.outcomes = nil
	return outcomes
}

// Request grants a lease, queues it or finds it [Unschedulable], as a raylet
// does that knows of no other node with room. A repeat of a queued lease shares
// the outcome of the first.
func (b *Books) Request(request Lease) {
	if known := b.leases[request.ID]; known != nil {
		if known.Granted {
			b.outcomes = append(b.outcomes, Outcome{Lease: request.ID, Fate: Repeated})
		}
		return
	}
	if b.turnsAway(request.Request) {
		b.refusals.Leases++
		b.outcomes = append(b.outcomes, Outcome{Lease: request.ID, Fate: Unschedulable})
		return
	}
	b.arrivals++
	l := &lease{HeldLease: HeldLease{Lease: request}, arrival: b.arrivals}
	b.leases[l.ID] = l
	if !b.grant(l) {
		b.queue = append(b.queue, l)
	}
}

// turnsAway judges by sums. Work that passes, but finds no single device with
// room, waits although it asked to fail when the node is busy.
func (b *Books) turnsAway(r resources.Request) bool {
	if r.Affinity.Node == "" || r.Affinity.Soft {
		return false
	}
	return !b.Feasible(r) || r.Affinity.FailWhenBusy && !b.Available(r)
}

func (b *Books) grant(l *lease) bool {
	if l.admitted = l.admitted || b.Feasible(l.Request); !l.admitted {
		return false
	}
	if l.parts, l.Granted = b.take(l.Request); l.Granted {
		b.changes++
		b.outcomes = append(b.outcomes, Outcome{Lease: l.ID, Fate: Granted})
	}
	return l.Granted
}

// dispatch grants the queued leases that fit, oldest first.
func (b *Books) dispatch() { b.queue = slices.DeleteFunc(b.queue, b.grant) }

// CancelLease withdraws a queued lease. It reports false for one that is
// granted or unknown.
func (b *Books) CancelLease(key id.Lease) bool {
	l := b.leases[key]
	if l == nil || l.Granted {
		return false
	}
	b.remove(l)
	b.outcomes = append(b.outcomes, Outcome{Lease: key, Fate: Cancelled})
	return true
}

// Return frees a granted lease whose worker was handed back or has exited. It
// reports false for any other.
func (b *Books) Return(key id.Lease) bool {
	l := b.leases[key]
	if l == nil || !l.Granted {
		return false
	}
	b.remove(l)
	b.dispatch()
	return true
}

// Construct notes that a granted lease's worker has run its actor's constructor.
func (b *Books) Construct(key id.Lease) {
	if l := b.leases[key]; l != nil && l.Granted && l.Actor != "" {
		l.Constructed = true
	}
}

// Constructed reports whether a lease's worker has become its actor.
func (b *Books) Constructed(key id.Lease) bool {
	l := b.leases[key]
	return l != nil && l.Constructed
}

// KeepActors kills the actors whose leases are not listed. A worker that has yet
// to run its constructor is no actor to a raylet, and is spared.
func (b *Books) KeepActors(keep ...id.Lease) {
	kept := make(map[id.Lease]bool, len(keep))
	for _, key := range keep {
		kept[key] = true
	}
	b.end(Unlisted, func(l *lease) bool { return l.Constructed && !kept[l.ID] })
	b.dispatch()
}

// EndJob ends a finished job's work, unless it is detached.
func (b *Books) EndJob(job id.Job) { b.orphan(func(l *lease) bool { return l.Job == job }) }

// EndOwner ends a dead worker's work, unless it is detached.
func (b *Books) EndOwner(owner id.Worker) { b.orphan(func(l *lease) bool { return l.Owner == owner }) }

// EndOwnersOn is [Books.EndOwner] for every worker of a dead node.
func (b *Books) EndOwnersOn(node id.Node) {
	b.orphan(func(l *lease) bool { return l.OwnerNode == node })
}

func (b *Books) orphan(owned func(*lease) bool) {
	b.end(Orphaned, func(l *lease) bool { return !l.Detached && owned(l) })
	b.dispatch()
}

// Leases lists the granted and the queued, oldest first.
func (b *Books) Leases() []HeldLease {
	var list []HeldLease
	for _, l := range b.selectLeases(func(*lease) bool { return true }) {
		list = append(list, l.HeldLease)
	}
	return list
}

func (b *Books) end(fate Fate, doomed func(*lease) bool) {
	for _, l := range b.selectLeases(doomed) {
		b.remove(l)
		b.outcomes = append(b.outcomes, Outcome{Lease: l.ID, Fate: fate, Killed: l.Granted})
	}
}

func (b *Books) remove(l *lease) {
	delete(b.leases, l.ID)
	if !l.Granted {
		b.queue = slices.DeleteFunc(b.queue, func(queued *lease) bool { return queued == l })
		return
	}
	giveBack(l.parts)
	b.changes++
}

func (b *Books) selectLeases(wanted func(*lease) bool) []*lease {
	var selected []*lease
	for _, l := range b.leases {
		if wanted(l) {
			selected = append(selected, l)
		}
	}
	slices.SortFunc(selected, func(a, b *lease) int { return cmp.Compare(a.arrival, b.arrival) })
	return selected
}
