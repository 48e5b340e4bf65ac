package services

import (
	"context"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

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

const driversAskedAtOnce = 256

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
	if err != nil {
		return nil, err
	}
	var asking errgroup.Group
	asking.SetLimit(driversAskedAtOnce)
	for i, stored := range found.items {
		job := proto.CloneOf(stored)
		found.items[i] = job
		if !r.GetSkipSubmissionJobInfoField() {
			job.JobInfo = submissionOf(v, job)
		}
		switch {
		case r.GetSkipIsRunningTasksField():
		case job.IsDead:
			job.IsRunningTasks = new(false)
		default:
			asking.Go(func() error {
				// The field stays unset for a driver that does not answer.
				if pending, err := s.leader.PendingTasks(ctx, job.DriverAddress); err == nil {
					job.IsRunningTasks = new(pending > 0)
				}
				return nil
			})
		}
	}
	return &raypb.GetAllJobInfoReply{JobInfoList: found.items}, asking.Wait()
}

// submissionOf returns what Ray's job manager has stored about a job, or nil.
func submissionOf(v store.View, job *raypb.JobTableData) *raypb.JobsAPIInfo {
	submission, submitted := job.Config.GetMetadata()[submissionKey]
	if !submitted {
		return nil
	}
	stored := store.Pairs.Get(v, store.PairKey([]byte("job"), []byte("_ray_internal_job_info_"+submission)))
	info := &raypb.JobsAPIInfo{}
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(stored.GetValue(), info) != nil {
		return nil
	}
	return info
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
