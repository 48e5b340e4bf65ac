package relay

import (
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

// fullBatch is the size at which a batch takes no more messages. It bounds what a
// reader that has stalled keeps in memory.
const fullBatch = 128 << 10

// batch is consecutive messages, encoded.
type batch struct {
	data []byte
	// spans are where each node's own messages lie, which it must not get back.
	spans map[source][2]int
	last  serial
	more  bool // messages follow that did not fit
}

func (r *Relay) batchAfter(had serial) *batch {
	if b := r.batches[had]; b != nil {
		return b
	}
	b := &batch{last: had}
	var news []*entry
	size := 0
	r.sent.Ascend(had+1, func(_ serial, e *entry) bool {
		if b.more = size >= fullBatch; !b.more {
			news, size, b.last = append(news, e), size+len(e.encoded), e.serial
		}
		return !b.more
	})
	b.data, b.spans = make([]byte, 0, size), make(map[source][2]int, len(news))
	for _, e := range news {
		b.spans[e.source] = [2]int{len(b.data), len(b.data) + len(e.encoded)}
		b.data = append(b.data, e.encoded...)
	}
	r.batches[had] = b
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
