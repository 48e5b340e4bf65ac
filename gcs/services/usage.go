package services

import (
	"context"
	"iter"

	"github.com/raysched/raysched/gcs/autoscaling"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

type usageService struct {
	raypb.UnimplementedNodeResourceInfoGcsServiceServer
	leader *leader.Leader
}

// liveViews yields each live node with its newest view.
func liveViews(l *leader.Leader, v store.View) iter.Seq2[*logpb.Node, *syncerpb.ResourceViewSyncMessage] {
	return func(yield func(*logpb.Node, *syncerpb.ResourceViewSyncMessage) bool) {
		for row := range store.Nodes.All(v) {
			if row.Info.State == raypb.GcsNodeInfo_ALIVE && !yield(row, viewOf(l, row)) {
				return
			}
		}
	}
}

func viewOf(l *leader.Leader, row *logpb.Node) *syncerpb.ResourceViewSyncMessage {
	view := l.Relay.View(id.Node(row.Info.NodeId))
	if view == nil {
		view = &syncerpb.ResourceViewSyncMessage{ResourcesTotal: row.Info.ResourcesTotal, ResourcesAvailable: row.Info.ResourcesTotal}
	}
	if row.Drain != nil {
		view.IsDraining, view.DrainingDeadlineTimestampMs = true, row.Drain.DeadlineTimestampMs
	}
	return view
}

func (s usageService) GetAllAvailableResources(ctx context.Context, _ *raypb.GetAllAvailableResourcesRequest) (*raypb.GetAllAvailableResourcesReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.GetAllAvailableResourcesReply{}
	for row, view := range liveViews(s.leader, v) {
		reply.ResourcesList = append(reply.ResourcesList, &raypb.AvailableResources{NodeId: row.Info.NodeId, ResourcesAvailable: view.ResourcesAvailable})
	}
	return reply, err
}

func (s usageService) GetAllTotalResources(ctx context.Context, _ *raypb.GetAllTotalResourcesRequest) (*raypb.GetAllTotalResourcesReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.GetAllTotalResourcesReply{}
	for row, view := range liveViews(s.leader, v) {
		reply.ResourcesList = append(reply.ResourcesList, &raypb.TotalResources{NodeId: row.Info.NodeId, ResourcesTotal: view.ResourcesTotal})
	}
	return reply, err
}

func (s usageService) GetDrainingNodes(ctx context.Context, _ *raypb.GetDrainingNodesRequest) (*raypb.GetDrainingNodesReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.GetDrainingNodesReply{}
	for row, view := range liveViews(s.leader, v) {
		if view.IsDraining {
			reply.DrainingNodes = append(reply.DrainingNodes, &raypb.DrainingNode{NodeId: row.Info.NodeId, DrainingDeadlineTimestampMs: view.DrainingDeadlineTimestampMs})
		}
	}
	return reply, err
}

// GetAllResourceUsage is what Ray's older autoscaler reads.
func (s usageService) GetAllResourceUsage(ctx context.Context, _ *raypb.GetAllResourceUsageRequest) (*raypb.GetAllResourceUsageReply, error) {
	demand, v, err := readDemand(ctx, s.leader)
	if err != nil {
		return nil, err
	}
	usage := &raypb.ResourceUsageBatchData{ResourceLoadByShape: &raypb.ResourceLoad{}, PlacementGroupLoad: &raypb.PlacementGroupLoad{}}
	for _, tasks := range demand.Tasks() {
		usage.ResourceLoadByShape.ResourceDemands = append(usage.ResourceLoadByShape.ResourceDemands, &raypb.ResourceDemand{
			Shape: tasks.Request.ResourcesBundle, LabelSelectors: tasks.Request.LabelSelectors, NumReadyRequestsQueued: uint64(tasks.Count),
		})
	}
	for row, view := range liveViews(s.leader, v) {
		usage.Batch = append(usage.Batch, &raypb.ResourcesData{
			NodeId: row.Info.NodeId, NodeManagerAddress: row.Info.NodeManagerAddress, Labels: row.Info.Labels,
			ResourcesTotal: view.ResourcesTotal, ResourcesAvailable: view.ResourcesAvailable,
			IdleDurationMs: view.IdleDurationMs, IsDraining: view.IsDraining,
		})
	}
	for _, w := range demand.Waiting {
		if w.Kind != scheduler.GroupKind || len(usage.PlacementGroupLoad.PlacementGroupData) == autoscaling.MaxGroups {
			continue
		}
		if data := records.GroupTableData(store.Groups.Get(v, []byte(w.ID))); data != nil {
			usage.PlacementGroupLoad.PlacementGroupData = append(usage.PlacementGroupLoad.PlacementGroupData, data)
		}
	}
	return &raypb.GetAllResourceUsageReply{ResourceUsageData: usage}, err
}
