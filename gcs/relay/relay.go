// Package relay passes each raylet's view of its resources on to all the others.
//
// This is the largest cost in a large cluster, so views go out in rounds. A view
// is encoded once; a round is one buffer, shared by every reader that is up to
// date; and a reader that has fallen behind gets only each node's newest view.
// Rounds follow each other at once in a small cluster, and more slowly as the
// number of readers grows.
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
	gapPerReader = 150 * time.Microsecond
	maxGap       = 2 * time.Second
)

// Relay holds the newest message of each type from each node.
type Relay struct {
	mu      sync.Mutex
	entries map[source]*entry
	// sent lists the entries by the round that last carried them, oldest first.
	sent    list.List
	pending []*entry
	readers int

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
	return &Relay{entries: map[source]*entry{}, nextRound: make(chan struct{}), batches: map[uint64]*batch{}}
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
	e.newest = message
	if !e.pending {
		if len(r.pending) == 0 {
			gap := min(time.Duration(r.readers)*gapPerReader, maxGap)
			time.AfterFunc(time.Until(r.roundAt.Add(gap)), r.beginRound)
		}
		e.pending, r.pending = true, append(r.pending, e)
	}
	return true
}

// View returns a node's newest view, or nil if it has sent none.
func (r *Relay) View(node id.Node) *syncerpb.ResourceViewSyncMessage {
	r.mu.Lock()
	var newest *syncerpb.RaySyncMessage
	if e := r.entries[source{node, syncerpb.MessageType_RESOURCE_VIEW}]; e != nil {
		newest = e.newest
	}
	r.mu.Unlock()
	view := &syncerpb.ResourceViewSyncMessage{}
	if newest == nil || view.UnmarshalVT(newest.SyncMessage) != nil {
		return nil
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
	r.countReader(+1)
	defer r.countReader(-1)
	var had uint64
	for {
		r.mu.Lock()
		news, next := r.batchSince(had), r.nextRound
		had = r.round
		r.mu.Unlock()
		if pieces := news.without(reader); len(pieces) > 0 {
			if err := send(&pieces); err != nil {
				return err
			}
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Relay) countReader(change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readers += change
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
