package placementgroup

import (
	"iter"
	"slices"

	"github.com/raysched/raysched/resources/id"
)

// State is a group's state as Ray's users see it, under Ray's numbers.
type State uint8

// The states.
const (
	Pending State = iota
	Decided       // Ray's PREPARED
	Created
	Removed
	Rescheduling
)

func (s State) String() string {
	return [...]string{"PENDING", "PREPARED", "CREATED", "REMOVED", "RESCHEDULING"}[s]
}

// Record is all that a new leader needs to carry on.
type Record struct {
	State State
	Legs  []LegRecord
}

// Nodes returns the node of each of a group's bundles, or "" for one whose
// place is not decided.
func (r Record) Nodes(bundles int) []id.Node {
	nodes := make([]id.Node, bundles)
	for _, leg := range r.Legs {
		if leg.Phase == Committing || leg.Phase == Committed {
			for _, h := range leg.Holdings {
				nodes[h.Bundle] = leg.Node
			}
		}
	}
	return nodes
}

// Reservation is where one group's bundles are.
type Reservation struct {
	legs     []*Leg
	byBundle []*Leg // nil where a bundle has no leg, or only one being cancelled
	missing  int
	inPhase  [gone + 1]int
	decided  bool // some attempt has been committed
	removed  bool
}

// New returns the reservation of a group that is nowhere yet.
func New(bundles int) *Reservation {
	return &Reservation{byBundle: make([]*Leg, bundles), missing: bundles}
}

// Restore picks up from a record, and repeats every call that may be owed.
func Restore(bundles int, record Record) (*Reservation, Actions) {
	r := New(bundles)
	r.decided, r.removed = record.State != Pending, record.State == Removed
	var a Actions
	for _, stored := range record.Legs {
		r.add(&Leg{LegRecord: stored})
	}
	r.markBeside()
	for _, leg := range r.legs {
		switch leg.Phase {
		case Preparing:
			leg.inherited = r.isSole(leg)
		case Prepared, Committing, Committed:
			a.Held = append(a.Held, leg)
		}
		r.call(leg, &a)
	}
	r.advance(&a)
	return r, a
}

// State derives the group's state.
func (r *Reservation) State() State {
	switch {
	case r.removed:
		return Removed
	case !r.decided:
		return Pending
	case r.missing > 0 || r.attempting():
		return Rescheduling
	case r.inPhase[Committing] > 0:
		return Decided
	}
	return Created
}

// Record returns the state to store. It shares nothing that will change.
func (r *Reservation) Record() Record {
	record := Record{State: r.State(), Legs: make([]LegRecord, 0, len(r.legs)-r.inPhase[gone])}
	for leg := range r.Legs() {
		record.Legs = append(record.Legs, leg.LegRecord)
	}
	return record
}

// Legs yields every leg that takes room, including those being cancelled.
func (r *Reservation) Legs() iter.Seq[*Leg] {
	return func(yield func(*Leg) bool) {
		for _, leg := range r.legs {
			if leg.Phase != gone && !yield(leg) {
				return
			}
		}
	}
}

// LegOf returns the leg that holds, or is about to hold, a bundle; or nil.
func (r *Reservation) LegOf(bundle int) *Leg { return r.byBundle[bundle] }

// NeedsNodes reports whether [Reservation.Begin] is due.
func (r *Reservation) NeedsNodes() bool { return !r.removed && r.missing > 0 && !r.attempting() }

// Empty reports whether no raylet can hold anything of the group.
func (r *Reservation) Empty() bool { return len(r.legs) == r.inPhase[gone] }

// Unsettled reports whether a call about the leg is unresolved, in which case
// no new attempt may use its node: the calls could arrive in either order.
func (l *Leg) Unsettled() bool { return l.calling != 0 }

// isSole reports whether a leg is the whole group, so that its node's word decides.
func (r *Reservation) isSole(leg *Leg) bool { return len(leg.Holdings) == len(r.byBundle) }

func (r *Reservation) attempting() bool {
	return r.inPhase[Deferred]+r.inPhase[Preparing]+r.inPhase[Prepared] > 0
}

func (r *Reservation) add(leg *Leg) {
	r.legs = append(r.legs, leg)
	r.inPhase[leg.Phase]++
	if leg.Phase != Cancelling {
		for _, h := range leg.Holdings {
			r.byBundle[h.Bundle] = leg
		}
		r.missing -= len(leg.Holdings)
	}
}

// markBeside finds the undecided legs that share a node with decided ones.
func (r *Reservation) markBeside() {
	if r.inPhase[Committing]+r.inPhase[Committed] == 0 {
		return
	}
	surviving := map[id.Node]bool{}
	for leg := range r.Legs() {
		if leg.Phase == Committing || leg.Phase == Committed {
			surviving[leg.Node] = true
		}
	}
	for leg := range r.Legs() {
		leg.beside = leg.Phase < Committing && surviving[leg.Node]
	}
}

func (r *Reservation) move(leg *Leg, to Phase) {
	if leg.Phase < Cancelling && to >= Cancelling {
		for _, h := range leg.Holdings {
			r.byBundle[h.Bundle] = nil
		}
		r.missing += len(leg.Holdings)
	}
	r.inPhase[leg.Phase]--
	r.inPhase[to]++
	leg.Phase = to
}

// compact forgets the legs that are gone.
func (r *Reservation) compact() {
	r.legs = slices.DeleteFunc(r.legs, func(leg *Leg) bool { return leg.Phase == gone })
	r.inPhase[gone] = 0
}
