package scheduler

import (
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Effect is something that the scheduler's owner must do: one of the types in
// this file.
type Effect interface{ effect() }

// Records to store, or to delete.
type (
	// SaveJob stores a job.
	SaveJob struct{ *Job }
	// SaveGroup stores a group.
	SaveGroup struct{ *Group }
	// SaveActor stores an actor.
	SaveActor struct{ *Actor }
	// SaveLease stores a lease.
	SaveLease struct{ *Lease }

	// ForgetJob deletes a job's record.
	ForgetJob struct{ ID id.Job }
	// ForgetGroup deletes a group's record.
	ForgetGroup struct{ ID id.Group }
	// ForgetActor deletes an actor's record.
	ForgetActor struct{ ID id.Actor }
	// ForgetLease deletes a lease's record.
	ForgetLease struct{ *Lease }
)

// BundleCall asks a raylet to prepare, commit or cancel bundles. Report the
// outcome to [Scheduler.BundlesAnswered]; repeat a commit or a cancel until it is
// answered or the node is lost.
type BundleCall struct {
	Group id.Group
	placementgroup.Call
}

// RequestLease asks a raylet for a worker. Report the outcome to
// [Scheduler.LeaseGranted], [Scheduler.LeaseRefused] or [Scheduler.LeaseFailed].
type RequestLease struct{ *Lease }

// StartActor runs an actor's constructor on the worker that was granted for it.
// Report its end to [Scheduler.ActorStarted].
type StartActor struct{ *Lease }

// ReleaseLease ends a lease: it withdraws the request if no worker is known,
// and otherwise returns a task's worker or kills an actor's. Keep at it until the
// raylet holds nothing of the lease, then call [Scheduler.LeaseReleased].
type ReleaseLease struct {
	*Lease
	// Death is why the lease's actor is ending, if it is.
	Death Death
}

// RecallLease withdraws once more a request that was given up, in case it has
// reached its raylet since. There is nothing to report.
type RecallLease struct{ *Lease }

// TaskGranted gives a task's owner its worker.
type TaskGranted struct{ *Lease }

// TaskEnded says that a task holds nothing and waits for nothing any more.
type TaskEnded struct {
	ID id.Lease
	// Failure has a reason if the task failed before it could run.
	Failure Death
}

// Inspect asks a raylet for a view that is newer than this effect. Report it to
// [Scheduler.NodeInspected].
type Inspect struct {
	Node  id.Node
	Token uint64
}

// Sweep has a raylet destroy every bundle and actor but those listed. Repeat it
// until it is answered or the node is lost, then call [Scheduler.NodeSwept].
type Sweep struct {
	Node    id.Node
	Bundles []resources.BundleID
	Workers []id.Worker
}

// Notice is news for the drivers of some jobs, and for the log.
type Notice struct {
	Jobs []id.Job
	Text string
}

func (SaveJob) effect()      {}
func (SaveGroup) effect()    {}
func (SaveActor) effect()    {}
func (SaveLease) effect()    {}
func (ForgetJob) effect()    {}
func (ForgetGroup) effect()  {}
func (ForgetActor) effect()  {}
func (ForgetLease) effect()  {}
func (BundleCall) effect()   {}
func (RequestLease) effect() {}
func (StartActor) effect()   {}
func (ReleaseLease) effect() {}
func (RecallLease) effect()  {}
func (TaskGranted) effect()  {}
func (TaskEnded) effect()    {}
func (Inspect) effect()      {}
func (Sweep) effect()        {}
func (Notice) effect()       {}
