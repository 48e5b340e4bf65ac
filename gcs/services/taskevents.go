package services

import (
	"context"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/raypb"
)

type taskEventService struct {
	raypb.UnimplementedTaskInfoGcsServiceServer
	leader *leader.Leader
}

func (s taskEventService) AddTaskEventData(_ context.Context, r *raypb.AddTaskEventDataRequest) (*raypb.AddTaskEventDataReply, error) {
	s.leader.AddTaskEvents(r.Data.GetEventsByTask())
	return &raypb.AddTaskEventDataReply{}, nil
}

func (s taskEventService) GetTaskEvents(_ context.Context, r *raypb.GetTaskEventsRequest) (*raypb.GetTaskEventsReply, error) {
	return s.leader.TaskEvents.List(r), nil
}
