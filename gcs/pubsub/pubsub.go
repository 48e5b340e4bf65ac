// Package pubsub delivers Ray's channels to long-polling subscribers.
//
// A subscriber gets the messages that match its subscriptions in the order in
// which they were published, and each is kept until a later poll acknowledges it.
// A message is encoded once, however many get it. Nothing here is durable: a new
// leader starts a new [Broker], whose id tells clients to start counting again.
//
// A subscriber that falls [MaxBacklog] behind loses its oldest log lines and
// errors, and one that stops polling for [Expiry] is forgotten.
package pubsub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

const (
	// MaxBacklog is how many bytes may wait for one subscriber.
	MaxBacklog = 64 << 20
	// Expiry is how long a subscriber may go without polling.
	Expiry = 5 * time.Minute

	maxReply = 4 << 20
	// A crowd of subscribers is woken at most once a pause, so that a burst of
	// messages shares its polls. The pause grows with the crowd.
	crowd              = 32
	pausePerSubscriber = 500 * time.Microsecond
	maxPause           = 2 * time.Second
)

// Topic is one key of a channel, or with no key the whole channel.
type Topic struct {
	Channel raypb.ChannelType
	Key     string
}

// Broker holds the subscriptions and mailboxes of one leader.
type Broker struct {
	ctx context.Context
	id  []byte

	mu          sync.Mutex
	sequence    int64
	subscribers map[string]*subscriber
	topics      map[Topic]map[*subscriber]struct{}
	byWorker    map[id.Worker]map[*subscriber]struct{}
	paused      []*subscriber // have mail, and will be woken together
	crowdWoken  time.Time
}

type subscriber struct {
	id      string
	worker  id.Worker
	topics  map[Topic]struct{}
	mailbox []*letter
	backlog int
	// paused says that the subscriber waits for a crowd, unless it has urgent mail.
	paused, urgent bool
	// wake is closed to end the poll in progress; it is nil if there is none.
	wake     chan struct{}
	lastSeen time.Time
}

type letter struct {
	sequence int64
	// encoded is a poll's reply that holds just this message. Such replies join
	// into one by concatenation.
	encoded []byte
	// lossy marks a message that no client's state depends on.
	lossy bool
}

// New returns a broker with a fresh publisher id. Polls fail once ctx ends.
func New(ctx context.Context) *Broker {
	publisher := make([]byte, id.NodeSize)
	_, _ = rand.Read(publisher) // never fails
	return &Broker{
		ctx:         ctx,
		id:          publisher,
		subscribers: map[string]*subscriber{},
		topics:      map[Topic]map[*subscriber]struct{}{},
		byWorker:    map[id.Worker]map[*subscriber]struct{}{},
	}
}

func (b *Broker) subscriber(subscriberID string) *subscriber {
	s := b.subscribers[subscriberID]
	if s == nil {
		s = &subscriber{id: subscriberID, topics: map[Topic]struct{}{}}
		b.subscribers[subscriberID] = s
	}
	s.lastSeen = time.Now()
	return s
}

// Subscribe adds a subscription. worker, if known, is the process that the
// subscriber lives in.
func (b *Broker) Subscribe(subscriberID string, worker id.Worker, topic Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.subscriber(subscriberID)
	if s.worker == "" && worker != "" {
		s.worker = worker
		link(b.byWorker, worker, s)
	}
	s.topics[topic] = struct{}{}
	link(b.topics, topic, s)
}

// Unsubscribe ends a subscription.
func (b *Broker) Unsubscribe(subscriberID string, topic Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.subscribers[subscriberID]; s != nil {
		delete(s.topics, topic)
		unlink(b.topics, topic, s)
	}
}

func link[K comparable](index map[K]map[*subscriber]struct{}, key K, s *subscriber) {
	if index[key] == nil {
		index[key] = map[*subscriber]struct{}{}
	}
	index[key][s] = struct{}{}
}

func unlink[K comparable](index map[K]map[*subscriber]struct{}, key K, s *subscriber) {
	if delete(index[key], s); len(index[key]) == 0 {
		delete(index, key)
	}
}

// Publish sends a message, and sets its sequence id.
func (b *Broker) Publish(message *raypb.PubMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	whole := b.topics[Topic{Channel: message.ChannelType}]
	var keyed map[*subscriber]struct{}
	if len(message.KeyId) > 0 {
		keyed = b.topics[Topic{message.ChannelType, string(message.KeyId)}]
	}
	audience := len(whole) + len(keyed)
	if audience == 0 {
		return
	}
	b.sequence++
	message.SequenceId = b.sequence
	encoded, _ := (&raypb.GcsSubscriberPollReply{PubMessages: []*raypb.PubMessage{message}}).MarshalVT() // fails on no message of ours
	l := &letter{b.sequence, encoded, Lossy(message.ChannelType)}
	for s := range whole {
		b.deliver(s, l, audience)
	}
	for s := range keyed {
		if _, served := whole[s]; !served {
			b.deliver(s, l, audience)
		}
	}
}

