package services

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

type autoscalerService struct {
	autoscalerpb.UnimplementedAutoscalerStateServiceServer
	leader *leader.Leader
}

// GetClusterStatus is what `ray status` prints.
func (s autoscalerService) GetClusterStatus(ctx context.Context, _ *autoscalerpb.GetClusterStatusRequest) (*autoscalerpb.GetClusterStatusReply, error) {
	state, err := s.resourceState(ctx)
	return &autoscalerpb.GetClusterStatusReply{ClusterResourceState: state}, err
}

func (s autoscalerService) GetClusterResourceState(ctx context.Context, _ *autoscalerpb.GetClusterResourceStateRequest) (*autoscalerpb.GetClusterResourceStateReply, error) {
	state, err := s.resourceState(ctx)
	return &autoscalerpb.GetClusterResourceStateReply{ClusterResourceState: state}, err
}

func (s autoscalerService) ReportAutoscalingState(_ context.Context, r *autoscalerpb.ReportAutoscalingStateRequest) (*autoscalerpb.ReportAutoscalingStateReply, error) {
	s.leader.AutoscalerReported(r.AutoscalingState)
	return &autoscalerpb.ReportAutoscalingStateReply{}, nil
}

func (s autoscalerService) resourceState(ctx context.Context) (*autoscalerpb.ClusterResourceState, error) {
	demand, err := s.leader.Demand(ctx)
	if err != nil {
		return nil, err
	}
	v, err := s.leader.Read(ctx)
	state := &autoscalerpb.ClusterResourceState{
		ClusterResourceStateVersion: demand.Now.UnixMicro(),
		ClusterSessionName:          store.Clusters.Get(v, store.ClusterKey).SessionName,
		PendingResourceRequests:     pendingRequests(demand),
		PendingGangResourceRequests: pendingGangs(demand),
	}
	groupsOn := map[id.Node]map[string]string{}
	for _, g := range demand.Groups {
		for _, leg := range g.Legs {
			if groupsOn[leg.Node] == nil {
				groupsOn[leg.Node] = map[string]string{}
			}
			groupsOn[leg.Node][groupLabel(g)] = ""
		}
	}
	for row := range store.Nodes.All(v) {
		node := s.nodeState(row)
		node.DynamicLabels, node.NodeStateVersion = groupsOn[id.Node(node.NodeId)], state.ClusterResourceStateVersion
		state.NodeStates = append(state.NodeStates, node)
	}
	return state, err
}

func (s autoscalerService) nodeState(row *logpb.Node) *autoscalerpb.NodeState {
	info := row.Info
	node := &autoscalerpb.NodeState{
		NodeId: info.NodeId, InstanceId: info.InstanceId, RayNodeTypeName: info.NodeTypeName, InstanceTypeName: info.InstanceTypeName,
		NodeIpAddress: info.NodeManagerAddress, Labels: info.Labels, Status: autoscalerpb.NodeStatus_DEAD,
	}
	if info.State == raypb.GcsNodeInfo_DEAD {
		return node
	}
	view := viewOf(s.leader, row)
	node.TotalResources, node.AvailableResources, node.NodeActivity = view.ResourcesTotal, view.ResourcesAvailable, view.NodeActivity
	switch {
	case view.IsDraining:
		node.Status = autoscalerpb.NodeStatus_DRAINING
	case view.IdleDurationMs > 0:
		node.Status, node.IdleDurationMs = autoscalerpb.NodeStatus_IDLE, view.IdleDurationMs
	default:
		node.Status = autoscalerpb.NodeStatus_RUNNING
	}
	return node
}

func (s autoscalerService) DrainNode(ctx context.Context, r *autoscalerpb.DrainNodeRequest) (*autoscalerpb.DrainNodeReply, error) {
	node, err := id.Parse[id.Node](r.NodeId)
	if r.DeadlineTimestampMs < 0 {
		err = fmt.Errorf("the deadline %s is before 1970", time.UnixMilli(r.DeadlineTimestampMs).UTC())
	}
	// A raylet aborts on a reason that it does not know.
	if r.Reason != raypb.DrainNodeReason_DRAIN_NODE_REASON_IDLE_TERMINATION && r.Reason != raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION {
		err = fmt.Errorf("%s is not a reason to drain a node", r.Reason)
	}
	if err = cmp.Or(err, checkText(r)); err != nil {
		return nil, invalid(err)
	}
	raylet, err := s.leader.Raylet(ctx, node)
	if raylet == nil {
		return &autoscalerpb.DrainNodeReply{IsAccepted: true}, err
	}
	drain := &raypb.DrainRayletRequest{Reason: r.Reason, ReasonMessage: r.ReasonMessage, DeadlineTimestampMs: r.DeadlineTimestampMs}
	answer, err := raylet.Drain(ctx, drain)
	if err != nil {
		return &autoscalerpb.DrainNodeReply{RejectionReasonMessage: fmt.Sprintf("the node did not answer: %v", err)}, nil
	}
	if answer.IsAccepted {
		err = s.leader.NodeDraining(ctx, node, drain)
	}
	return &autoscalerpb.DrainNodeReply{IsAccepted: answer.IsAccepted, RejectionReasonMessage: answer.RejectionReasonMessage}, err
}
