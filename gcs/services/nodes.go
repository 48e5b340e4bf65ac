package services

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

// rayVersion is the release whose protocol this is.
const rayVersion = "2.54.0"

type nodeService struct {
	raypb.UnimplementedNodeInfoGcsServiceServer
	leader *leader.Leader
}

func (s nodeService) GetClusterId(context.Context, *raypb.GetClusterIdRequest) (*raypb.GetClusterIdReply, error) {
	return &raypb.GetClusterIdReply{ClusterId: s.leader.ClusterID()}, nil
}

func (s nodeService) RegisterNode(ctx context.Context, r *raypb.RegisterNodeRequest) (*raypb.RegisterNodeReply, error) {
	err := checkText(r)
	if err == nil {
		err = s.leader.RegisterNode(ctx, r.NodeInfo)
	}
	status, err := outcome(err)
	return &raypb.RegisterNodeReply{Status: status}, err
}

func (s nodeService) UnregisterNode(ctx context.Context, r *raypb.UnregisterNodeRequest) (*raypb.UnregisterNodeReply, error) {
	node, err := id.Parse[id.Node](r.NodeId)
	if err = cmp.Or(err, checkText(r)); err != nil {
		return &raypb.UnregisterNodeReply{Status: wire.Refusal(err)}, nil
	}
	return &raypb.UnregisterNodeReply{}, s.leader.UnregisterNode(ctx, node, r.NodeDeathInfo)
}

// DrainNode is the older autoscaler's call, which shuts nodes down outright.
func (s nodeService) DrainNode(ctx context.Context, r *raypb.DrainNodeRequest) (*raypb.DrainNodeReply, error) {
	reply := &raypb.DrainNodeReply{}
	for _, node := range r.DrainNodeData {
		raylet, err := s.leader.Raylet(ctx, id.Node(node.NodeId))
		if err != nil {
			return nil, err
		}
		if raylet != nil {
			raylet.Shutdown()
		}
		reply.DrainNodeStatus = append(reply.DrainNodeStatus, &raypb.DrainNodeStatus{NodeId: node.NodeId})
	}
	return reply, nil
}

func (s nodeService) GetAllNodeInfo(ctx context.Context, r *raypb.GetAllNodeInfoRequest) (*raypb.GetAllNodeInfoReply, error) {
	v, err := s.leader.Read(ctx)
	rows, total := store.Nodes.All(v), int64(0)
	if len(r.NodeSelectors) == 1 && r.NodeSelectors[0].GetNodeId() != nil {
		// Every worker looks up its own node when it starts.
		rows, total = store.Nodes.WithPrefix(v, r.NodeSelectors[0].GetNodeId()), s.leader.ListedNodes()
	}
	found := list(rows, r.GetLimit(), func(row *logpb.Node) (*raypb.GcsNodeInfo, bool) {
		selects := func(selector *raypb.GetAllNodeInfoRequest_NodeSelector) bool { return selectsNode(selector, row.Info) }
		wanted := (r.StateFilter == nil || *r.StateFilter == row.Info.State) && (len(r.NodeSelectors) == 0 || slices.ContainsFunc(r.NodeSelectors, selects))
		if !wanted {
			return nil, false
		}
		return s.withActivity(row), true
	})
	total = max(total, found.total)
	return &raypb.GetAllNodeInfoReply{NodeInfoList: found.items, Total: total, NumFiltered: found.filtered + total - found.total}, err
}

func selectsNode(selector *raypb.GetAllNodeInfoRequest_NodeSelector, info *raypb.GcsNodeInfo) bool {
	switch by := selector.GetNodeSelector().(type) {
	case *raypb.GetAllNodeInfoRequest_NodeSelector_NodeId:
		return bytes.Equal(by.NodeId, info.NodeId)
	case *raypb.GetAllNodeInfoRequest_NodeSelector_NodeName:
		return by.NodeName == info.NodeName
	case *raypb.GetAllNodeInfoRequest_NodeSelector_NodeIpAddress:
		return by.NodeIpAddress == info.NodeManagerAddress
	case *raypb.GetAllNodeInfoRequest_NodeSelector_IsHeadNode:
		return by.IsHeadNode == info.IsHeadNode
	}
	return true
}

// withActivity adds to a node's entry whether it is idle, busy or draining.
func (s nodeService) withActivity(row *logpb.Node) *raypb.GcsNodeInfo {
	view := s.leader.Relay.View(id.Node(row.Info.NodeId))
	if view == nil {
		return row.Info
	}
	info := proto.CloneOf(row.Info)
	switch {
	case view.IsDraining || row.Drain != nil:
		info.StateSnapshot = &raypb.NodeSnapshot{State: raypb.NodeSnapshot_DRAINING}
	case view.IdleDurationMs > 0:
		info.StateSnapshot = &raypb.NodeSnapshot{State: raypb.NodeSnapshot_IDLE, IdleDurationMs: view.IdleDurationMs}
	default:
		info.StateSnapshot = &raypb.NodeSnapshot{State: raypb.NodeSnapshot_ACTIVE, NodeActivity: view.NodeActivity}
	}
	return info
}

// GetAllNodeAddressAndLiveness is the one listing that shows sinks.
func (s nodeService) GetAllNodeAddressAndLiveness(ctx context.Context, r *raypb.GetAllNodeAddressAndLivenessRequest) (*raypb.GetAllNodeAddressAndLivenessReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.GetAllNodeAddressAndLivenessReply{}
	add := func(node *raypb.GcsNodeAddressAndLiveness) {
		if node != nil && (r.StateFilter == nil || *r.StateFilter == node.State) && (r.GetLimit() <= 0 || int64(len(reply.NodeInfoList)) < r.GetLimit()) {
			reply.NodeInfoList = append(reply.NodeInfoList, node)
		}
	}
	for _, node := range r.NodeIds {
		add(livenessOf(v, node))
	}
	if len(r.NodeIds) == 0 {
		for row := range store.Nodes.All(v) {
			add(records.Liveness(row.Info))
		}
		for row := range store.Sinks.All(v) {
			add(row.Address)
		}
	}
	return reply, err
}

func livenessOf(v store.View, node []byte) *raypb.GcsNodeAddressAndLiveness {
	if row := store.Nodes.Get(v, node); row != nil {
		return records.Liveness(row.Info)
	}
	return store.Sinks.Get(v, node).GetAddress()
}

func (s nodeService) CheckAlive(ctx context.Context, r *raypb.CheckAliveRequest) (*raypb.CheckAliveReply, error) {
	v, err := s.leader.Read(ctx)
	reply := &raypb.CheckAliveReply{RayVersion: rayVersion}
	for _, node := range r.NodeIds {
		liveness := livenessOf(v, node)
		reply.RayletAlive = append(reply.RayletAlive, liveness != nil && liveness.State == raypb.GcsNodeInfo_ALIVE)
	}
	return reply, err
}
