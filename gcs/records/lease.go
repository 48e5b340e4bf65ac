package records

import (
	"cmp"

	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// Task checks and reads a request for a task's worker.
func Task(spec *raypb.LeaseSpec) (w scheduler.Work, err error) {
	leaseID, err := id.Parse[id.Lease](spec.GetLeaseId())
	if err != nil {
		return w, err
	}
	w.ID = string(leaseID)
	w.Function = wire.TaskName(cmp.Or(spec.TaskName, spec.FunctionDescriptor.GetPythonFunctionDescriptor().GetFunctionName()))
	if err := checkName(w.Function); err != nil {
		return w, err
	}
	if w.Job, err = id.Parse[id.Job](spec.JobId); err != nil {
		return w, err
	}
	if w.Owner, err = Process(spec.CallerAddress); err != nil {
		return w, err
	}
	w.Request, err = wire.ParseRequest(spec)
	return w, err
}

// LeaseRequest returns what to ask of the raylet that a lease is placed on. It
// keeps spec, and overwrites what that says about placement.
//
// The choice has been made, so the raylet gets no selector, and is told to refuse
// at once if it is busy rather than queue the request or send it elsewhere.
func LeaseRequest(l *scheduler.Lease, spec *raypb.LeaseSpec, backlog int64) *raypb.RequestWorkerLeaseRequest {
	placed := resources.Request{Resources: l.Grant.Amounts, Group: l.Work.Request.Group, Bundle: l.Bundle}
	if placed.Group == "" {
		placed.Affinity = resources.Affinity{Node: l.Node, FailWhenBusy: true}
	}
	spec.LeaseId = []byte(l.ID)
	wire.SetRequest(spec, placed)
	return &raypb.RequestWorkerLeaseRequest{LeaseSpec: spec, BacklogSize: backlog, GrantOrReject: true}
}

// Grant returns the raylet's answer for a lease, or nil if it has none.
func Grant(l *scheduler.Lease) *raypb.RequestWorkerLeaseReply {
	grant, _ := l.Detail.(*raypb.RequestWorkerLeaseReply)
	return grant
}

// LeaseRow returns the row for a lease.
func LeaseRow(l *scheduler.Lease) *logpb.Lease {
	row := &logpb.Lease{
		Id: []byte(l.ID), Seq: l.Seq, NodeId: []byte(l.Node), Phase: uint32(l.Phase), Since: nanos(l.Since),
		Bundle: int32(l.Bundle), Resources: l.Grant.Amounts.Units(), Devices: shareRows(l.Grant.Devices),
		Grant: Grant(l),
	}
	// Only the raysched/ keys bear on other work once a node has been chosen.
	rules := l.Where
	rules.Selector = nil
	row.Selector = wire.Selector(rules.Full())
	if w := l.Work; w.Kind == scheduler.ActorKind {
		row.Tenant = &logpb.Lease_ActorId{ActorId: []byte(w.ID)}
	} else {
		row.Tenant = &logpb.Lease_Task{Task: &logpb.Task{
			Name: w.Function, JobId: []byte(w.Job), Namespace: w.Namespace,
			OwnerWorkerId: []byte(w.Owner.Worker), OwnerNodeId: []byte(w.Owner.Node), GroupId: []byte(w.Request.Group),
		}}
	}
	return row
}

func loadLease(row *logpb.Lease) (l *scheduler.Lease, err error) {
	l = &scheduler.Lease{
		ID: id.Lease(row.Id), Seq: row.Seq, Node: id.Node(row.NodeId), Phase: scheduler.LeasePhase(row.Phase),
		Since: fromNanos(row.Since), Bundle: int(row.Bundle), Grant: resources.Grant{Devices: loadShares(row.Devices)},
		Worker: id.Worker(row.Grant.GetWorkerAddress().GetWorkerId()), Detail: row.Grant,
		Work: &scheduler.Work{Kind: scheduler.ActorKind, ID: string(row.GetActorId())},
	}
	if l.Grant.Amounts, err = resources.ParseVector(row.Resources); err != nil {
		return nil, err
	}
	if l.Where, err = wire.ParseWhere(row.Selector); err != nil {
		return nil, err
	}
	if task := row.GetTask(); task != nil {
		l.Work = &scheduler.Work{
			ID: string(row.Id), Function: task.Name, Job: id.Job(task.JobId), Namespace: task.Namespace, Seq: l.Seq, Arrived: l.Since,
			Owner:   scheduler.Process{Worker: id.Worker(task.OwnerWorkerId), Node: id.Node(task.OwnerNodeId)},
			Request: resources.Request{Resources: l.Grant.Amounts, Where: l.Where, Group: id.Group(task.GroupId), Bundle: l.Bundle},
		}
	}
	return l, nil
}
