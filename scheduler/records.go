package scheduler

import (
	"cmp"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// The types in this file leave the scheduler, in effects and snapshots. What has
// left is never changed again. The numbers of their constants are stored.

// Kind is a kind of work.
type Kind uint8

// The kinds of work.
const (
	TaskKind Kind = iota
	ActorKind
	GroupKind
)

func (k Kind) String() string { return [...]string{"task", "actor", "group"}[k] }

// Process is a driver or a worker.
type Process struct {
	Worker id.Worker
	Node   id.Node
}

// Work is what never changes about a task, an actor or a group.
type Work struct {
	Kind Kind
	// ID is the actor's or the group's id, or the id of the task's lease.
	ID string
	// Name is what an actor or a group is registered under, if anything.
	Name string
	// Function is the task's name or the actor's class.
	Function  string
	Job       id.Job
	Namespace string // if empty, the scheduler fills in the job's
	Detached  bool
	Owner     Process           // of a task or an actor
	Request   resources.Request // of a task or an actor

	// Seq and Arrived are set by the scheduler. Seq is unique, and rises.
	Seq     uint64
	Arrived time.Time
}

// Title returns what people call the work.
func (w *Work) Title() string {
	return resources.Printable(cmp.Or(w.Name, w.Function, id.Short(id.Group(w.ID))))
}

// String returns the kind and the title: "group train-run-7".
func (w *Work) String() string { return w.Kind.String() + " " + w.Title() }

// Node is what never changes about a node, short of a resize.
type Node struct {
	ID     id.Node
	Name   string // what people call it
	Type   string
	Total  resources.Vector
	Labels resources.Labels
}

// Title returns the node's name, or the start of its id.
func (n Node) Title() string { return resources.Printable(cmp.Or(n.Name, id.Short(n.ID))) }

// Job is one driver's session.
type Job struct {
	ID        id.Job
	Namespace string
	Driver    Process
	// EarlyExit asks that infeasible work fail without a grace period.
	EarlyExit bool
	Finished  bool
	// Released says that nothing is left that could run the job's code.
	Released bool
}

// Group is a placement group.
type Group struct {
	*Work
	Asked resources.GroupRequest
	// Creator is the actor that made the group, if one did. Unless detached, the
	// group is removed once both its job and its creator are gone.
	Creator              id.Actor
	JobGone, CreatorGone bool

	placementgroup.Record
	Attempts uint32
	// Ready is when the group was first whole; Damaged is when it lost a bundle
	// that has not been replaced since.
	Ready, Damaged time.Time
	// Used says that work other than Ray's ready() was seen in the group.
	Used bool
	// Failure says why the group was removed without its user asking.
	Failure string
}

// BundleNodes returns the node of each bundle, or "" for one whose place is not decided.
func (g *Group) BundleNodes() []id.Node { return g.Nodes(len(g.Asked.Bundles)) }

// ActorState is an actor's state, under Ray's numbers.
type ActorState uint8

// The states of an actor.
const (
	ActorRegistered ActorState = iota // Ray's DEPENDENCIES_UNREADY
	ActorPending
	ActorAlive
	ActorRestarting
	ActorDead
)

// Actor is an actor.
type Actor struct {
	*Work
	MaxRestarts int64 // -1 for no limit
	// Invalid, if set, is what is wrong with the actor's request. Ray registers
	// actors in the background, so only their death can carry that to the user.
	Invalid string

	State ActorState
	// Restarts counts all restarts, of which the other two count some.
	Restarts, PreemptionRestarts, LineageRestarts uint64
	// Preempted says that the actor's node is being taken away.
	Preempted bool
	// Lease is the actor's worker; in a dead actor's record, its last one.
	Lease          *Lease
	Started, Ended time.Time
	Death          Death
	// Released says that the actor is dead and cannot be revived.
	Released bool
}

// DeathReason is why an actor died.
type DeathReason uint8

// The reasons, of which the first six have Ray's numbers.
const (
	WorkerDied DeathReason = iota + 1
	OwnerDied
	NodeDied
	Killed
	OutOfScope
	RefDeleted
	Unschedulable
	EnvironmentFailed
)

// Death is the cause of an actor's death.
type Death struct {
	Reason  DeathReason
	Message string
	// Detail is whatever the scheduler's owner attached to the event.
	Detail any
}

// LeasePhase is how far a lease has come.
type LeasePhase uint8

// The phases of a lease.
const (
	Requested LeasePhase = iota
	Granted
	Releasing
)

// Lease is a worker on a node, with the room that it takes.
type Lease struct {
	ID id.Lease
	// Seq tells apart the attempts to place one task, which share an ID.
	Seq  uint64
	Work *Work
	Node id.Node
	// Bundle is the index, in the work's group, from which Grant was taken.
	Bundle int
	Grant  resources.Grant
	// Where is the one of the work's selectors that chose the node.
	Where resources.Where
	Since time.Time

	Phase  LeasePhase
	Worker id.Worker // once granted
	// Detail is whatever the scheduler's owner attached to the grant.
	Detail any
}
