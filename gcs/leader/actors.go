package leader

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

type actor struct {
	task *raypb.TaskSpec // nil once the actor can never start again
	data *raypb.ActorTableData
	// creation is set while the owner waits for the actor to start.
	creation     *promise[*raypb.CreateActorReply]
	stopWatching func() // set once its owner is asked about it
}

// RegisterActor records an actor whose arguments may not be ready yet.
func (l *Leader) RegisterActor(ctx context.Context, task *raypb.TaskSpec) error {
	record, err := records.Actor(task)
	if err != nil {
		return &Refusal{err}
	}
	a := &actor{task: task, data: records.NewActorTableData(task, &record)}
	return l.do(ctx, func() error {
		actorID := id.Actor(record.ID)
		if l.actors[actorID] != nil {
			return nil
		}
		if _, err := l.core.RegisterActor(record); err != nil {
			return err
		}
		l.actors[actorID] = a
		l.write(store.ActorSpecs.Put(&logpb.ActorSpec{Task: task}))
		return nil
	})
}

// CreateActor starts a registered actor, and waits until it is alive or dead.
func (l *Leader) CreateActor(ctx context.Context, task *raypb.TaskSpec) (*raypb.CreateActorReply, error) {
	record, err := records.Actor(task)
	if err != nil {
		return nil, &Refusal{err}
	}
	actorID := id.Actor(record.ID)
	pending, err := ask(ctx, l, func() *promise[*raypb.CreateActorReply] {
		a := l.actors[actorID]
		if a == nil {
			return nil
		}
		if a.creation == nil {
			a.creation = newPromise[*raypb.CreateActorReply]()
		}
		pending := a.creation
		if l.core.CreateActor(actorID) {
			// This spec has the values of arguments that the first only referred to.
			a.task = task
			l.write(store.ActorSpecs.Put(&logpb.ActorSpec{Task: task}))
		}
		l.answerCreation(a)
		return pending
	})
	if err != nil {
		return nil, err
	}
	if pending == nil {
		return nil, &Refusal{fmt.Errorf("actor %s %w; it must be registered first", actorID, scheduler.ErrUnknown)}
	}
	return pending.await(ctx, l)
}

// answerCreation tells a waiting owner of an actor that is alive or dead.
func (l *Leader) answerCreation(a *actor) {
	switch a.data.State {
	case raypb.ActorTableData_ALIVE:
		l.finishCreation(a, &raypb.CreateActorReply{ActorAddress: a.data.Address})
	case raypb.ActorTableData_DEAD:
		l.finishCreation(a, &raypb.CreateActorReply{
			Status: wire.Status(wire.SchedulingCancelled, "the actor died before it was created"), DeathCause: a.data.DeathCause,
		})
	}
}

func (l *Leader) finishCreation(a *actor, reply *raypb.CreateActorReply) {
	if pending := a.creation; pending != nil {
		a.creation = nil
		l.then(func() { pending.keep(reply) })
	}
}

func (l *Leader) startActor(granted *scheduler.Lease) {
	a, grant := l.actors[id.Actor(granted.Work.ID)], records.Grant(granted)
	request := &raypb.PushTaskRequest{
		IntendedWorkerId: grant.WorkerAddress.WorkerId, TaskSpec: a.task, ResourceMapping: grant.ResourceMapping,
		SequenceNumber: -1, ClientProcessedUpTo: -1,
	}
	var reply *raypb.PushTaskReply
	push := func(ctx context.Context, client raypb.CoreWorkerServiceClient) (err error) {
		reply, err = client.PushTask(ctx, request)
		return err
	}
	ctx := l.lease(granted).context(l)
	l.then(func() {
		l.caller.CallWorker(ctx, grant.WorkerAddress, push, l.recheckWorker(grant.WorkerAddress), func(err error) {
			if err != nil {
				l.post(func() { l.core.ActorNotStarted(granted) })
			} else {
				l.post(func() { l.actorStarted(a, granted, reply) })
			}
		})
	})
}

func (l *Leader) actorStarted(a *actor, granted *scheduler.Lease, pushed *raypb.PushTaskReply) {
	if !l.core.ActorStarted(granted) {
		return
	}
	l.lease(granted).endCalls() // a context is much to keep for an actor's whole life
	if a.data.StartTime == 0 {
		l.config.Metrics.placed(granted.Work, l.now)
	}
	if pushed.GetActorReprName() != a.data.ReprName {
		a.data = proto.CloneOf(a.data)
		a.data.ReprName = pushed.GetActorReprName()
	}
	reply := &raypb.CreateActorReply{ActorAddress: records.Grant(granted).WorkerAddress, BorrowedRefs: pushed.BorrowedRefs}
	if pushed.IsApplicationError {
		reply.Status = wire.Status(wire.CreationTaskError, "%s", pushed.TaskExecutionError)
	}
	l.finishCreation(a, reply)
}

func (l *Leader) saveActor(record *scheduler.Actor) {
	a := l.actors[id.Actor(record.ID)]
	row := records.ActorRow(record, a.data)
	a.data = row.Data
	l.write(store.Actors.Put(row))
	l.publish(&raypb.PubMessage{
		ChannelType: raypb.ChannelType_GCS_ACTOR_CHANNEL, KeyId: a.data.ActorId,
		InnerMessage: &raypb.PubMessage_ActorMessage{ActorMessage: a.data},
	})
	l.answerCreation(a)
	if record.Released {
		l.releaseActor(id.Actor(record.ID), a)
	} else {
		l.watchOwner(id.Actor(record.ID), a)
	}
}

func (l *Leader) releaseActor(actorID id.Actor, a *actor) {
	if a.task == nil {
		return
	}
	a.task = nil
	l.write(store.ActorSpecs.Delete([]byte(actorID)))
	if a.stopWatching != nil {
		a.stopWatching()
	}
}

func (l *Leader) forgetActor(actorID id.Actor) {
	l.releaseActor(actorID, l.actors[actorID])
	delete(l.actors, actorID)
	l.write(store.Actors.Delete([]byte(actorID)))
}
