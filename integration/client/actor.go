package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// ActorOptions are an actor's identity and lifetime.
type ActorOptions struct {
	// Name, if set, is unique in the job's namespace.
	Name string
	// Class is what listings and explanations call it; the default is "Actor".
	Class    string
	Detached bool
	// MaxRestarts is -1 for no limit.
	MaxRestarts int
}

// Actor is a handle to an actor.
type Actor struct {
	job  *Job
	id   id.Actor
	spec *raypb.TaskSpec
}

// Placement is where a worker runs.
type Placement struct {
	Node   id.Node
	Worker id.Worker
}

func placementOf(address *raypb.Address) Placement {
	return Placement{id.Node(address.GetNodeId()), id.Worker(address.GetWorkerId())}
}

// StartActor is [Job.RegisterActor] and then [Actor.Create]. If only the second
// fails, the handle is returned with the error.
func (j *Job) StartActor(ctx context.Context, request resources.Request, options ActorOptions) (*Actor, error) {
	a, err := j.RegisterActor(ctx, request, options)
	if err == nil {
		_, err = a.Create(ctx)
	}
	return a, err
}

// RegisterActor makes an actor known. It is not placed until [Actor.Create].
func (j *Job) RegisterActor(ctx context.Context, request resources.Request, options ActorOptions) (*Actor, error) {
	a := &Actor{job: j, id: id.Actor(newID(id.ActorSize, j.id))}
	a.spec = j.actorSpec(a.id, request, options)
	j.owner.hold(a.id)
	if _, err := wire.Checked(j.client.actors.RegisterActor(ctx, &raypb.RegisterActorRequest{TaskSpec: a.spec})); err != nil {
		j.owner.drop(a.id)
		return nil, err
	}
	return a, nil
}

func (j *Job) actorSpec(actor id.Actor, request resources.Request, options ActorOptions) *raypb.TaskSpec {
	var asks raypb.LeaseSpec
	wire.SetRequest(&asks, request)
	class := cmp.Or(options.Class, "Actor")
	spec := &raypb.TaskSpec{
		Type: raypb.TaskType_ACTOR_CREATION_TASK, Name: class + ".__init__", FunctionDescriptor: function(class, "__init__"),
		JobId: []byte(j.id), TaskId: []byte(ones(taskIDSize-id.ActorSize) + string(actor)),
		ParentTaskId: j.driverTask, CallerId: j.driverTask, CallerAddress: j.address,
		NumReturns: 1, Depth: 1, RuntimeEnvInfo: j.runtimeEnv,
		RequiredResources: asks.RequiredResources, RequiredPlacementResources: asks.RequiredPlacementResources,
		SchedulingStrategy: asks.SchedulingStrategy, LabelSelector: asks.LabelSelector, FallbackStrategy: asks.FallbackStrategy,
		ActorCreationTaskSpec: &raypb.ActorCreationTaskSpec{
			ActorId: []byte(actor), Name: options.Name, RayNamespace: j.namespace,
			IsDetached: options.Detached, MaxActorRestarts: int64(options.MaxRestarts),
		},
	}
	if options.Detached {
		spec.RootDetachedActorId = []byte(actor)
	}
	return spec
}

// NamedActor finds a living actor in the job's namespace.
func (j *Job) NamedActor(ctx context.Context, name string) (*Actor, error) {
	reply, err := wire.Checked(j.client.actors.GetNamedActorInfo(ctx, &raypb.GetNamedActorInfoRequest{Name: name, RayNamespace: j.namespace}))
	if err = found(reply.GetActorTableData() != nil, err); err != nil {
		return nil, fmt.Errorf("actor %q: %w", name, err)
	}
	return &Actor{job: j, id: id.Actor(reply.ActorTableData.ActorId), spec: reply.TaskSpec}, nil
}

// ID returns the actor's id.
func (a *Actor) ID() id.Actor { return a.id }

// Create has the actor placed, and returns once its constructor has run. If ctx
// ends first the actor stays in the queue, and Create may be called again.
func (a *Actor) Create(ctx context.Context) (Placement, error) {
	reply, err := wire.Checked(a.job.client.actors.CreateActor(ctx, &raypb.CreateActorRequest{TaskSpec: a.spec}))
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.SchedulingCancelled {
		cause := reply.DeathCause
		err = &Failure{Unschedulable: cause.GetActorUnschedulableContext() != nil, Message: cmp.Or(
			cause.GetActorUnschedulableContext().GetErrorMessage(),
			cause.GetActorDiedErrorContext().GetErrorMessage(),
			cause.GetRuntimeEnvFailedContext().GetErrorMessage(),
			refusal.Message,
		)}
	}
	return placementOf(reply.GetActorAddress()), err
}

// Info returns the actor's record.
func (a *Actor) Info(ctx context.Context) (*raypb.ActorTableData, error) {
	reply, err := wire.Checked(a.job.client.actors.GetActorInfo(ctx, &raypb.GetActorInfoRequest{ActorId: []byte(a.id)}))
	if err = found(reply.GetActorTableData() != nil, err); err != nil {
		return nil, fmt.Errorf("actor %s: %w", a.id, err)
	}
	return reply.ActorTableData, nil
}

// Kill ends the actor for good, as ray.kill does.
func (a *Actor) Kill(ctx context.Context) error { return a.kill(ctx, true) }

// Restart kills the actor's worker, and lets it start again if it has restarts left.
func (a *Actor) Restart(ctx context.Context) error { return a.kill(ctx, false) }

func (a *Actor) kill(ctx context.Context, forGood bool) error {
	_, err := wire.Checked(a.job.client.actors.KillActorViaGcs(ctx, &raypb.KillActorViaGcsRequest{ActorId: []byte(a.id), ForceKill: true, NoRestart: forGood}))
	return err
}

// Drop lets go of the owner's handle, which ends an actor that is not detached.
func (a *Actor) Drop(ctx context.Context) error {
	if a.spec == nil || a.spec.ActorCreationTaskSpec.IsDetached { // the handle owns nothing
		return nil
	}
	_, err := wire.Checked(a.job.client.actors.ReportActorOutOfScope(ctx, &raypb.ReportActorOutOfScopeRequest{ActorId: []byte(a.id)}))
	a.job.owner.drop(a.id)
	return err
}
