package relay

import (
	"slices"

	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

const (
	// fullBatch is the size at which a batch takes no more messages. It bounds what a
	// reader that has stalled keeps in memory.
	fullBatch = 128 << 10
	// Messages smaller than this are copied together, as each piece costs each reader.
	smallMessage = 1 << 10
)

// batch is consecutive messages, encoded.
type batch struct {
	// pieces are the small messages, joined, and then each of the others.
	pieces transport.Raw
	// spans are where each node's own messages lie, which it must not get back.
	spans map[source]span
	last  serial
	more  bool // messages follow that did not fit
}

type span struct{ piece, from, to int }

func (r *Relay) batchAfter(had serial) *batch {
	if b := r.batches[had]; b != nil {
		return b
	}
	b := &batch{pieces: transport.Raw{nil}, spans: map[source]span{}, last: had}
	size := 0
	r.sent.Ascend(had+1, func(_ serial, e *entry) bool {
		if b.more = size >= fullBatch; !b.more {
			b.add(e)
			size += len(e.encoded)
		}
		return !b.more
	})
	r.batches[had] = b
	return b
}

func (b *batch) add(e *entry) {
	b.last = e.serial
	if joined := b.pieces[0]; len(e.encoded) < smallMessage {
		b.spans[e.source] = span{0, len(joined), len(joined) + len(e.encoded)}
		b.pieces[0] = append(joined, e.encoded...)
	} else {
		b.spans[e.source] = span{len(b.pieces), 0, len(e.encoded)}
		b.pieces = append(b.pieces, e.encoded)
	}
}

// without returns the batch less one node's own messages.
func (b *batch) without(node id.Node) transport.Raw {
	view, commands := b.spans[source{node, kinds[0]}], b.spans[source{node, kinds[1]}]
	// The later is cut out first, so that the earlier stays where it is.
	later, earlier := view, commands
	if later.piece < earlier.piece || later.piece == earlier.piece && later.to < earlier.to {
		later, earlier = earlier, later
	}
	pieces := slices.Clone(b.pieces)
	for _, own := range [...]span{later, earlier} {
		if whole := pieces[own.piece]; own.to > 0 {
			pieces = slices.Replace(pieces, own.piece, own.piece+1, whole[:own.from], whole[own.to:])
		}
	}
	return slices.DeleteFunc(pieces, func(piece []byte) bool { return len(piece) == 0 })
}
