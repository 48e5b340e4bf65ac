// Package relay passes each raylet's view of its resources on to all the others.
//
// This is the largest cost in a large cluster, and most of it is per write, not per
// byte. So each reader is written to once a period, which grows with the number of
// readers, and gets only each node's newest view. Readers take their turns evenly
// through the period, so that relaying never crowds out other work; one whose turn
// found no news gets the next at once, and one who was sent much sits out a turn or two.
// A view is encoded once, and readers that are equally far behind share one buffer.
package relay

import (
	"context"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

const (
	periodPerReader = 160 * time.Microsecond
	maxPeriod       = 2 * time.Second
	// turns is how many rounds a period has. Views become visible by rounds.
	turns = 16
	// A reader sits out a turn for each busyPeriod messages that a period brings, up to
	// mostSkipped, so that a cluster in which every node changes leaves time for placing.
	busyPeriod, mostSkipped = 32, 2

	maxHold, holdCheck = time.Second, 10 * time.Millisecond
)

// Relay holds the newest message of each type from each node.
type Relay struct {
	started time.Time

	mu      sync.Mutex
	entries map[source]*entry
	// sent has the entries in the order in which their messages became visible.
	sent         btree.Map[serial, *entry]
	last         serial
	pending      []*entry
	pendingSince time.Time
	holds        int
	// readers are being fed now, and arrivals counts all that ever were.
	readers, arrivals int

	roundAt   time.Time
	nextRound chan struct{}     // closed when the next round begins
	batches   map[serial]*batch // this round's, by the last message that a reader has had
}

// serial numbers the messages as they become visible.
type serial uint64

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
	serial  serial
}

// New returns an empty relay.
func New() *Relay {
	return &Relay{started: time.Now(), entries: map[source]*entry{}, nextRound: make(chan struct{}), batches: map[serial]*batch{}}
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
			e.pending = false
			r.sent.Delete(e.serial)
			delete(r.entries, e.source)
		}
	}
	clear(r.batches)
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
			r.pendingSince = e.arrived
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

// Hold keeps new messages back until release is called, or for maxHold. It is for
// when many views are about to change again, so that relaying them now is wasted.
func (r *Relay) Hold() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holds++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.holds--
	}
}

func (r *Relay) beginRound() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holds > 0 && time.Since(r.pendingSince) < maxHold {
		time.AfterFunc(holdCheck, r.beginRound)
		return
	}
	r.roundAt = time.Now()
	for _, e := range r.pending {
		if !e.pending {
			continue // forgotten meanwhile
		}
		r.sent.Delete(e.serial)
		r.last++
		e.pending, e.serial = false, r.last
		e.encoded, _ = (&syncerpb.RaySyncMessageBatch{Messages: []*syncerpb.RaySyncMessage{e.newest}}).MarshalVT() // fails on no message of ours
		r.sent.Set(e.serial, e)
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
	var had, hadAtRest serial
	periods := 1 // that the last rest took
	for ctx.Err() == nil {
		r.mu.Lock()
		news, next, period := r.batchAfter(had), r.nextRound, r.period()
		r.mu.Unlock()
		pieces, more := news.without(reader), news.more
		if had = news.last; len(pieces) > 0 {
			if err := send(&pieces); err != nil {
				return err
			}
		}
		switch {
		case more:
		case len(pieces) > 0:
			periods, hadAtRest = 1+min(int(had-hadAtRest)/periods/busyPeriod, mostSkipped), had
			sinceTurn := (time.Since(r.started) + period*time.Duration(turn)/turns) % period
			// A plain sleep, as it is short and much cheaper than a select.
			time.Sleep(min(time.Duration(periods)*period, maxPeriod) - sinceTurn)
		default:
			select {
			case <-next:
			case <-ctx.Done():
			}
		}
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
