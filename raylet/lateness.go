package raylet

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/resources/id"
)

// instant is the fleet's time in ticks. It wraps around, which differences survive.
type instant = uint32

const (
	tick = 100 * time.Microsecond
	// rememberedViews covers 51 s of constant change; anything later counts as that late.
	rememberedViews = 512
	latest          = time.Hour
	syncPoll        = 10 * time.Millisecond
)

func (f *Fleet) clock() instant { return instant(time.Since(f.epoch) / tick) }

// sentViews is when a node sent its latest views. Versions count from zero.
type sentViews struct {
	due   chan struct{}
	count atomic.Uint32
	at    [rememberedViews]atomic.Uint32
}

func (s *sentViews) record(now instant) (version int64) {
	next := s.count.Load()
	s.at[next%rememberedViews].Store(now)
	s.count.Store(next + 1)
	return int64(next)
}

func (s *sentViews) when(version uint32) instant {
	if count := s.count.Load(); count-version >= rememberedViews {
		version = count + 1 - rememberedViews
	}
	return s.at[version%rememberedViews].Load()
}

// receivedViews is how far a node has followed each of the others.
type receivedViews struct {
	mu   sync.Mutex
	next []uint32 // by the sender's ordinal: the first version not yet seen
}

// lateness is sharded so that readers seldom wait for each other.
type lateness [8]struct {
	mu        sync.Mutex
	histogram *hdrhistogram.Histogram
}

func newLatenessHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, latest.Microseconds(), 2)
}

func (n *Node) readViews(batch []byte) {
	roster, now := n.fleet.all(), n.fleet.clock()
	shard := &n.fleet.lateness[n.ordinal%len(n.fleet.lateness)]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if shard.histogram == nil {
		shard.histogram = newLatenessHistogram()
	}
	n.received.mu.Lock()
	defer n.received.mu.Unlock()
	if missing := len(roster) - len(n.received.next); missing > 0 {
		n.received.next = append(n.received.next, make([]uint32, missing)...)
	}
	each(batchMessagesField, func(message []byte) {
		sender, version := identify(message, roster)
		if sender == nil || version < n.received.next[sender.ordinal] {
			return
		}
		if oldest := n.received.next[sender.ordinal]; oldest > 0 {
			late := time.Duration(int32(now-sender.sent.when(oldest))) * tick
			_ = shard.histogram.RecordValue(min(max(late, 0), latest).Microseconds()) // within its range
		}
		n.received.next[sender.ordinal] = version + 1
	})(batch)
}

// identify returns the sender and version of a view from one of the fleet's nodes.
func identify(message []byte, roster []*Node) (sender *Node, version uint32) {
	for f := range fields(message) {
		switch {
		case f.number == syncVersionField:
			version = uint32(f.varint)
		case f.number == syncTypeField && f.varint != uint64(syncerpb.MessageType_RESOURCE_VIEW):
			return nil, 0
		case f.number == syncNodeField && len(f.bytes) == id.NodeSize:
			ordinal := int(binary.BigEndian.Uint32(f.bytes[ordinalOffset:]))
			if ordinal < len(roster) && string(roster[ordinal].id) == string(f.bytes) {
				sender = roster[ordinal]
			}
		}
	}
	return sender, version
}

// TakeLateness returns how late views have arrived since the last call, in
// microseconds. A view is timed from the sending of the oldest version that its
// reader had not seen, so a GCS gains nothing here by skipping versions. The
// first that a reader gets of each node is not timed.
func (f *Fleet) TakeLateness() *hdrhistogram.Histogram {
	all := newLatenessHistogram()
	for i := range f.lateness {
		shard := &f.lateness[i]
		shard.mu.Lock()
		if shard.histogram != nil {
			all.Merge(shard.histogram)
			shard.histogram.Reset()
		}
		shard.mu.Unlock()
	}
	return all
}

// AwaitViews waits until every living node has reported its changes, and every
// reader among them has the newest view of each of the others.
func (f *Fleet) AwaitViews(ctx context.Context) error {
	for {
		reader, sender := f.behind()
		if sender == nil {
			return nil
		}
		if !pause(ctx, syncPoll) {
			return fmt.Errorf("the newest view of node %q has not reached %s: %w", sender.name, reader, ctx.Err())
		}
	}
}

func (f *Fleet) behind() (lagging string, sender *Node) {
	nodes := f.Nodes()
	sent := make([]uint32, len(nodes))
	for i, n := range nodes {
		n.mu.Lock()
		due := n.viewDue
		n.mu.Unlock()
		if sent[i] = n.sent.count.Load(); due || sent[i] == 0 {
			return "the GCS", n
		}
	}
	for _, reader := range slices.Backward(nodes) { // the youngest are the likeliest to lag
		if sender := reader.lacks(nodes, sent); sender != nil {
			return fmt.Sprintf("node %q", reader.name), sender
		}
	}
	return "", nil
}

// lacks returns a sender of whose views a reader has not seen as many as were sent.
func (n *Node) lacks(senders []*Node, sent []uint32) *Node {
	if !n.reads {
		return nil
	}
	n.received.mu.Lock()
	defer n.received.mu.Unlock()
	for i, sender := range senders {
		if sender != n && (sender.ordinal >= len(n.received.next) || n.received.next[sender.ordinal] < sent[i]) {
			return sender
		}
	}
	return nil
}