// Lossy reports whether a channel carries output for people, and not state.
func Lossy(channel raypb.ChannelType) bool {
	switch channel {
	case raypb.ChannelType_RAY_LOG_CHANNEL, raypb.ChannelType_RAY_ERROR_INFO_CHANNEL, raypb.ChannelType_RAY_NODE_RESOURCE_USAGE_CHANNEL:
		return true
	}
	return false
}

func (b *Broker) deliver(s *subscriber, l *letter, audience int) {
	s.mailbox = append(s.mailbox, l)
	if s.backlog += len(l.encoded); s.backlog > MaxBacklog {
		s.shed()
	}
	switch {
	case audience <= crowd:
		s.urgent = true
		s.endPoll()
	case !s.paused:
		if len(b.paused) == 0 {
			pause := min(time.Duration(audience)*pausePerSubscriber, maxPause)
			time.AfterFunc(time.Until(b.crowdWoken.Add(pause)), b.endPause)
		}
		s.paused, b.paused = true, append(b.paused, s)
	}
}

func (b *Broker) endPause() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.paused {
		if s.paused = false; len(s.mailbox) > 0 {
			s.endPoll()
		}
	}
	b.paused, b.crowdWoken = nil, time.Now()
}

// shed drops the oldest lossy messages, down to half the limit so that it is not
// needed again at once. State is never dropped: it grows only with the cluster's
// own activity, and only until the subscriber expires.
func (s *subscriber) shed() {
	if !s.mailbox[len(s.mailbox)-1].lossy {
		return
	}
	s.mailbox = slices.DeleteFunc(s.mailbox, func(l *letter) bool {
		drop := l.lossy && s.backlog > MaxBacklog/2
		if drop {
			s.backlog -= len(l.encoded)
		}
		return drop
	})
}

func (s *subscriber) endPoll() {
	if s.wake != nil {
		close(s.wake)
		s.wake = nil
	}
}

// Poll waits for messages. A newer poll by the same subscriber ends this one.
func (b *Broker) Poll(ctx context.Context, request *raypb.GcsSubscriberPollRequest) (*raypb.GcsSubscriberPollReply, error) {
	b.mu.Lock()
	s := b.subscriber(string(request.SubscriberId))
	s.endPoll()
	if bytes.Equal(request.PublisherId, b.id) {
		s.acknowledge(request.MaxProcessedSequenceId)
	}
	if len(s.mailbox) == 0 || s.paused && !s.urgent {
		wake := make(chan struct{})
		s.wake = wake
		b.mu.Unlock()
		select {
		case <-wake:
		case <-ctx.Done():
		case <-b.ctx.Done():
		}
		b.mu.Lock()
		if s.lastSeen = time.Now(); s.wake == wake {
			s.wake = nil
		}
	}
	s.urgent = false
	pieces := make([][]byte, 0, len(s.mailbox))
	for size := 0; len(pieces) < len(s.mailbox) && size < maxReply; size += len(pieces[len(pieces)-1]) {
		pieces = append(pieces, s.mailbox[len(pieces)].encoded)
	}
	b.mu.Unlock()
	if err := cmp.Or(ctx.Err(), b.ctx.Err()); err != nil {
		return nil, err
	}
	// Unknown fields are written out as they are, which is what spares encoding.
	reply := &raypb.GcsSubscriberPollReply{PublisherId: b.id}
	reply.ProtoReflect().SetUnknown(bytes.Join(pieces, nil))
	return reply, nil
}

func (s *subscriber) acknowledge(sequence int64) {
	done := 0
	for ; done < len(s.mailbox) && s.mailbox[done].sequence <= sequence; done++ {
		s.backlog -= len(s.mailbox[done].encoded)
	}
	clear(s.mailbox[:done])
	if s.mailbox = s.mailbox[done:]; len(s.mailbox) == 0 {
		s.mailbox = nil
	}
}

// DropProcess forgets the subscribers in a worker or raylet that has died, and
// returns their ids.
func (b *Broker) DropProcess(process id.Worker) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var dropped []string
	if s := b.subscribers[string(process)]; s != nil {
		dropped = append(dropped, b.drop(s))
	}
	for s := range b.byWorker[process] {
		dropped = append(dropped, b.drop(s))
	}
	return dropped
}

// DropIdle forgets the subscribers that have not polled since a time, and returns
// their ids.
func (b *Broker) DropIdle(since time.Time) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var dropped []string
	for _, s := range b.subscribers {
		if s.wake == nil && s.lastSeen.Before(since) {
			dropped = append(dropped, b.drop(s))
		}
	}
	return dropped
}

// drop leaves a poll in progress alone: a raylet that was declared dead must
// still hear of it.
func (b *Broker) drop(s *subscriber) string {
	for topic := range s.topics {
		unlink(b.topics, topic, s)
	}
	unlink(b.byWorker, s.worker, s)
	delete(b.subscribers, s.id)
	return s.id
}
