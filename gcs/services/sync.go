package services

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

type syncService struct {
	syncerpb.UnimplementedRaySyncerServer
	leader *leader.Leader
}

func (s syncService) StartSync(stream syncerpb.RaySyncer_StartSyncServer) error {
	node, err := id.ParseHex[id.Node](transport.Header(stream.Context(), "node_id"))
	if err != nil {
		return invalid(fmt.Errorf("the node_id header: %w", err))
	}
	defer s.leader.NodeConnected(node, transport.Authority(stream.Context()))()
	ctx, end := context.WithCancelCause(s.leader.Context())
	defer end(nil)
	go func() { end(s.receive(stream, node)) }()
	err = s.leader.Relay.Feed(ctx, node, func(batch *transport.Raw) error { return stream.SendMsg(batch) })
	if cause := context.Cause(ctx); status.Code(cause) == codes.InvalidArgument {
		return cause
	}
	return err
}

func (s syncService) receive(stream syncerpb.RaySyncer_StartSyncServer, node id.Node) error {
	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, message := range batch.Messages {
			// After a change of leader, a raylet repeats what it knows of others too.
			if id.Node(message.NodeId) != node {
				continue
			}
			if message.MessageType != syncerpb.MessageType_RESOURCE_VIEW {
				s.leader.Relay.Publish(message)
				continue
			}
			var view syncerpb.ResourceViewSyncMessage
			if err := view.UnmarshalVT(message.SyncMessage); err != nil {
				return invalid(fmt.Errorf("the node's view is malformed: %w", err))
			}
			if s.leader.Relay.Publish(message) {
				s.leader.ObserveNode(node, wire.ParseView(view.ResourcesTotal, view.ResourcesAvailable, view.IsDraining))
			}
		}
	}
}
