package leader

import (
	"context"
	"fmt"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// lease is the calls that are out about one of the scheduler's leases.
type lease struct {
	call   *outbound.LeaseCall // nil if an earlier leader asked
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *Leader) lease(record *scheduler.Lease) *lease {
	if l.leases[record.Seq] == nil {
		l.leases[record.Seq] = &lease{}
	}
	return l.leases[record.Seq]
}

// context returns one for calls that must end with the lease.
func (s *lease) context(l *Leader) context.Context {
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancel(l.ctx)
	}
	return s.ctx
}

// endCalls ends those that were given the lease's context so far.
func (s *lease) endCalls() {
	if s != nil && s.cancel != nil {
		s.cancel()
		s.ctx, s.cancel = nil, nil
	}
}

func (l *Leader) saveLease(record *scheduler.Lease) {
	l.write(store.Leases.Put(records.LeaseRow(record)))
}

func (l *Leader) forgetLease(record *scheduler.Lease) {
	l.leases[record.Seq].endCalls()
	delete(l.leases, record.Seq)
	l.write(store.Leases.Delete([]byte(record.ID)))
}

func (l *Leader) requestLease(record *scheduler.Lease) {
	raylet := l.raylet(record.Node)
	var request *raypb.RequestWorkerLeaseRequest
	if record.Work.Kind == scheduler.ActorKind {
		request = records.LeaseRequest(record, wire.ActorLease(l.actors[id.Actor(record.Work.ID)].task), 0)
	} else {
		request = l.tasks[record.ID].requestFor(record)
	}
	call := outbound.NewLeaseCall()
	l.lease(record).call = call
	l.then(func() {
		raylet.RequestLease(call, request, func(reply *raypb.RequestWorkerLeaseReply) {
			l.post(func() { l.leaseAnswered(record, reply) })
		})
	})
}

// leaseAnswered takes a nil reply for a call that failed.
func (l *Leader) leaseAnswered(record *scheduler.Lease, reply *raypb.RequestWorkerLeaseReply) {
	worker, err := id.Parse[id.Worker](reply.GetWorkerAddress().GetWorkerId())
	switch {
	case err == nil:
		l.core.LeaseGranted(record, worker, wire.ParseDevices(reply.ResourceMapping), reply)
	case reply.GetFailureType() == raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED:
		message := reply.SchedulingFailureMessage
		if record.Work.Kind == scheduler.ActorKind {
			message = fmt.Sprintf("%s cannot start, as its runtime env failed to be created.\n%s", record.Work, message)
		}
		l.core.LeaseFailed(record, scheduler.Death{Reason: scheduler.EnvironmentFailed, Message: message})
	default:
		if reply.GetFailureType() == raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_INTENDED {
			// The raylet may know that the work's owner is dead.
			l.caller.Go(l.recheckWorker(&raypb.Address{WorkerId: []byte(record.Work.Owner.Worker)}))
		}
		l.core.LeaseRefused(record, reply != nil)
	}
}

func (l *Leader) recallLease(record *scheduler.Lease) {
	if raylet := l.raylet(record.Node); raylet != nil {
		l.then(func() { raylet.WithdrawLease(nil, []byte(record.ID), func() {}) })
	}
}

func (l *Leader) releaseLease(record *scheduler.Lease, death scheduler.Death) {
	raylet, state, leaseID := l.raylet(record.Node), l.lease(record), []byte(record.ID)
	done := func() { l.post(func() { l.core.LeaseReleased(record) }) }
	switch {
	case raylet == nil:
	case record.Worker == "":
		l.then(func() { raylet.WithdrawLease(state.call, leaseID, done) })
	case record.Work.Kind == scheduler.TaskKind:
		returned := l.tasks[record.ID].returned
		l.then(func() { raylet.ReturnLease(leaseID, returned, done) })
	default:
		data, ctx := l.actors[id.Actor(record.Work.ID)].data, state.context(l)
		// An actor that is no longer needed gets to run its exit handlers.
		unneeded := death.Reason == scheduler.OutOfScope || death.Reason == scheduler.RefDeleted
		kill := &raypb.KillLocalActorRequest{
			IntendedActorId: data.ActorId, WorkerId: []byte(record.Worker), DeathCause: records.DeathCause(death, data),
			ForceKill: !unneeded || data.State != raypb.ActorTableData_ALIVE,
		}
		l.then(func() { raylet.KillActor(ctx, leaseID, kill, done) })
	}
}
