package services

import (
	"context"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// submissionKey is the entry in a job's metadata that `ray job submit` sets.
const submissionKey = "job_submission_id"

type jobService struct {
	raypb.UnimplementedJobInfoGcsServiceServer
	leader *leader.Leader
}

func (s jobService) GetNextJobID(ctx context.Context, _ *raypb.GetNextJobIDRequest) (*raypb.GetNextJobIDReply, error) {
	number, err := s.leader.NextJobNumber(ctx)
	status, err := outcome(err)
	return &raypb.GetNextJobIDReply{Status: status, JobId: number}, err
}

func (s jobService) AddJob(ctx context.Context, r *raypb.AddJobRequest) (*raypb.AddJobReply, error) {
	err := checkText(r)
	if err == nil {
		err = s.leader.AddJob(ctx, r.Data)
	}
	status, err := outcome(err)
	return &raypb.AddJobReply{Status: status}, err
}

func (s jobService) MarkJobFinished(ctx context.Context, r *raypb.MarkJobFinishedRequest) (*raypb.MarkJobFinishedReply, error) {
	job, err := id.Parse[id.Job](r.JobId)
	if err != nil {
		return &raypb.MarkJobFinishedReply{Status: wire.Refusal(err)}, nil
	}
	status, err := outcome(s.leader.Update(ctx, func(core *scheduler.Scheduler) error { return core.FinishJob(job) }))
	return &raypb.MarkJobFinishedReply{Status: status}, err
}

func (s jobService) GetAllJobInfo(ctx context.Context, r *raypb.GetAllJobInfoRequest) (*raypb.GetAllJobInfoReply, error) {
	v, err := s.leader.Read(ctx)
	found := list(store.Jobs.All(v), int64(r.GetLimit()), func(row *logpb.Job) (*raypb.JobTableData, bool) {
		wanted := r.GetJobOrSubmissionId()
		return row.Data, r.JobOrSubmissionId == nil || wanted == id.Job(row.Data.JobId).String() || wanted == row.Data.Config.GetMetadata()[submissionKey]
	})
	return &raypb.GetAllJobInfoReply{JobInfoList: found.items}, err
}

func (s jobService) ReportJobError(_ context.Context, r *raypb.ReportJobErrorRequest) (*raypb.ReportJobErrorReply, error) {
	_, err := id.Optional[id.Job](r.JobError.GetJobId())
	if err == nil {
		err = checkText(r)
	}
	if err != nil {
		return &raypb.ReportJobErrorReply{Status: wire.Refusal(err)}, nil
	}
	if r.JobError != nil {
		s.leader.PublishError(r.JobError)
	}
	return &raypb.ReportJobErrorReply{}, nil
}
