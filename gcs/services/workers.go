package services

import (
	"context"
	"strings"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

type workerService struct {
	raypb.UnimplementedWorkerInfoGcsServiceServer
	leader *leader.Leader
}

func (s workerService) AddWorkerInfo(ctx context.Context, r *raypb.AddWorkerInfoRequest) (*raypb.AddWorkerInfoReply, error) {
	err := checkText(r)
	if err == nil {
		err = s.leader.AddWorker(ctx, r.WorkerData)
	}
	status, err := outcome(err)
	return &raypb.AddWorkerInfoReply{Status: status}, err
}

func (s workerService) ReportWorkerFailure(ctx context.Context, r *raypb.ReportWorkerFailureRequest) (*raypb.ReportWorkerFailureReply, error) {
	// The detail can quote a process's output, and the death must not be lost over it.
	if worker := r.WorkerFailure; worker.GetExitDetail() != "" {
		worker.ExitDetail = new(strings.ToValidUTF8(worker.GetExitDetail(), "\uFFFD"))
	}
	err := checkText(r)
	if err == nil {
		err = s.leader.WorkerDied(ctx, r.WorkerFailure)
	}
	status, err := outcome(err)
	return &raypb.ReportWorkerFailureReply{Status: status}, err
}

func (s workerService) GetWorkerInfo(ctx context.Context, r *raypb.GetWorkerInfoRequest) (*raypb.GetWorkerInfoReply, error) {
	if _, err := id.Parse[id.Worker](r.WorkerId); err != nil {
		return &raypb.GetWorkerInfoReply{Status: wire.Refusal(err)}, nil
	}
	v, err := s.leader.Read(ctx)
	return &raypb.GetWorkerInfoReply{WorkerTableData: store.Workers.Get(v, r.WorkerId)}, err
}

func (s workerService) GetAllWorkerInfo(ctx context.Context, r *raypb.GetAllWorkerInfoRequest) (*raypb.GetAllWorkerInfoReply, error) {
	v, err := s.leader.Read(ctx)
	found := list(store.Workers.All(v), r.GetLimit(), func(worker *raypb.WorkerTableData) (*raypb.WorkerTableData, bool) {
		return worker, (worker.IsAlive || !r.Filters.GetIsAlive()) && (worker.GetNumPausedThreads() > 0 || !r.Filters.GetExistPausedThreads())
	})
	return &raypb.GetAllWorkerInfoReply{WorkerTableData: found.items, Total: found.total, NumFiltered: found.filtered}, err
}

func (s workerService) UpdateWorkerDebuggerPort(ctx context.Context, r *raypb.UpdateWorkerDebuggerPortRequest) (*raypb.UpdateWorkerDebuggerPortReply, error) {
	status, err := outcome(s.leader.UpdateWorker(ctx, r.WorkerId, func(worker *raypb.WorkerTableData) { worker.DebuggerPort = &r.DebuggerPort }))
	return &raypb.UpdateWorkerDebuggerPortReply{Status: status}, err
}

func (s workerService) UpdateWorkerNumPausedThreads(ctx context.Context, r *raypb.UpdateWorkerNumPausedThreadsRequest) (*raypb.UpdateWorkerNumPausedThreadsReply, error) {
	status, err := outcome(s.leader.UpdateWorker(ctx, r.WorkerId, func(worker *raypb.WorkerTableData) {
		worker.NumPausedThreads = new(uint32(max(int64(worker.GetNumPausedThreads())+int64(r.NumPausedThreadsDelta), 0)))
	}))
	return &raypb.UpdateWorkerNumPausedThreadsReply{Status: status}, err
}
