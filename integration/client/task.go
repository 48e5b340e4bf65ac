package client

import (
	"cmp"
	"context"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Task is a request for a worker, made to the GCS's own port. Only raysched
// serves those: stock Ray leaves tasks to its raylets.
type Task struct {
	client *Client
	spec   *raypb.LeaseSpec
}

// Grant is the worker that a task was given.
type Grant struct {
	Placement
	Mapping []*raypb.ResourceMapEntry
}

// NewTask describes a task; nothing is sent until [Task.Lease]. The name is what
// explanations call it.
func (j *Job) NewTask(request resources.Request, name string) *Task {
	name = cmp.Or(name, "task")
	spec := &raypb.LeaseSpec{
		LeaseId: newID(id.LeaseSize, ""), JobId: []byte(j.id), CallerAddress: j.address, ParentTaskId: j.driverTask,
		TaskName: name, FunctionDescriptor: function("", name), Depth: 1, RuntimeEnvInfo: j.runtimeEnv,
	}
	wire.SetRequest(spec, request)
	return &Task{j.client, spec}
}

// ID returns the id of the task's lease.
func (t *Task) ID() id.Lease { return id.Lease(t.spec.LeaseId) }

// Lease waits for a worker. If ctx ends first the request may stay queued: call
// Lease again, or [Task.Cancel].
func (t *Task) Lease(ctx context.Context) (Grant, error) {
	reply, err := t.client.leases.RequestWorkerLease(ctx, &raypb.RequestWorkerLeaseRequest{LeaseSpec: t.spec})
	switch {
	case err != nil:
		return Grant{}, err
	case len(reply.WorkerAddress.GetWorkerId()) == 0:
		return Grant{}, &Failure{
			Unschedulable: reply.FailureType == raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_UNSCHEDULABLE,
			Message:       cmp.Or(reply.SchedulingFailureMessage, "the lease was not granted: "+reply.FailureType.String()),
		}
	}
	return Grant{placementOf(reply.WorkerAddress), reply.ResourceMapping}, nil
}

// Cancel withdraws a request that still waits, and reports whether it did.
func (t *Task) Cancel(ctx context.Context) (bool, error) {
	reply, err := t.client.leases.CancelWorkerLease(ctx, &raypb.CancelWorkerLeaseRequest{LeaseId: t.spec.LeaseId})
	return reply.GetSuccess(), err
}

// Return hands the worker back.
func (t *Task) Return(ctx context.Context) error {
	_, err := t.client.leases.ReturnWorkerLease(ctx, &raypb.ReturnWorkerLeaseRequest{LeaseId: t.spec.LeaseId})
	return err
}

// End withdraws the request if it still waits, and otherwise hands the worker back.
func (t *Task) End(ctx context.Context) error {
	if cancelled, err := t.Cancel(ctx); cancelled || err != nil {
		return err
	}
	return t.Return(ctx)
}
