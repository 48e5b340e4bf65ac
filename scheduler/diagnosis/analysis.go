package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// Analysis answers questions about one set of facts, and keeps what it works out
// for the next. It is for one goroutine at a time.
type Analysis struct {
	Facts

	groups    lazy[map[id.Group]*scheduler.Group]
	restarted lazy[map[*scheduler.Work]bool]
	staffed   lazy[bool]
	tenancy   lazy[*tenancy]
	// live is the cluster as it is, and calm as it will be once all tasks have ended.
	live, calm lazy[*board]
	// byAddress says that calm has the resource that Ray names after each node's address.
	// Little work asks for those, and indexing them is a good part of its cost.
	byAddress bool
	futures   lazy[*futures]
	interiors map[*scheduler.Group]*interior
	rulings   map[*scheduler.Group]ruling
}

// New returns an analysis that has cost nothing yet.
func New(facts Facts) *Analysis {
	a := &Analysis{Facts: facts, interiors: map[*scheduler.Group]*interior{}, rulings: map[*scheduler.Group]ruling{}}
	a.groups.make, a.restarted.make, a.staffed.make = a.indexGroups, a.findRestarted, a.anyNodeComputes
	a.tenancy.make, a.live.make, a.calm.make, a.futures.make = a.survey, a.liveBoard, a.calmBoard, a.newFutures
	return a
}

// lazy is a value that is made when it is first needed.
type lazy[T any] struct {
	make  func() T
	value T
}

func (l *lazy[T]) get() T {
	if l.make != nil {
		l.value, l.make = l.make(), nil
	}
	return l.value
}

func (a *Analysis) indexGroups() map[id.Group]*scheduler.Group {
	groups := make(map[id.Group]*scheduler.Group, len(a.Groups))
	for _, g := range a.Groups {
		groups[id.Group(g.ID)] = g
	}
	return groups
}

func (a *Analysis) findRestarted() map[*scheduler.Work]bool {
	restarted := map[*scheduler.Work]bool{}
	for _, actor := range a.Actors {
		if actor.State == scheduler.ActorRestarting {
			restarted[actor.Work] = true
		}
	}
	return restarted
}

func (a *Analysis) anyNodeComputes() bool {
	return slices.ContainsFunc(a.Nodes, func(n *scheduler.NodeState) bool { return !n.Draining && computes(n.Total) })
}

func computes(total resources.Vector) bool {
	return total.Get(resources.CPU) > 0 || total.Accelerators() > 0
}

// groupOf returns the record of work that is a group.
func (a *Analysis) groupOf(w *scheduler.Work) *scheduler.Group {
	at, found := slices.BinarySearchFunc(a.Groups, w.Seq, func(g *scheduler.Group, seq uint64) int { return cmp.Compare(g.Seq, seq) })
	if !found {
		return nil
	}
	return a.Groups[at]
}

// classKey is equal for work that stands alike.
type classKey struct {
	name string
	// restarting is true of actors that have lost their place.
	restarting bool
	// stage is set for work that needs no room: what it waits for instead.
	stage Reason
}

// class is work that is not running and stands alike.
type class struct {
	classKey
	// Work is that of the oldest member.
	*scheduler.Work
	since time.Time
	count int
	// members are those that wait in the scheduler's queue, as indices into it.
	members []int32
	// stock says that all of it is in the queues of stock raylets.
	stock bool
	group *scheduler.Group // if the work is one
}

func (c *class) placedOnce() bool {
	return c.restarting || c.group != nil && !cmp.Or(c.group.Ready, c.group.Damaged).IsZero()
}

func (a *Analysis) newClass(key classKey, w scheduler.Waiter) class {
	c := class{classKey: key, Work: w.Work, since: w.Since}
	if w.Kind == scheduler.GroupKind {
		c.group = a.groupOf(w.Work)
	}
	return c
}

// classes sorts the work that is not running, of which keep chooses some.
func (a *Analysis) classes(keep func(*scheduler.Work) bool) []*class {
	var classes []*class
	var last *class // equal work arrives in runs
	index := map[classKey]*class{}
	add := func(key classKey, w scheduler.Waiter, count int) *class {
		if last == nil || last.classKey != key {
			last = index[key]
		}
		if last == nil {
			last = new(a.newClass(key, w))
			index[key], classes = last, append(classes, last)
		}
		last.count += count
		return last
	}
	for i, w := range a.Waiting {
		if !keep(w.Work) {
			continue
		}
		c := add(classKey{name: w.Class, restarting: w.Kind == scheduler.ActorKind && a.restarted.get()[w.Work]}, w, 1)
		c.members = append(c.members, int32(i))
		if w.Since.Before(c.since) {
			c.Work, c.since = w.Work, w.Since
		}
	}
	atRaylets := map[*class]int{}
	for _, q := range a.Queued {
		if keep(q.Work) {
			c := add(classKey{name: q.Class}, q.Waiter, 0)
			atRaylets[c] += q.Count
			c.stock, c.count = c.members == nil, max(len(c.members), atRaylets[c])
		}
	}
	for stage, w := range a.underWay() {
		if keep(w.Work) {
			add(classKey{name: w.Class, stage: stage}, w, 1)
		}
	}
	return classes
}

func everything(*scheduler.Work) bool { return true }

// asks returns the class's request in words.
func (c *class) asks() string {
	q := query{one: c.Request}
	if c.group != nil {
		q.group = c.group.Asked
	}
	return q.String()
}

// queryOf returns what a class asks for.
func (a *Analysis) queryOf(c *class) query {
	q := query{namespace: c.Namespace, one: c.Request}
	if g := c.group; g != nil {
		if q.group = g.Asked; !g.Damaged.IsZero() {
			q.placed = g.BundleNodes()
		}
	}
	if c.stock && a.Policy.ReserveGPUNodes {
		// Stock raylets know nothing of reserved nodes.
		anywhere := q.one.Where
		anywhere.Hardware = resources.WithAccelerators
		q.one.Fallbacks = append(slices.Clip(q.one.Fallbacks), anywhere)
	}
	return q
}
