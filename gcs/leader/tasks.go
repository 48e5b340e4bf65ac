package leader

import (
	"context"
	"fmt"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

type task struct {
	// request is nil for a task that an earlier leader took in.
	request  *raypb.RequestWorkerLeaseRequest
	selector resources.Selector
	node     id.Node // once granted

	answer  *promise[*raypb.RequestWorkerLeaseReply] // set while its owner waits
	waiters int
	// returned and ended are set once its owner has given the worker back.
	returned *raypb.ReturnWorkerLeaseRequest
	ended    *promise[struct{}]
}

// endedTask is what is remembered of a lease for a while, since its owner asks why
// a worker failed only after the lease has ended.
type endedTask struct {
	node  id.Node
	death scheduler.Death
}

const endedTasksKept = 10_000

// requestFor copies the owner's request, as an earlier attempt may still be sending
// its own.
func (t *task) requestFor(lease *scheduler.Lease) *raypb.RequestWorkerLeaseRequest {
	spec := &raypb.LeaseSpec{}
	if encoded, err := t.request.LeaseSpec.MarshalVT(); err == nil {
		_ = spec.UnmarshalVT(encoded) // it was decoded once already
	}
	return records.LeaseRequest(lease, spec, t.request.BacklogSize)
}

// unschedulable makes a task raise TaskUnschedulableError with a message.
func unschedulable(message string) *raypb.RequestWorkerLeaseReply {
	return &raypb.RequestWorkerLeaseReply{
		Canceled: true, FailureType: raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_UNSCHEDULABLE, SchedulingFailureMessage: message,
	}
}

// LeaseWorker places a task, and waits until it has a worker or never will.
func (l *Leader) LeaseWorker(ctx context.Context, request *raypb.RequestWorkerLeaseRequest) (*raypb.RequestWorkerLeaseReply, error) {
	work, err := records.Task(request.LeaseSpec)
	if err != nil {
		return unschedulable(fmt.Sprintf("%s cannot run: %v.", &work, err)), nil
	}
	leaseID, selector := id.Lease(work.ID), work.Request.Where.Full()
	answer := newPromise[*raypb.RequestWorkerLeaseReply]()
	pending, err := ask(context.WithoutCancel(ctx), l, func() *promise[*raypb.RequestWorkerLeaseReply] {
		if l.tasks[leaseID] != nil {
			l.step() // it may have just ended
		}
		if err := l.core.SubmitTask(work); err != nil {
			answer.keep(unschedulable(fmt.Sprintf("%s cannot run: %v.", &work, err)))
			return answer
		}
		t := l.tasks[leaseID]
		if t == nil {
			t = &task{}
			l.tasks[leaseID] = t
		}
		if t.answer == nil {
			t.answer, t.waiters = answer, 0
		}
		t.request, t.selector = request, selector
		t.waiters++
		return t.answer
	})
	if err != nil {
		return nil, err
	}
	reply, err := pending.await(ctx, l)
	if err != nil {
		l.post(func() {
			if t := l.tasks[leaseID]; t != nil && t.answer == pending {
				if t.waiters--; t.waiters == 0 {
					l.core.CancelTask(leaseID)
				}
			}
		})
	}
	return reply, err
}

func (l *Leader) answerTask(t *task, reply *raypb.RequestWorkerLeaseReply) {
	if pending := t.answer; pending != nil {
		t.answer = nil
		l.then(func() { pending.keep(reply) })
	}
}

func (l *Leader) taskGranted(lease *scheduler.Lease) {
	t := l.tasks[lease.ID]
	if t.node == "" {
		l.config.Metrics.placed(lease.Work, l.now)
	}
	t.node = lease.Node
	l.answerTask(t, records.Grant(lease))
}

func (l *Leader) taskEnded(ended scheduler.TaskEnded) {
	t := l.tasks[ended.ID]
	delete(l.tasks, ended.ID)
	l.sinks.used(t.selector, l.now)
	if t.node != "" && t.returned == nil {
		l.endedTasks.Add(ended.ID, endedTask{t.node, ended.Failure})
	}
	if t.ended != nil {
		l.then(func() { t.ended.keep(struct{}{}) })
	}
	if t.answer == nil {
		return
	}
	reply := unschedulable(ended.Failure.Message)
	switch ended.Failure.Reason {
	case scheduler.Unschedulable:
	case scheduler.EnvironmentFailed:
		reply.FailureType = raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED
	default:
		reply.FailureType = raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_INTENDED
	}
	l.answerTask(t, reply)
}

// CancelLease withdraws a task that has no worker yet, and reports whether there
// was one.
func (l *Leader) CancelLease(ctx context.Context, leaseID id.Lease) (bool, error) {
	return ask(ctx, l, func() bool { return l.core.CancelTask(leaseID) })
}

// ReturnLease gives a task's worker back, and waits until its room is free.
func (l *Leader) ReturnLease(ctx context.Context, request *raypb.ReturnWorkerLeaseRequest) error {
	leaseID := id.Lease(request.LeaseId)
	pending, err := ask(ctx, l, func() *promise[struct{}] {
		if !l.core.ReturnTask(leaseID) {
			return nil
		}
		t := l.tasks[leaseID]
		if t.ended == nil {
			t.returned, t.ended = request, newPromise[struct{}]()
		}
		return t.ended
	})
	if pending != nil {
		_, err = pending.await(ctx, l)
	}
	return err
}

// WorkerFailureCause says why the worker of a task's lease died, if that is known.
func (l *Leader) WorkerFailureCause(ctx context.Context, request *raypb.GetWorkerFailureCauseRequest) (*raypb.GetWorkerFailureCauseReply, error) {
	type source struct {
		endedTask
		raylet *outbound.Raylet
	}
	from, err := ask(ctx, l, func() source {
		ended, _ := l.endedTasks.Peek(id.Lease(request.LeaseId))
		if t := l.tasks[id.Lease(request.LeaseId)]; t != nil {
			ended.node = t.node
		}
		return source{ended, l.raylet(ended.node)}
	})
	if err != nil || from.node == "" {
		return &raypb.GetWorkerFailureCauseReply{}, err
	}
	if from.raylet != nil {
		if reply, err := from.raylet.FailureCause(ctx, request); err == nil {
			return reply, nil
		}
		from.death.Message = fmt.Sprintf("The task's worker is gone, and its node %s does not answer.", from.node)
	}
	return &raypb.GetWorkerFailureCauseReply{
		FailureCause: &raypb.RayErrorInfo{ErrorType: raypb.ErrorType_NODE_DIED, ErrorMessage: from.death.Message},
	}, nil
}
