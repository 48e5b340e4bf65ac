package scheduler

import (
	"cmp"
	"time"

	"github.com/raysched/raysched/scheduler/placer"
)

// stepBudget bounds the bundles and requests that one step tries to place, so
// that a long queue never keeps events waiting.
const stepBudget = 2048

// rank is a place in the queue. No two tickets share one.
type rank struct {
	repair bool
	boost  int
	seq    uint64
}

func (r rank) before(other rank) bool {
	if r.repair != other.repair {
		return r.repair
	}
	return cmp.Or(cmp.Compare(other.boost, r.boost), cmp.Compare(r.seq, other.seq)) < 0
}

// ticket is the standing of a tenant or a group in the queue.
type ticket struct {
	heapPlace
	rank
	tenant *tenant // one of the two is set
	group  *group

	class *class // nil unless queued
	since time.Time
	// refusedBy are nodes to pass over for a while.
	refusedBy set[*node]
	refusals  int
}

func (t *ticket) before(other *ticket) bool { return t.rank.before(other.rank) }

func (t *ticket) work() *Work {
	if t.group != nil {
		return t.group.Work
	}
	return t.tenant.work
}

// class is the waiting work that is placed alike. If its first ticket does not
// fit, none does, so only that one is ever tried. A class is either due for a try
// or parked until something happens that could help it.
type class struct {
	heapPlace
	key     string
	tickets minHeap[*ticket]
	wish    wish

	list     *waitlist // while parked, if room on a node could help
	parkedAt rank
	parked   bool
	holding  holdHistory
}

func (c *class) position() rank { return c.tickets[0].rank }

// turn is something due in the queue's order: a class to try, or a waitlist to
// look further down.
type turn interface {
	position() rank
	place() *heapPlace
	before(turn) bool
}

func (c *class) before(other turn) bool { return c.position().before(other.position()) }

type queue struct {
	classes map[string]*class
	due     minHeap[turn]
	lists   map[anchor]map[size]*waitlist
	repairs set[*group]
	// topics are the parked classes that wait for something other than room: a
	// change in a node, a group, a bundle or a circle.
	topics map[any]set[*class]
}

func newQueue() queue {
	return queue{
		classes: map[string]*class{}, lists: map[anchor]map[size]*waitlist{},
		repairs: set[*group]{}, topics: map[any]set[*class]{},
	}
}

func (q *queue) busy() bool { return len(q.due) > 0 }

// enqueue makes a ticket wait in the class with that key. wish is called only
// for a new class.
func (s *Scheduler) enqueue(t *ticket, key []byte, wish func() wish) {
	q := &s.queue
	c := q.classes[string(key)]
	if c == nil {
		c = &class{key: string(key), wish: wish()}
		q.classes[c.key] = c
	}
	if t.since.IsZero() {
		t.since = s.now
	}
	t.class = c
	c.tickets.put(t)
	if c.tickets[0] == t {
		q.wake(c)
	}
	s.published.version++
	s.published.waiting.Set(t.seq, Waiter{Work: t.work(), Since: t.since, Class: c.key})
	if t.repair {
		q.repairs.add(t.group)
	}
}

// dequeue takes a ticket out of the queue, if it is in it.
func (s *Scheduler) dequeue(t *ticket) {
	q, c := &s.queue, t.class
	if c == nil {
		return
	}
	wasFirst := c.tickets[0] == t
	c.tickets.remove(t)
	t.class = nil
	switch {
	case len(c.tickets) == 0:
		q.unpark(c)
		q.due.remove(c)
		delete(q.classes, c.key)
	case wasFirst:
		q.wake(c)
	}
	s.published.version++
	s.published.waiting.Delete(t.seq)
	if t.group != nil {
		delete(q.repairs, t.group)
		s.holds.ripe.Delete(t)
		s.dropHold(t.group)
	}
}

// wake makes a class, if there is one, due for a try.
func (q *queue) wake(c *class) {
	if c != nil {
		q.unpark(c)
		q.due.put(c)
	}
}

// signal wakes the classes that wait on a topic.
func (q *queue) signal(topic any) {
	if len(q.topics) == 0 {
		return
	}
	for c := range q.topics[topic] {
		q.wake(c)
	}
}

func (q *queue) park(c *class) {
	q.due.remove(c)
	c.parked = true
	for _, topic := range c.wish.topics {
		if q.topics[topic] == nil {
			q.topics[topic] = set[*class]{}
		}
		q.topics[topic].add(c)
	}
	if len(c.wish.asks) > 0 {
		q.list(c)
	}
}

func (q *queue) unpark(c *class) {
	if !c.parked {
		return
	}
	c.parked = false
	for _, topic := range c.wish.topics {
		if delete(q.topics[topic], c); len(q.topics[topic]) == 0 {
			delete(q.topics, topic)
		}
	}
	q.unlist(c)
}

// placeWaiting tries what is due, in the queue's order.
func (s *Scheduler) placeWaiting() {
	q := &s.queue
	for budget := stepBudget; budget > 0 && q.busy(); {
		switch next := q.due[0].(type) {
		case *waitlist:
			q.advance(next)
		case *class:
			t := next.tickets[0]
			if budget--; t.group != nil {
				budget -= len(t.group.Asked.Bundles) + t.group.gaveUp*stepBudget
			}
			if !s.tryWithHolds(t) {
				q.park(next)
				s.ripen(next)
			}
		}
	}
}

// try places a ticket's work, or fails it, and reports whether it did either.
func (s *Scheduler) try(t *ticket) bool {
	if t.group != nil {
		return s.placeGroup(t.group)
	}
	return s.placeTenant(t.tenant)
}

// passOver makes a ticket try other nodes than one that refused it, for a time
// that grows with each refusal.
func (s *Scheduler) passOver(t *ticket, n *node) {
	const first, longest = 50 * time.Millisecond, 4 * time.Second
	if t.refusedBy == nil {
		t.refusedBy = set[*node]{}
	}
	t.refusedBy.add(n)
	s.after(backoff(first, t.refusals, longest), func() {
		delete(t.refusedBy, n)
		s.queue.wake(t.class)
	})
	t.refusals++
}

// avoided returns the nodes that a ticket passes over, or nil if there are none.
func (t *ticket) avoided() *placer.NodeSet {
	var nodes *placer.NodeSet
	for n := range t.refusedBy {
		nodes = including(nodes, n)
	}
	return nodes
}

func including(nodes *placer.NodeSet, n *node) *placer.NodeSet {
	if nodes == nil {
		nodes = &placer.NodeSet{}
	}
	if !n.lost {
		nodes.Add(&n.entry)
	}
	return nodes
}
