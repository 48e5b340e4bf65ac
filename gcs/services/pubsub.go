package services

import (
	"context"
	"errors"
	"fmt"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/pubsub"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
)

var errNoSubscriber = errors.New("the subscriber id is empty")

type pubsubService struct {
	raypb.UnimplementedInternalPubSubGcsServiceServer
	leader *leader.Leader
}

func (s pubsubService) GcsPublish(_ context.Context, r *raypb.GcsPublishRequest) (*raypb.GcsPublishReply, error) {
	if err := checkText(r); err != nil {
		return &raypb.GcsPublishReply{Status: wire.Refusal(err)}, nil
	}
	for _, message := range r.PubMessages {
		// A forged message about a node or an actor would make Ray's processes abort.
		if !pubsub.Lossy(message.ChannelType) {
			return &raypb.GcsPublishReply{Status: wire.Refusal(fmt.Errorf("only the GCS publishes on %s", message.ChannelType))}, nil
		}
	}
	for _, message := range r.PubMessages {
		s.leader.Broker.Publish(message)
	}
	return &raypb.GcsPublishReply{}, nil
}

func (s pubsubService) GcsSubscriberPoll(ctx context.Context, r *raypb.GcsSubscriberPollRequest) (*raypb.GcsSubscriberPollReply, error) {
	if len(r.SubscriberId) == 0 {
		return &raypb.GcsSubscriberPollReply{Status: wire.Refusal(errNoSubscriber)}, nil
	}
	return s.leader.Broker.Poll(ctx, r)
}

func (s pubsubService) GcsSubscriberCommandBatch(ctx context.Context, r *raypb.GcsSubscriberCommandBatchRequest) (*raypb.GcsSubscriberCommandBatchReply, error) {
	if len(r.SubscriberId) == 0 {
		return &raypb.GcsSubscriberCommandBatchReply{Status: wire.Refusal(errNoSubscriber)}, nil
	}
	return &raypb.GcsSubscriberCommandBatchReply{}, s.leader.Subscribe(ctx, r)
}
