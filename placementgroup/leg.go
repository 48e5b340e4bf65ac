package placementgroup

import (
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Phase is how far a leg has come. The numbers are stored.
type Phase uint8

// The phases. A leg moves only downward in this list.
const (
	Deferred   Phase = iota + 1 // to be prepared once all other legs are
	Preparing                   // the raylet is asked to set the room aside
	Prepared                    // it has; other legs are not yet prepared
	Committing                  // decided; the raylet is asked to open the bundles
	Committed                   // work can run in the bundles
	Cancelling                  // the raylet is asked to give the room back
	gone
)

// Holding is the room that one bundle takes on its node.
type Holding struct {
	Bundle int
	Grant  resources.Grant
}

// LegRecord is the stored form of a leg.
type LegRecord struct {
	Node id.Node
	// Holdings are in the order in which the raylet must prepare them, for that
	// decides which devices they get. The slice is never changed in place.
	Holdings []Holding
	Phase    Phase
}

// Leg is the bundles that one attempt put on one node. Only its reservation
// changes it.
type Leg struct {
	LegRecord
	// calling is the phase whose call is unanswered. A leg has one call out at a
	// time, so that a cancel cannot overtake the prepare that it undoes.
	calling Phase
	// beside marks a repair on a node that holds surviving bundles.
	beside bool
	// inherited marks a sole leg that an earlier leader may have committed.
	inherited bool
}

// MayBeInUse reports whether the group's user may have been told that the leg is there.
func (l *Leg) MayBeInUse() bool {
	return l.Phase != Cancelling && (l.Phase >= Committing || l.inherited)
}

// mayHaveWorkers reports whether rolling the leg back could kill some.
func (l *Leg) mayHaveWorkers() bool { return l.beside || l.inherited }

// Call is a request to a leg's raylet: to prepare, commit or cancel.
type Call struct {
	Leg *Leg
	// LegRecord is the leg at the time of the call; its Phase says what to ask.
	LegRecord
	// Unlogged marks the commit of a sole leg, which need not wait for the log.
	Unlogged bool
	// Alone marks a prepare of bundles that may be committed. It must not share a request
	// with others, for a raylet that refuses one drops those listed before it.
	Alone bool
}

// Answer is the outcome of a call.
type Answer uint8

// The answers. Only a prepare can be refused or given up on.
const (
	Done    Answer = iota
	Refused        // the raylet holds none of the leg
	Unknown        // no answer came, so it may hold all of it
)

// Actions are what the caller must do after an event.
type Actions struct {
	Log   bool
	Calls []Call
	// Held are legs that their raylet is now known to hold, and Leaving those
	// that it is about to give up or may never have held.
	Held, Leaving []*Leg
	// Freed are legs that no raylet holds any more.
	Freed []*Leg
}
