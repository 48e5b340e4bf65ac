package records

import (
	"cmp"
	"errors"
	"time"

	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// Actor checks and reads an actor's creation task.
func Actor(task *raypb.TaskSpec) (a scheduler.Actor, err error) {
	creation := task.GetActorCreationTaskSpec()
	if creation == nil || task.Type != raypb.TaskType_ACTOR_CREATION_TASK {
		return a, errors.New("the task does not create an actor")
	}
	actorID, err := id.Parse[id.Actor](creation.ActorId)
	if err != nil {
		return a, err
	}
	a.MaxRestarts = creation.MaxActorRestarts
	a.Work = &scheduler.Work{
		Kind: scheduler.ActorKind, ID: string(actorID), Name: creation.Name, Function: wire.ClassName(task.FunctionDescriptor),
		Namespace: creation.RayNamespace, Detached: creation.IsDetached,
	}
	if err := cmp.Or(checkName(a.Name), checkName(a.Namespace), checkName(a.Function)); err != nil {
		return a, err
	}
	if a.Job, err = id.Parse[id.Job](task.JobId); err != nil {
		return a, err
	}
	if a.Owner, err = Process(task.CallerAddress); err != nil {
		return a, err
	}
	if request, err := wire.ParseRequest(task); err != nil {
		a.Invalid = err.Error()
	} else {
		a.Request = request
	}
	return a, nil
}

// NewActorTableData returns the part of an actor's table entry that its creation
// task decides.
func NewActorTableData(task *raypb.TaskSpec, a *scheduler.Actor) *raypb.ActorTableData {
	data := &raypb.ActorTableData{
		OwnerAddress: task.CallerAddress, FunctionDescriptor: task.FunctionDescriptor, CallSite: task.CallSite,
		SerializedRuntimeEnv: task.RuntimeEnvInfo.GetSerializedRuntimeEnv(), RequiredResources: task.RequiredResources,
		LabelSelector: wire.Expressions(a.Request.Where.Full()),
	}
	if a.Request.Group != "" {
		data.PlacementGroupId = []byte(a.Request.Group)
	}
	return data
}

// ActorRow returns the row for an actor, given its table entry so far.
func ActorRow(a *scheduler.Actor, last *raypb.ActorTableData) *logpb.Actor {
	data := &raypb.ActorTableData{
		OwnerAddress: last.OwnerAddress, FunctionDescriptor: last.FunctionDescriptor, CallSite: last.CallSite,
		SerializedRuntimeEnv: last.SerializedRuntimeEnv, RequiredResources: last.RequiredResources,
		LabelSelector: last.LabelSelector, PlacementGroupId: last.PlacementGroupId, ReprName: last.ReprName,

		ActorId: []byte(a.ID), JobId: []byte(a.Job), Name: a.Name, RayNamespace: a.Namespace, ClassName: a.Function,
		IsDetached: a.Detached, MaxRestarts: a.MaxRestarts, State: raypb.ActorTableData_ActorState(a.State),
		NumRestarts: int64(a.Restarts), Preempted: a.Preempted, Timestamp: float64(time.Now().UnixMilli()),
		NumRestartsDueToNodePreemption: a.PreemptionRestarts, NumRestartsDueToLineageReconstruction: a.LineageRestarts,
		StartTime: uint64(time.Duration(nanos(a.Started)).Milliseconds()), EndTime: uint64(time.Duration(nanos(a.Ended)).Milliseconds()),
		Address: &raypb.Address{NodeId: id.OrNil(id.Node("")), WorkerId: id.OrNil(id.Worker(""))},
	}
	switch {
	case a.Lease != nil:
		grant := Grant(a.Lease)
		data.Address, data.Pid, data.ResourceMapping = grant.WorkerAddress, grant.WorkerPid, grant.ResourceMapping
		data.NodeId = []byte(a.Lease.Node)
	case last.State == raypb.ActorTableData_DEAD && a.State == scheduler.ActorDead:
		data.Address, data.Pid, data.ResourceMapping, data.NodeId = last.Address, last.Pid, last.ResourceMapping, last.NodeId
	}
	if a.State == scheduler.ActorDead {
		data.DeathCause = DeathCause(a.Death, data)
	}
	return &logpb.Actor{Data: data, Seq: a.Seq, Arrived: nanos(a.Arrived), Released: a.Released}
}

// DeathCause returns the cause from which Ray's clients build their exception.
func DeathCause(death scheduler.Death, actor *raypb.ActorTableData) *raypb.ActorDeathCause {
	if cause, given := death.Detail.(*raypb.ActorDeathCause); given {
		return cause
	}
	switch death.Reason {
	case scheduler.Unschedulable:
		return &raypb.ActorDeathCause{Context: &raypb.ActorDeathCause_ActorUnschedulableContext{
			ActorUnschedulableContext: &raypb.ActorUnschedulableContext{ErrorMessage: death.Message},
		}}
	case scheduler.EnvironmentFailed:
		return &raypb.ActorDeathCause{Context: &raypb.ActorDeathCause_RuntimeEnvFailedContext{
			RuntimeEnvFailedContext: &raypb.RuntimeEnvFailedContext{ErrorMessage: death.Message},
		}}
	}
	nodeDeath, _ := death.Detail.(*raypb.NodeDeathInfo)
	return &raypb.ActorDeathCause{Context: &raypb.ActorDeathCause_ActorDiedErrorContext{
		ActorDiedErrorContext: &raypb.ActorDiedErrorContext{
			Reason: raypb.ActorDiedErrorContext_Reason(death.Reason), ErrorMessage: death.Message, NodeDeathInfo: nodeDeath,
			ActorId: actor.ActorId, Name: actor.Name, RayNamespace: actor.RayNamespace, ClassName: actor.ClassName,
			OwnerId: actor.OwnerAddress.GetWorkerId(), OwnerIpAddress: actor.OwnerAddress.GetIpAddress(),
			NodeIpAddress: actor.Address.GetIpAddress(), Pid: actor.Pid, NeverStarted: actor.StartTime == 0,
		},
	}}
}

// WorkerDeath returns what a worker's end means for an actor that it hosted.
func WorkerDeath(worker *raypb.WorkerTableData) (death scheduler.Death, mayRestart bool) {
	exit := worker.GetExitType()
	death = scheduler.Death{
		Reason:  scheduler.WorkerDied,
		Message: "The actor ended because its worker process has died. Worker exit type: " + exit.String() + ". " + worker.GetExitDetail(),
	}
	switch {
	case worker.CreationTaskException != nil:
		death.Detail = &raypb.ActorDeathCause{Context: &raypb.ActorDeathCause_CreationTaskFailureContext{
			CreationTaskFailureContext: worker.CreationTaskException,
		}}
	case exit == raypb.WorkerExitType_NODE_OUT_OF_MEMORY:
		death.Detail = &raypb.ActorDeathCause{Context: &raypb.ActorDeathCause_OomContext{
			OomContext: &raypb.OomContext{ErrorMessage: worker.GetExitDetail(), FailImmediately: true},
		}}
	}
	return death, exit != raypb.WorkerExitType_USER_ERROR && exit != raypb.WorkerExitType_INTENDED_USER_EXIT
}

// loadActor takes a nil spec for an actor that will never start again.
func loadActor(row *logpb.Actor, spec *logpb.ActorSpec) (*scheduler.Actor, error) {
	data := row.Data
	a := scheduler.Actor{Work: &scheduler.Work{Kind: scheduler.ActorKind, ID: string(data.ActorId)}}
	if !row.Released {
		var err error
		if a, err = Actor(spec.GetTask()); err != nil {
			return nil, err
		}
	}
	// The spec is the one sent at creation, which need not agree with what was registered.
	a.Job, a.Name, a.Function, a.Detached = id.Job(data.JobId), data.Name, data.ClassName, data.IsDetached
	a.Namespace, a.Seq, a.Arrived = data.RayNamespace, row.Seq, fromNanos(row.Arrived)
	a.State, a.Preempted, a.Released = scheduler.ActorState(data.State), data.Preempted, row.Released
	a.Restarts, a.PreemptionRestarts = uint64(data.NumRestarts), data.NumRestartsDueToNodePreemption
	a.LineageRestarts = data.NumRestartsDueToLineageReconstruction
	a.Started, a.Ended = fromNanos(int64(data.StartTime)*1e6), fromNanos(int64(data.EndTime)*1e6)
	if cause := data.DeathCause; cause != nil {
		died := cause.GetActorDiedErrorContext()
		a.Death = scheduler.Death{
			Reason: cmp.Or(scheduler.DeathReason(died.GetReason()), scheduler.WorkerDied), Message: died.GetErrorMessage(), Detail: cause,
		}
		if unschedulable := cause.GetActorUnschedulableContext(); unschedulable != nil {
			a.Death.Reason, a.Death.Message = scheduler.Unschedulable, unschedulable.ErrorMessage
		}
		if failed := cause.GetRuntimeEnvFailedContext(); failed != nil {
			a.Death.Reason, a.Death.Message = scheduler.EnvironmentFailed, failed.ErrorMessage
		}
	}
	return &a, nil
}
