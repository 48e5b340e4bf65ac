package leader

import (
	"context"
	"time"

	"github.com/raysched/raysched/gcs/pubsub"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

// publish sends a message once this step is durable.
func (l *Leader) publish(message *raypb.PubMessage) {
	l.then(func() { l.Broker.Publish(message) })
}

// Tell prints text in the output of some jobs' drivers, or with no jobs in that of
// all, and in the log and the history.
func (l *Leader) Tell(jobs []id.Job, text string) { l.tell(TopicNotice, jobs, text) }

func (l *Leader) tell(topic Topic, jobs []id.Job, text string) {
	l.History.Add(time.Now(), topic, text)
	l.config.Logger.Info(text, "jobs", jobs)
	if len(jobs) == 0 {
		jobs = []id.Job{""}
	}
	for _, job := range jobs {
		message := "raysched: " + l.alike.distinguish(time.Now(), job, text)
		l.PublishError(&raypb.ErrorTableData{
			JobId: id.OrNil(job), Type: "raysched", ErrorMessage: message, Timestamp: float64(time.Now().UnixMilli()),
		})
	}
}

// PublishError sends an error to its job's driver, or for the nil job to all.
func (l *Leader) PublishError(report *raypb.ErrorTableData) {
	l.Broker.Publish(&raypb.PubMessage{
		ChannelType: raypb.ChannelType_RAY_ERROR_INFO_CHANNEL, KeyId: []byte(id.Job(id.OrNil(id.Job(report.JobId))).String()),
		InnerMessage: &raypb.PubMessage_ErrorInfoMessage{ErrorInfoMessage: report},
	})
}

func topicOf(row *logpb.Subscription) pubsub.Topic {
	return pubsub.Topic{Channel: row.Channel, Key: string(row.Key)}
}

// Subscribe carries out a subscriber's commands.
//
// After a change of leader, Ray's core clients subscribe again when told to. Its
// Python subscribers never do, so their subscriptions are stored.
func (l *Leader) Subscribe(ctx context.Context, batch *raypb.GcsSubscriberCommandBatchRequest) error {
	var changes []*logpb.Change
	for _, command := range batch.Commands {
		row := &logpb.Subscription{SubscriberId: batch.SubscriberId, Channel: command.ChannelType, Key: command.KeyId, WorkerId: batch.SenderId}
		subscribing := command.GetUnsubscribeMessage() == nil
		if subscribing {
			l.Broker.Subscribe(string(row.SubscriberId), id.Worker(row.WorkerId), topicOf(row))
		} else {
			l.Broker.Unsubscribe(string(row.SubscriberId), topicOf(row))
		}
		switch {
		case !pubsub.Lossy(row.Channel):
		case subscribing:
			changes = append(changes, store.Subscriptions.Put(row))
		default:
			changes = append(changes, store.Subscriptions.Delete(store.Subscriptions.Key(row)))
		}
	}
	if len(changes) == 0 {
		return l.Journal.Confirm(ctx)
	}
	_, err := l.Journal.Commit(ctx, changes...)
	return err
}

// dropSubscribersOf forgets those in a dead process, once they have been sent this
// step's messages.
func (l *Leader) dropSubscribersOf(process id.Worker) {
	l.then(func() { l.deleteSubscriptions(l.Broker.DropProcess(process)) })
}

func (l *Leader) expireSubscribers() {
	const every = time.Minute
	if l.now.Sub(l.subscribersChecked) >= every {
		l.subscribersChecked = l.now
		l.deleteSubscriptions(l.Broker.DropIdle(l.now.Add(-pubsub.Expiry)))
	}
}

// deleteSubscriptions is for any goroutine.
func (l *Leader) deleteSubscriptions(subscribers []string) {
	for _, subscriber := range subscribers {
		prefix := store.SubscriberKey([]byte(subscriber))
		for range store.Subscriptions.WithPrefix(l.Journal.Store().View(), prefix) {
			l.Journal.Append([]*logpb.Change{store.Subscriptions.DeletePrefix(prefix)}, nil)
			break
		}
	}
}
