package leader

import (
	"context"
	"errors"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/scheduler"
)

// NextJobNumber returns a number that no job has had.
func (l *Leader) NextJobNumber(ctx context.Context) (int32, error) {
	var number int32
	err := l.do(ctx, func() error {
		if l.cluster.LastJobNumber == math.MaxInt32 {
			return errors.New("this cluster has used up its job numbers")
		}
		l.cluster = proto.CloneOf(l.cluster)
		l.cluster.LastJobNumber++
		l.write(store.Clusters.Put(l.cluster))
		number = l.cluster.LastJobNumber
		return nil
	})
	if err != nil {
		return 0, err
	}
	return number, nil
}

// AddJob starts a job.
func (l *Leader) AddJob(ctx context.Context, data *raypb.JobTableData) error {
	record, err := records.Job(data)
	if err != nil {
		return &Refusal{err}
	}
	record.Finished = false
	return l.do(ctx, func() error {
		if l.core.AddJob(record) {
			data.IsDead, data.StartTime, data.Timestamp = false, uint64(l.now.UnixMilli()), l.now.UnixMilli()
			l.jobs[record.ID] = &logpb.Job{Data: data}
		}
		return nil
	})
}

func (l *Leader) saveJob(job *scheduler.Job) {
	data := l.jobs[job.ID].Data
	if job.Finished && !data.IsDead {
		data = proto.CloneOf(data)
		data.IsDead, data.EndTime, data.Timestamp = true, uint64(l.now.UnixMilli()), l.now.UnixMilli()
		l.then(func() { l.TaskEvents.JobFinished(job.ID, time.Now()) })
	}
	if !job.Finished || data != l.jobs[job.ID].Data {
		l.publish(&raypb.PubMessage{
			ChannelType: raypb.ChannelType_GCS_JOB_CHANNEL, KeyId: data.JobId,
			InnerMessage: &raypb.PubMessage_JobMessage{JobMessage: data},
		})
	}
	l.jobs[job.ID] = &logpb.Job{Data: data, Released: job.Released}
	l.write(store.Jobs.Put(l.jobs[job.ID]))
	if job.Released {
		for _, kind := range []string{"RemoteFunction", "ActorClass", "FunctionsToRun"} {
			l.write(store.Pairs.DeletePrefix(store.PairKey([]byte("fun"), []byte(kind+":"+job.ID.String()+":"))))
		}
	}
}
