package placementgroup

import (
	"slices"

	"github.com/raysched/raysched/resources/id"
)

// Begin starts an attempt that gives every missing bundle a node. The legs have
// distinct nodes, none of them unsettled, and their phase is ignored.
//
// Cancelling any bundle kills all of the group's workers on that node, so a
// repair prepares last where bundles survive, and never rolls back there.
func (r *Reservation) Begin(planned []LegRecord) ([]*Leg, Actions) {
	r.compact()
	first := len(r.legs)
	for _, record := range planned {
		record.Phase = Deferred
		r.add(&Leg{LegRecord: record})
	}
	r.markBeside()
	a := Actions{Log: true}
	for _, leg := range r.legs[first:] {
		if !leg.beside {
			r.move(leg, Preparing)
			r.call(leg, &a)
		}
	}
	r.advance(&a)
	return r.legs[first:], a
}

// Answered takes in the outcome of a call. A late or repeated one is ignored.
func (r *Reservation) Answered(call Call, answer Answer) Actions {
	var a Actions
	leg := call.Leg
	if leg.calling != call.Phase {
		return a
	}
	leg.calling = 0
	switch {
	case answer == Refused || call.Phase == Cancelling:
		failed := leg.Phase == Preparing
		r.free(leg, &a)
		if failed {
			r.rollBack(&a)
		}
		// Cancels are safe to repeat, so the many of a removal are logged once.
		a.Log = !r.removed || r.Empty()
	case leg.Phase != call.Phase || answer == Unknown && leg.mayHaveWorkers():
		r.call(leg, &a)
	case answer == Unknown:
		r.rollBack(&a)
	case leg.Phase == Preparing:
		r.move(leg, Prepared)
		a.Held = append(a.Held, leg)
	default:
		r.move(leg, Committed)
		a.Log = r.inPhase[Committing] == 0
	}
	r.advance(&a)
	return a
}

// advance moves an attempt on once no prepare is outstanding.
func (r *Reservation) advance(a *Actions) {
	if r.inPhase[Preparing] > 0 || !r.attempting() {
		return
	}
	from, to := Deferred, Preparing
	if r.inPhase[Deferred] == 0 {
		from, to, r.decided = Prepared, Committing, true
	}
	for leg := range r.Legs() {
		if leg.Phase == from {
			r.move(leg, to)
			r.call(leg, a)
		}
	}
	a.Log = true
}

// rollBack abandons the current attempt, but for legs beside survivors that
// have been sent: those go on to commit, and leave less to repair.
func (r *Reservation) rollBack(a *Actions) {
	for leg := range r.Legs() {
		if leg.Phase == Deferred || leg.Phase < Committing && !leg.mayHaveWorkers() {
			r.cancel(leg, a)
		}
	}
	a.Log = true
}

// NodeLost frees the legs on a node that has died.
func (r *Reservation) NodeLost(node id.Node) Actions {
	a := Actions{Log: true}
	failed := false
	for leg := range r.Legs() {
		if leg.Node == node {
			failed, r.decided = failed || leg.Phase < Committing, r.decided || leg.MayBeInUse()
			r.free(leg, &a)
		}
	}
	if failed {
		r.rollBack(&a)
	}
	r.advance(&a)
	return a
}

// Vanished drops a committed bundle that its raylet turns out not to have, and
// returns the room that it took.
func (r *Reservation) Vanished(bundle int) (Holding, Actions) {
	a := Actions{Log: true}
	leg := r.byBundle[bundle]
	at := slices.IndexFunc(leg.Holdings, func(h Holding) bool { return h.Bundle == bundle })
	lost := leg.Holdings[at]
	leg.Holdings = slices.Concat(leg.Holdings[:at], leg.Holdings[at+1:])
	r.byBundle[bundle] = nil
	r.missing++
	if len(leg.Holdings) == 0 {
		r.free(leg, &a)
	}
	return lost, a
}

// Yield gives up every bundle. The group then needs nodes again.
func (r *Reservation) Yield() Actions {
	a := Actions{Log: true}
	for leg := range r.Legs() {
		if leg.Phase != Cancelling {
			r.cancel(leg, &a)
		}
	}
	return a
}

// Remove gives up every bundle for good.
func (r *Reservation) Remove() Actions {
	r.removed = true
	return r.Yield()
}

func (r *Reservation) cancel(leg *Leg, a *Actions) {
	if leg.Phase == Deferred {
		r.free(leg, a)
		return
	}
	a.Leaving = append(a.Leaving, leg)
	r.move(leg, Cancelling)
	r.call(leg, a)
}

func (r *Reservation) free(leg *Leg, a *Actions) {
	if leg.Phase != Cancelling {
		a.Leaving = append(a.Leaving, leg)
	}
	r.move(leg, gone)
	leg.calling = 0
	a.Freed = append(a.Freed, leg)
}

// call sends what the leg's phase asks for, unless an earlier call is still out;
// the answer to that one leads back here.
func (r *Reservation) call(leg *Leg, a *Actions) {
	if leg.calling == 0 && (leg.Phase == Preparing || leg.Phase == Committing || leg.Phase == Cancelling) {
		leg.calling = leg.Phase
		a.Calls = append(a.Calls, Call{
			Leg: leg, LegRecord: leg.LegRecord,
			Unlogged: leg.Phase == Committing && r.isSole(leg), Alone: leg.Phase == Preparing && leg.inherited,
		})
	}
}
