package scheduler

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// waitlist is the parked classes that share an anchor and a size, in the queue's
// order.
//
// When nodes gain room, the list is walked from the top, one class at a time and
// interleaved with all else that is due. The walk ends as soon as those nodes
// cannot fit even the list's floor, which after one release is usually at once.
// Sizes keep the floor close to what each class needs, so that small work is not
// sought behind any amount of large work.
type waitlist struct {
	heapPlace
	anchor  anchor
	size    size
	classes *btree.BTreeG[listed]
	floor   resources.Vector // no class needs less
	jobs    map[id.Job]int   // counts the classes by their wishes' jobs

	from    rank       // where the walk has got to
	offered []*node    // whose room the walk is for
	later   set[*node] // gained room after the walk began
}

type listed struct {
	rank
	class *class
}

var firstRank = rank{repair: true, boost: resources.MaxPriority}

func (l *waitlist) position() rank         { return l.from }
func (l *waitlist) before(other turn) bool { return l.from.before(other.position()) }

func (q *queue) list(c *class) {
	on, floor := c.wish.anchor(), c.wish.floor()
	if q.lists[on] == nil {
		q.lists[on] = map[size]*waitlist{}
	}
	l := q.lists[on][sizeOf(floor, on)]
	if l == nil {
		byRank := func(a, b listed) bool { return a.before(b.rank) }
		l = &waitlist{
			anchor: on, size: sizeOf(floor, on), floor: floor, jobs: map[id.Job]int{}, later: set[*node]{},
			classes: btree.NewBTreeGOptions(byRank, btree.Options{NoLocks: true}),
		}
		q.lists[on][l.size] = l
	}
	l.jobs[c.wish.job]++
	if !floor.Covers(l.floor) {
		l.floor = l.floor.Min(floor)
	}
	c.list, c.parkedAt = l, c.position()
	l.classes.Set(listed{c.parkedAt, c})
}

func (q *queue) unlist(c *class) {
	l := c.list
	if l == nil {
		return
	}
	c.list = nil
	if l.jobs[c.wish.job]--; l.jobs[c.wish.job] == 0 {
		delete(l.jobs, c.wish.job)
	}
	if l.classes.Delete(listed{rank: c.parkedAt}); l.classes.Len() > 0 {
		return
	}
	q.due.remove(l)
	if delete(q.lists[l.anchor], l.size); len(q.lists[l.anchor]) == 0 {
		delete(q.lists, l.anchor)
	}
}

// offer shows a node that has gained room to the waitlists that it concerns.
func (q *queue) offer(n *node) {
	if len(q.lists) == 0 {
		return
	}
	q.offerTo(anchor{}, n)
	for _, a := range n.Total {
		q.offerTo(anchor{resource: a.Name}, n)
	}
	for label, value := range n.Labels {
		q.offerTo(anchor{label: label, value: value}, n)
	}
}

func (q *queue) offerTo(on anchor, n *node) {
	for _, l := range q.lists[on] {
		if !n.couldFit(l.floor, func(*hold) bool { return true }) {
			continue
		}
		l.later.add(n)
		if l.heapPlace == 0 {
			l.from, l.offered = firstRank, nil
			q.due.put(l)
		}
	}
}

// advance wakes the next class on the list that the offered room could help.
func (q *queue) advance(l *waitlist) {
	if l.from == firstRank {
		l.offered = inOrder(l.later)
		clear(l.later)
	}
	if next, found := l.nextHelped(); found {
		l.from = next.rank
		l.from.seq++
		q.due.put(l)
		q.wake(next.class)
		return
	}
	if l.from, l.offered = firstRank, nil; len(l.later) > 0 {
		q.due.put(l)
	} else {
		q.due.remove(l)
	}
}

func (l *waitlist) nextHelped() (next listed, found bool) {
	passed := false
	l.classes.Ascend(listed{rank: l.from}, func(entry listed) bool {
		mayLift := func(h *hold) bool { return l.mayLift(h, entry.rank) }
		for len(l.offered) > 0 && (l.offered[0].lost || !l.offered[0].couldFit(l.floor, mayLift)) {
			l.offered = l.offered[1:]
		}
		next, found = entry, len(l.offered) > fewEnough || slices.ContainsFunc(l.offered, entry.class.helpedBy)
		passed = !found && len(l.offered) > 0
		return passed
	})
	if passed {
		l.raiseFloor()
	}
	return next, found
}

// mayLift reports whether a hold may yield to any class from some rank on.
func (l *waitlist) mayLift(h *hold, from rank) bool {
	for job := range h.holders {
		if l.jobs[job] > 0 {
			return true
		}
	}
	return !h.group.ticket.rank.before(from)
}

// raiseFloor forgets the small classes that have left, after a walk that a
// truer floor might have spared.
func (l *waitlist) raiseFloor() {
	first, _ := l.classes.Min()
	l.floor = first.class.wish.floor()
	l.classes.Scan(func(entry listed) bool {
		for _, ask := range entry.class.wish.asks {
			if !ask.Resources.Covers(l.floor) {
				l.floor = l.floor.Min(ask.Resources)
			}
		}
		return true
	})
}
