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

func (taskEventService) AddTaskEventData(context.Context, *raypb.AddTaskEventDataRequest) (*raypb.AddTaskEventDataReply, error) {
	return &raypb.AddTaskEventDataReply{}, nil
}
