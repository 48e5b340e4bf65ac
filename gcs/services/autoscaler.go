package services

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/raysched/raysched/gcs/autoscaling"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

type autoscalerService struct {
	autoscalerpb.UnimplementedAutoscalerStateServiceServer
	leader  *leader.Leader
	liaison *autoscaling.Liaison
}

// GetClusterStatus is what `ray status` prints.
func (s autoscalerService) GetClusterStatus(ctx context.Context, _ *autoscalerpb.GetClusterStatusRequest) (*autoscalerpb.GetClusterStatusReply, error) {
	demand, v, err := readDemand(ctx, s.leader)
	if err != nil {
		return nil, err
	}
	state := s.resourceState(v, demand.Now)
	state.PendingResourceRequests, state.PendingGangResourceRequests = demand.Tasks(), demand.Gangs()
	return &autoscalerpb.GetClusterStatusReply{ClusterResourceState: state, AutoscalingState: s.liaison.Report()}, nil
}

// GetClusterResourceState is what the autoscaler acts on.
func (s autoscalerService) GetClusterResourceState(ctx context.Context, _ *autoscalerpb.GetClusterResourceStateRequest) (*autoscalerpb.GetClusterResourceStateReply, error) {
	demand, v, err := readDemand(ctx, s.leader)
	if err != nil {
		return nil, err
	}
	state := s.resourceState(v, demand.Now)
	if jobs := s.liaison.Brief(state, demand, s.nodeTypes(v)); len(jobs) > 0 {
		s.leader.Tell(jobs, autoscaling.Advice)
	}
	return &autoscalerpb.GetClusterResourceStateReply{ClusterResourceState: state}, nil
}

func (s autoscalerService) ReportAutoscalingState(_ context.Context, r *autoscalerpb.ReportAutoscalingStateRequest) (*autoscalerpb.ReportAutoscalingStateReply, error) {
	if err := checkText(r); err != nil {
		return nil, invalid(err)
	}
	s.leader.AutoscalerReported(s.liaison.Hear(r.AutoscalingState))
	return &autoscalerpb.ReportAutoscalingStateReply{}, nil
}

// RequestClusterResourceConstraint is request_resources(). Each call replaces the last.
func (s autoscalerService) RequestClusterResourceConstraint(ctx context.Context, r *autoscalerpb.RequestClusterResourceConstraintRequest) (*autoscalerpb.RequestClusterResourceConstraintReply, error) {
	err := checkText(r)
	for _, counted := range r.ClusterResourceConstraint.GetResourceRequests() {
		if counted.Count < 0 {
			err = fmt.Errorf("%d is not a number of bundles", counted.Count)
		}
		for _, selector := range counted.Request.GetLabelSelectors() {
			for _, c := range selector.LabelConstraints {
				if resources.IsRule(c.LabelKey) {
					err = fmt.Errorf("request_resources() cannot take the selector %q, which no node type has; put it on the work", c.LabelKey)
				}
			}
		}
	}
	if err != nil {
		return nil, invalid(err)
	}
	return &autoscalerpb.RequestClusterResourceConstraintReply{}, s.save(ctx, userConstraint, r.ClusterResourceConstraint)
}

// readDemand returns the waiting work, and a view that has every node which that knows of.
func readDemand(ctx context.Context, l *leader.Leader) (autoscaling.Demand, store.View, error) {
	demand, err := l.Demand(ctx)
	if err == nil {
		err = l.Flush(ctx)
	}
	if err != nil {
		return autoscaling.Demand{}, store.View{}, err
	}
	return autoscaling.NewDemand(demand.Snapshot, demand.Queued), l.Journal.Store().View(), nil
}

// resourceState returns all of the state but the waiting work.
func (s autoscalerService) resourceState(v store.View, now time.Time) *autoscalerpb.ClusterResourceState {
	state := &autoscalerpb.ClusterResourceState{
		ClusterResourceStateVersion: now.UnixMicro(), LastSeenAutoscalerStateVersion: s.liaison.Report().GetAutoscalerStateVersion(),
		ClusterSessionName: store.Clusters.Get(v, store.ClusterKey).SessionName,
	}
	constraint := &autoscalerpb.ClusterResourceConstraint{}
	if constraint.UnmarshalVT(userConstraint.get(v)) == nil && len(constraint.ResourceRequests) > 0 {
		state.ClusterResourceConstraints = append(state.ClusterResourceConstraints, constraint)
	}
	for row := range store.Nodes.All(v) {
		node := s.nodeState(row)
		node.NodeStateVersion = state.ClusterResourceStateVersion
		state.NodeStates = append(state.NodeStates, node)
	}
	return state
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
	answer, err := s.leader.DrainNode(ctx, node, &raypb.DrainRayletRequest{
		Reason: r.Reason, ReasonMessage: r.ReasonMessage, DeadlineTimestampMs: r.DeadlineTimestampMs,
	})
	return &autoscalerpb.DrainNodeReply{IsAccepted: answer.GetIsAccepted(), RejectionReasonMessage: answer.GetRejectionReasonMessage()}, err
}
