package services

import (
	"context"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

// leaseService is the part of a raylet's service that a task's owner calls. The
// daemon answers it for every sink, and for clients that call it directly.
type leaseService struct {
	raypb.UnimplementedNodeManagerServiceServer
	leader *leader.Leader
}

func (s leaseService) RequestWorkerLease(ctx context.Context, r *raypb.RequestWorkerLeaseRequest) (*raypb.RequestWorkerLeaseReply, error) {
	return s.leader.LeaseWorker(ctx, r)
}

func (s leaseService) CancelWorkerLease(ctx context.Context, r *raypb.CancelWorkerLeaseRequest) (*raypb.CancelWorkerLeaseReply, error) {
	lease, err := id.Parse[id.Lease](r.LeaseId)
	if err != nil {
		return nil, invalid(err)
	}
	cancelled, err := s.leader.CancelLease(ctx, lease)
	return &raypb.CancelWorkerLeaseReply{Success: cancelled}, err
}

func (s leaseService) ReturnWorkerLease(ctx context.Context, r *raypb.ReturnWorkerLeaseRequest) (*raypb.ReturnWorkerLeaseReply, error) {
	if _, err := id.Parse[id.Lease](r.LeaseId); err != nil {
		return nil, invalid(err)
	}
	return &raypb.ReturnWorkerLeaseReply{}, s.leader.ReturnLease(ctx, r)
}

func (s leaseService) GetWorkerFailureCause(ctx context.Context, r *raypb.GetWorkerFailureCauseRequest) (*raypb.GetWorkerFailureCauseReply, error) {
	if _, err := id.Parse[id.Lease](r.LeaseId); err != nil {
		return nil, invalid(err)
	}
	return s.leader.WorkerFailureCause(ctx, r)
}
