// Package stock reads a cluster that runs on Ray's own GCS, so that it can be
// diagnosed like one of ours. It makes only the calls behind `ray status` and
// `ray list`, and changes nothing.
package stock

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// maxTasks bounds the task events that are fetched.
const maxTasks = 50_000

// listings are the answers of a GCS, which come from slightly different moments.
type listings struct {
	nodes  *raypb.GetAllNodeInfoReply
	jobs   *raypb.GetAllJobInfoReply
	groups *raypb.GetAllPlacementGroupReply
	actors *raypb.GetAllActorInfoReply
	status *autoscalerpb.GetClusterStatusReply
	tasks  *raypb.GetTaskEventsReply
	// tasksErr is not fatal: without events, tasks only lack names.
	tasksErr error
}

// Read returns what a GCS tells of its cluster, and sentences on what it does not.
func Read(ctx context.Context, conn grpc.ClientConnInterface) (facts diagnosis.Facts, unseen []string, err error) {
	l, err := fetch(ctx, conn)
	if err != nil {
		return facts, nil, err
	}
	b := build(l, time.Now())
	return b.Facts, b.unseen(l), nil
}

func fetch(ctx context.Context, conn grpc.ClientConnInterface) (*listings, error) {
	var l listings
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		l.nodes, err = wire.Checked(raypb.NewNodeInfoGcsServiceClient(conn).GetAllNodeInfo(ctx, &raypb.GetAllNodeInfoRequest{}))
		return err
	})
	group.Go(func() (err error) {
		request := &raypb.GetAllJobInfoRequest{SkipSubmissionJobInfoField: new(true), SkipIsRunningTasksField: new(true)}
		l.jobs, err = wire.Checked(raypb.NewJobInfoGcsServiceClient(conn).GetAllJobInfo(ctx, request))
		return err
	})
	group.Go(func() (err error) {
		l.groups, err = wire.Checked(raypb.NewPlacementGroupInfoGcsServiceClient(conn).GetAllPlacementGroup(ctx, &raypb.GetAllPlacementGroupRequest{}))
		return err
	})
	group.Go(func() (err error) {
		l.actors, err = wire.Checked(raypb.NewActorInfoGcsServiceClient(conn).GetAllActorInfo(ctx, &raypb.GetAllActorInfoRequest{}))
		return err
	})
	group.Go(func() (err error) {
		l.status, err = autoscalerpb.NewAutoscalerStateServiceClient(conn).GetClusterStatus(ctx, &autoscalerpb.GetClusterStatusRequest{})
		return err
	})
	group.Go(func() error {
		l.tasks, l.tasksErr = wire.Checked(raypb.NewTaskInfoGcsServiceClient(conn).GetTaskEvents(ctx, unendedTasks()))
		return nil
	})
	return &l, group.Wait()
}

func unendedTasks() *raypb.GetTaskEventsRequest {
	filters := &raypb.GetTaskEventsRequest_Filters{ExcludeDriver: new(true)}
	for _, state := range []string{"FINISHED", "FAILED"} {
		filter := &raypb.GetTaskEventsRequest_Filters_StateFilter{Predicate: raypb.FilterPredicate_NOT_EQUAL, State: state}
		filters.StateFilters = append(filters.StateFilters, filter)
	}
	return &raypb.GetTaskEventsRequest{Limit: new(int64(maxTasks)), Filters: filters}
}

func (b *builder) unseen(l *listings) []string {
	unseen := []string{
		"Ray does not list the scheduling strategies of tasks and actors, such as node affinity, or which devices are in use.",
	}
	switch {
	case l.tasksErr != nil:
		unseen = append(unseen, fmt.Sprintf("Tasks have no names or jobs, as their events could not be read: %v.", l.tasksErr))
	case l.tasks.NumTruncated > 0 || l.tasks.NumStatusTaskEventsDropped > 0:
		unseen = append(unseen, "Some tasks may lack names and jobs, as Ray has not kept or not sent all their events.")
	}
	if b.unreadable > 0 {
		unseen = append(unseen, fmt.Sprintf("%d of its nodes, groups and actors could not be read, and are left out.", b.unreadable))
	}
	if b.Autoscaler == nil {
		unseen = append(unseen, "No v2 autoscaler has reported, so nodes that are on their way are not counted.")
	}
	return unseen
}
