package sim

import (
	"time"

	"github.com/tidwall/btree"
)

// eventKind orders the events of one instant: room frees before more is asked for.
type eventKind uint8

const (
	finishEvent eventKind = iota
	abandonEvent
	faultEvent
	bootEvent
	leaveEvent
	arriveEvent
	impatienceEvent
	scaleEvent
)

// event is something to do about the item, node or fault with an index.
type event struct {
	at      time.Duration
	kind    eventKind
	boost   int8
	subject int32
}

func (e event) before(other event) bool {
	switch {
	case e.at != other.at:
		return e.at < other.at
	case e.kind != other.kind:
		return e.kind < other.kind
	case e.boost != other.boost:
		return e.boost > other.boost
	}
	return e.subject < other.subject
}

// agenda is the events to come.
type agenda struct{ events *btree.BTreeG[event] }

func newAgenda() agenda {
	return agenda{btree.NewBTreeGOptions(event.before, btree.Options{NoLocks: true})}
}

func (a agenda) add(e event)    { a.events.Set(e) }
func (a agenda) remove(e event) { a.events.Delete(e) }

// first returns the next event, or one that never comes.
func (a agenda) first() event {
	if e, found := a.events.Min(); found {
		return e
	}
	return event{at: never}
}
