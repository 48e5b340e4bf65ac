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

type groupService struct {
	raypb.UnimplementedPlacementGroupInfoGcsServiceServer
	leader *leader.Leader
}

func (s groupService) CreatePlacementGroup(ctx context.Context, r *raypb.CreatePlacementGroupRequest) (*raypb.CreatePlacementGroupReply, error) {
	status, err := outcome(s.leader.CreateGroup(ctx, r.PlacementGroupSpec))
	if status.GetCode() == int32(wire.AlreadyExists) {
		status.Code = int32(wire.Invalid) // as Ray's GCS answers for a group
	}
	return &raypb.CreatePlacementGroupReply{Status: status}, err
}

func (s groupService) RemovePlacementGroup(ctx context.Context, r *raypb.RemovePlacementGroupRequest) (*raypb.RemovePlacementGroupReply, error) {
	group, err := id.Parse[id.Group](r.PlacementGroupId)
	if err != nil {
		return &raypb.RemovePlacementGroupReply{Status: wire.Refusal(err)}, nil
	}
	return &raypb.RemovePlacementGroupReply{}, s.leader.Update(ctx, func(core *scheduler.Scheduler) error {
		core.RemoveGroup(group)
		return nil
	})
}

func (s groupService) WaitPlacementGroupUntilReady(ctx context.Context, r *raypb.WaitPlacementGroupUntilReadyRequest) (*raypb.WaitPlacementGroupUntilReadyReply, error) {
	reply := &raypb.WaitPlacementGroupUntilReadyReply{}
	group, err := id.Parse[id.Group](r.PlacementGroupId)
	if err != nil {
		reply.Status = wire.Refusal(err)
		return reply, nil
	}
	end, err := s.leader.AwaitGroup(ctx, group)
	switch {
	case end.Ready:
	case end.Failure != "":
		// pg.wait() returns False for this code. For NotFound it raises, without our text.
		reply.Status = wire.Status(wire.Invalid, "%s", end.Failure)
	default:
		reply.Status = wire.Status(wire.NotFound, "placement group %s was removed, or never created", group)
	}
	return reply, err
}

// read returns the state with every group as a wait has reported it, which does not
// wait for the group's last row.
func (s groupService) read(ctx context.Context) (store.View, error) {
	err := s.leader.Flush(ctx)
	return s.leader.Journal.Store().View(), err
}

func (s groupService) GetPlacementGroup(ctx context.Context, r *raypb.GetPlacementGroupRequest) (*raypb.GetPlacementGroupReply, error) {
	if _, err := id.Parse[id.Group](r.PlacementGroupId); err != nil {
		return &raypb.GetPlacementGroupReply{Status: wire.Refusal(err)}, nil
	}
	v, err := s.read(ctx)
	return &raypb.GetPlacementGroupReply{PlacementGroupTableData: newGroupTable(v).entry(store.Groups.Get(v, r.PlacementGroupId))}, err
}

func (s groupService) GetNamedPlacementGroup(ctx context.Context, r *raypb.GetNamedPlacementGroupRequest) (*raypb.GetNamedPlacementGroupReply, error) {
	v, err := s.read(ctx)
	return &raypb.GetNamedPlacementGroupReply{PlacementGroupTableData: newGroupTable(v).entry(store.Groups.Named(v, r.RayNamespace, r.Name))}, err
}

func (s groupService) GetAllPlacementGroup(ctx context.Context, r *raypb.GetAllPlacementGroupRequest) (*raypb.GetAllPlacementGroupReply, error) {
	v, err := s.read(ctx)
	table := newGroupTable(v)
	found := list(store.Groups.All(v), r.GetLimit(), func(row *logpb.Group) (*raypb.PlacementGroupTableData, bool) {
		return table.entry(row), true
	})
	return &raypb.GetAllPlacementGroupReply{PlacementGroupTableData: found.items, Total: found.total}, err
}
