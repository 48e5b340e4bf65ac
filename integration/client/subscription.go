package client

import (
	"bytes"
	"context"
	"strings"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

// Topic is a key on a channel; the empty key is all of them.
type Topic struct {
	Channel raypb.ChannelType
	Key     string
}

// Subscription is a stream of publications, for one goroutine at a time. Like a
// driver's subscription to errors and logs, it is never renewed.
type Subscription struct {
	service raypb.InternalPubSubGcsServiceClient
	poll    *raypb.GcsSubscriberPollRequest
	unread  []*raypb.PubMessage
}

// Subscribe starts to collect what is published from now on.
func (c *Client) Subscribe(ctx context.Context, topics ...Topic) (*Subscription, error) {
	request := &raypb.GcsSubscriberCommandBatchRequest{SubscriberId: newID(id.WorkerSize, "")}
	for _, topic := range topics {
		request.Commands = append(request.Commands, &raypb.Command{
			ChannelType: topic.Channel, KeyId: []byte(topic.Key),
			CommandMessageOneOf: &raypb.Command_SubscribeMessage{SubscribeMessage: &raypb.SubMessage{}},
		})
	}
	if _, err := wire.Checked(c.pubsub.GcsSubscriberCommandBatch(ctx, request)); err != nil {
		return nil, err
	}
	return &Subscription{service: c.pubsub, poll: &raypb.GcsSubscriberPollRequest{SubscriberId: request.SubscriberId}}, nil
}

// Next waits for the next publication.
func (s *Subscription) Next(ctx context.Context) (*raypb.PubMessage, error) {
	for len(s.unread) == 0 {
		reply, err := wire.Checked(s.service.GcsSubscriberPoll(ctx, s.poll))
		if err != nil {
			return nil, err
		}
		if len(reply.PublisherId) > 0 && !bytes.Equal(reply.PublisherId, s.poll.PublisherId) {
			s.poll.PublisherId, s.poll.MaxProcessedSequenceId = reply.PublisherId, 0
		}
		for _, message := range reply.PubMessages {
			if message.SequenceId > s.poll.MaxProcessedSequenceId {
				s.poll.MaxProcessedSequenceId = message.SequenceId
				s.unread = append(s.unread, message)
			}
		}
	}
	next := s.unread[0]
	s.unread = s.unread[1:]
	return next, nil
}

// Output is what a job's driver would print, for one goroutine at a time.
type Output struct {
	job          id.Job
	subscription *Subscription
}

// Output subscribes to errors and logs from now on.
func (j *Job) Output(ctx context.Context) (*Output, error) {
	subscription, err := j.client.Subscribe(ctx, Topic{Channel: raypb.ChannelType_RAY_ERROR_INFO_CHANNEL}, Topic{Channel: raypb.ChannelType_RAY_LOG_CHANNEL})
	if err != nil {
		return nil, err
	}
	return &Output{j.id, subscription}, nil
}

// Next waits for an error message or a batch of log lines that is meant for this
// job or for all.
func (o *Output) Next(ctx context.Context) (string, error) {
	for {
		message, err := o.subscription.Next(ctx)
		if err != nil {
			return "", err
		}
		if failure := message.GetErrorInfoMessage(); failure != nil {
			if job, _ := id.Optional[id.Job](failure.JobId); job == "" || job == o.job {
				return failure.ErrorMessage, nil
			}
		} else if logs := message.GetLogBatchMessage(); logs.GetJobId() == "" || logs.GetJobId() == o.job.String() {
			return strings.Join(logs.GetLines(), "\n"), nil
		}
	}
}
