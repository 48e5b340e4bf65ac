// Package relay passes each raylet's view of its resources on to all the others.
//
// This is the largest cost in a large cluster, and most of it is per write, not per
// byte. So each reader is written to once a period, which grows with the number of
// readers, and gets only each node's newest view. Readers take their turns evenly
// through the period, so that relaying never crowds out other work; one whose turn
// found no news gets the next at once. A view is encoded once, and readers that are
// equally far behind share one buffer.
package relay

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

const (
	periodPerReader = 200 * time.Microsecond
	maxPeriod       = 2 * time.Second
	// turns is how many rounds a period has. Views become visible by rounds.
	turns = 16
)

// Relay holds the newest message of each type from each node.
type Relay struct {
	started time.Time

	mu      sync.Mutex
	entries map[source]*entry
	// sent lists the entries by the round that last carried them, oldest first.
	sent    list.List
	pending []*entry
	// readers are being fed now, and arrivals counts all that ever were.
	readers, arrivals int

	round     uint64
	roundAt   time.Time
	nextRound chan struct{}     // closed when the next round begins
	batches   map[uint64]*batch // this round's, by the round that a reader has had
}

type source struct {
	node id.Node
	kind syncerpb.MessageType
}

type entry struct {
	source
	newest  *syncerpb.RaySyncMessage
	arrived time.Time
	pending bool

	encoded []byte // as a batch of one; batches join by concatenation
	round   uint64
	place   *list.Element
}

type batch struct {
	data []byte
	// spans are where each node's own messages lie, which it must not get back.
	spans map[source][2]int
}

// New returns an empty relay.
func New() *Relay {
	return &Relay{started: time.Now(), entries: map[source]*entry{}, nextRound: make(chan struct{}), batches: map[uint64]*batch{}}
}

var kinds = [...]syncerpb.MessageType{syncerpb.MessageType_RESOURCE_VIEW, syncerpb.MessageType_COMMANDS}

// Admit lets a node's messages in.
func (r *Relay) Admit(node id.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kind := range kinds {
		if from := (source{node, kind}); r.entries[from] == nil {
			r.entries[from] = &entry{source: from}
		}
	}
}

// Forget drops a node's messages, and any that it sends from now on.
func (r *Relay) Forget(node id.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kind := range kinds {
		if e := r.entries[source{node, kind}]; e != nil {
			if e.pending = false; e.place != nil {
				r.sent.Remove(e.place)
			}
			delete(r.entries, e.source)
		}
	}
}

// Publish takes a message, and reports whether it is the newest of an admitted
// node.
func (r *Relay) Publish(message *syncerpb.RaySyncMessage) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[source{id.Node(message.NodeId), message.MessageType}]
	if e == nil || e.newest != nil && e.newest.Version >= message.Version {
		return false
	}
	e.newest, e.arrived = message, time.Now()
	if !e.pending {
		if len(r.pending) == 0 {
			time.AfterFunc(time.Until(r.roundAt.Add(r.period()/turns)), r.beginRound)
		}
		e.pending, r.pending = true, append(r.pending, e)
	}
	return true
}

// View returns a node's newest view, or nil if it has sent none. An idle node sends
// nothing more, so its idle time is brought up to date here.
func (r *Relay) View(node id.Node) *syncerpb.ResourceViewSyncMessage {
	r.mu.Lock()
	var newest *syncerpb.RaySyncMessage
	var arrived time.Time
	if e := r.entries[source{node, syncerpb.MessageType_RESOURCE_VIEW}]; e != nil {
		newest, arrived = e.newest, e.arrived
	}
	r.mu.Unlock()
	view := &syncerpb.ResourceViewSyncMessage{}
	if newest == nil || view.UnmarshalVT(newest.SyncMessage) != nil {
		return nil
	}
	if view.IdleDurationMs > 0 {
		view.IdleDurationMs += time.Since(arrived).Milliseconds()
	}
	return view
}

func (r *Relay) beginRound() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.round++
	r.roundAt = time.Now()
	for _, e := range r.pending {
		if !e.pending {
			continue // forgotten meanwhile
		}
		e.pending, e.round = false, r.round
		e.encoded, _ = (&syncerpb.RaySyncMessageBatch{Messages: []*syncerpb.RaySyncMessage{e.newest}}).MarshalVT() // fails on no message of ours
		if e.place == nil {
			e.place = r.sent.PushBack(e)
		} else {
			r.sent.MoveToBack(e.place)
		}
	}
	r.pending = nil
	clear(r.batches)
	close(r.nextRound)
	r.nextRound = make(chan struct{})
}

// Feed sends a node every other node's view, and then their changes, until send
// fails or ctx ends.
func (r *Relay) Feed(ctx context.Context, reader id.Node, send func(*transport.Raw) error) error {
	turn := r.join()
	defer r.leave()
	var had uint64
	for ctx.Err() == nil {
		r.mu.Lock()
		news, next, period := r.batchSince(had), r.nextRound, r.period()
		had = r.round
		r.mu.Unlock()
		pieces := news.without(reader)
		if len(pieces) == 0 {
			select {
			case <-next:
			case <-ctx.Done():
			}
			continue
		}
		if err := send(&pieces); err != nil {
			return err
		}
		// A plain sleep, as it is short and much cheaper than a select.
		time.Sleep(period - (time.Since(r.started)+period*time.Duration(turn)/turns)%period)
	}
	return ctx.Err()
}

func (r *Relay) period() time.Duration {
	return min(time.Duration(r.readers)*periodPerReader, maxPeriod)
}

// join counts a new reader, and returns its turn.
func (r *Relay) join() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readers++
	r.arrivals++
	return r.arrivals % turns
}

func (r *Relay) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readers--
}

func (r *Relay) batchSince(round uint64) *batch {
	if b := r.batches[round]; b != nil {
		return b
	}
	var news []*entry
	size := 0
	for place := r.sent.Back(); place != nil && place.Value.(*entry).round > round; place = place.Prev() {
		e := place.Value.(*entry)
		news, size = append(news, e), size+len(e.encoded)
	}
	b := &batch{data: make([]byte, 0, size), spans: make(map[source][2]int, len(news))}
	for _, e := range news {
		b.spans[e.source] = [2]int{len(b.data), len(b.data) + len(e.encoded)}
		b.data = append(b.data, e.encoded...)
	}
	r.batches[round] = b
	return b
}

// without returns the batch less one node's own messages.
func (b *batch) without(node id.Node) transport.Raw {
	view, commands := b.spans[source{node, kinds[0]}], b.spans[source{node, kinds[1]}]
	first, second := view, commands
	if second[1] < first[1] {
		first, second = second, first
	}
	var pieces transport.Raw
	for _, piece := range [...][]byte{b.data[:first[0]], b.data[first[1]:second[0]], b.data[second[1]:]} {
		if len(piece) > 0 {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}
