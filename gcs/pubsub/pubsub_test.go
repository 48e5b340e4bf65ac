package pubsub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/raysched/raysched/proto/raypb"
)

const (
	actors = raypb.ChannelType_GCS_ACTOR_CHANNEL
	logs   = raypb.ChannelType_RAY_LOG_CHANNEL
)

// reader polls as Ray's clients do.
type reader struct {
	t       *testing.T
	broker  *Broker
	request raypb.GcsSubscriberPollRequest
}

func subscribe(t *testing.T, b *Broker, name string, topics ...Topic) *reader {
	for _, topic := range topics {
		b.Subscribe(name, "", topic)
	}
	return &reader{t: t, broker: b, request: raypb.GcsSubscriberPollRequest{SubscriberId: []byte(name)}}
}

// peek returns the keys of one poll's messages, and acknowledges nothing.
func (r *reader) peek() (keys []string, last *raypb.GcsSubscriberPollReply) {
	r.t.Helper()
	sent, err := r.broker.Poll(r.t.Context(), &r.request)
	if err != nil {
		r.t.Fatal(err)
	}
	encoded, _ := sent.MarshalVT()
	last = &raypb.GcsSubscriberPollReply{}
	if err := last.UnmarshalVT(encoded); err != nil {
		r.t.Fatal(err)
	}
	for _, message := range last.PubMessages {
		keys = append(keys, string(message.KeyId))
	}
	return keys, last
}

func (r *reader) read() []string {
	r.t.Helper()
	keys, reply := r.peek()
	r.request.PublisherId, r.request.MaxProcessedSequenceId = reply.PublisherId, reply.PubMessages[len(keys)-1].SequenceId
	return keys
}

func (r *reader) expect(want ...string) {
	r.t.Helper()
	if got := r.read(); !slices.Equal(got, want) {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func publish(b *Broker, channel raypb.ChannelType, keys ...string) {
	for _, key := range keys {
		b.Publish(&raypb.PubMessage{ChannelType: channel, KeyId: []byte(key)})
	}
}

func TestSubscribersGetWhatMatchesOnceAndInOrder(t *testing.T) {
	b := New(t.Context())
	one := subscribe(t, b, "one", Topic{actors, "a"})
	all := subscribe(t, b, "all", Topic{Channel: actors}, Topic{actors, "a"})
	publish(b, actors, "a", "b", "a")
	publish(b, logs, "a")
	one.expect("a", "a")
	all.expect("a", "b", "a")
}

func TestMessagesAreKeptUntilThisPublisherIsAcknowledged(t *testing.T) {
	b := New(t.Context())
	r := subscribe(t, b, "r", Topic{Channel: actors})
	r.request.PublisherId, r.request.MaxProcessedSequenceId = []byte("an earlier leader"), 1000
	publish(b, actors, "a")
	r.peek()
	publish(b, actors, "b")
	r.expect("a", "b")
	publish(b, actors, "c")
	r.expect("c")
}

func TestASlowSubscriberLosesOldOutputButNoState(t *testing.T) {
	b := New(t.Context())
	r := subscribe(t, b, "r", Topic{Channel: actors}, Topic{Channel: logs})
	publish(b, actors, "state")
	line := &raypb.PubMessage_LogBatchMessage{LogBatchMessage: &raypb.LogBatch{Lines: []string{strings.Repeat("x", MaxBacklog/10)}}}
	for n := range 11 {
		b.Publish(&raypb.PubMessage{ChannelType: logs, KeyId: fmt.Append(nil, n), InnerMessage: line})
	}
	var got []string
	for !slices.Contains(got, "10") {
		got = append(got, r.read()...)
	}
	if got[0] != "state" || slices.Contains(got, "0") {
		t.Errorf("got %q, want the state and only the newer output", got)
	}
}

func TestACrowdSharesPollsButUrgentMailDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(t.Context())
		var r *reader
		for n := range 10 * crowd {
			r = subscribe(t, b, fmt.Sprint(n), Topic{Channel: logs}, Topic{actors, fmt.Sprint("own-", n)})
		}
		publish(b, logs, "first")
		r.expect("first")

		publish(b, logs, "second")
		time.AfterFunc(time.Millisecond, func() { publish(b, logs, "third") })
		r.expect("second", "third")

		before, own := time.Now(), fmt.Sprint("own-", 10*crowd-1)
		publish(b, logs, "fourth")
		publish(b, actors, own)
		if r.expect("fourth", own); time.Since(before) > 0 {
			t.Errorf("a message for one subscriber waited %s", time.Since(before))
		}
	})
}

func TestSubscribersEndWithTheirProcessOrTheirPolling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		b := New(ctx)
		b.Subscribe("in a worker", "worker", Topic{Channel: logs})
		b.Subscribe("idle", "", Topic{Channel: logs})
		go b.Poll(ctx, &raypb.GcsSubscriberPollRequest{SubscriberId: []byte("polling")}) //nolint:errcheck // ends with ctx
		if got := b.DropProcess("worker"); !slices.Equal(got, []string{"in a worker"}) {
			t.Errorf("the worker's death dropped %q", got)
		}
		time.Sleep(2 * Expiry)
		if got := b.DropIdle(time.Now().Add(-Expiry)); !slices.Equal(got, []string{"idle"}) {
			t.Errorf("expiry dropped %q", got)
		}
	})
}
