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
	prospects  lazy[*prospects]
	interiors  map[*scheduler.Group]*interior
	rulings    map[*scheduler.Group]ruling
}

// New returns an analysis that has cost nothing yet.
func New(facts Facts) *Analysis {
	a := &Analysis{Facts: facts, interiors: map[*scheduler.Group]*interior{}, rulings: map[*scheduler.Group]ruling{}}
	a.groups.make, a.restarted.make, a.staffed.make = a.indexGroups, a.findRestarted, a.anyNodeComputes
	a.tenancy.make, a.live.make, a.calm.make, a.prospects.make = a.survey, a.liveBoard, a.calmBoard, a.newProspects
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
	return slices.ContainsFunc(a.Nodes, func(n *scheduler.NodeState) bool { return computes(n.Total) })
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
	// stock work is in the queue of a stock raylet.
	stock bool
	// placedOnce work has lost its place, rather than never had one.
	placedOnce bool
	// stage is set for work that needs no room: what it waits for instead.
	stage Reason
}

// class is work that is not running and stands alike.
type class struct {
	classKey
	// Work is that of the oldest member.
	*scheduler.Work
	since   time.Time
	count   int
	members []scheduler.Waiter
	group   *scheduler.Group // if the work is one
}

func (a *Analysis) newClass(key classKey, w scheduler.Waiter) class {
	c := class{classKey: key, Work: w.Work, since: w.Since}
	if w.Kind == scheduler.GroupKind {
		c.group = a.groupOf(w.Work)
		c.placedOnce = !c.group.Ready.IsZero() || !c.group.Damaged.IsZero()
	}
	return c
}

// classes sorts the work that is not running, of which keep chooses some.
func (a *Analysis) classes(keep func(*scheduler.Work) bool) []class {
	type entry struct {
		key    classKey
		waiter []scheduler.Waiter // of one, sparing most classes a slice of their own
		count  int
	}
	var classes []class
	index := map[classKey]int{}
	add := func(e entry) {
		w := e.waiter[0]
		at, known := index[e.key]
		if !known {
			at, index[e.key] = len(classes), len(classes)
			classes = append(classes, a.newClass(e.key, w))
			classes[at].members = slices.Clip(e.waiter)
		} else {
			classes[at].members = append(classes[at].members, w)
		}
		c := &classes[at]
		if c.count += e.count; w.Since.Before(c.since) {
			c.Work, c.since = w.Work, w.Since
		}
	}
	for i, w := range a.Waiting {
		if keep(w.Work) {
			again := w.Kind == scheduler.ActorKind && a.restarted.get()[w.Work]
			add(entry{classKey{name: w.Class, placedOnce: again}, a.Waiting[i : i+1], 1})
		}
	}
	for _, q := range a.Queued {
		if keep(q.Work) {
			add(entry{classKey{name: q.Class, stock: true}, []scheduler.Waiter{q.Waiter}, q.Count})
		}
	}
	for stage, w := range a.underWay() {
		if keep(w.Work) {
			add(entry{classKey{name: w.Class, stage: stage}, []scheduler.Waiter{w}, 1})
		}
	}
	return classes
}

func everything(*scheduler.Work) bool { return true }

// queryOf returns what a class asks for.
func (a *Analysis) queryOf(c *class) query {
	q := query{namespace: c.Namespace, one: c.Request}
	if g := c.group; g != nil {
		if q.group = g.Asked; !g.Damaged.IsZero() {
			q.placed = g.Nodes(len(g.Asked.Bundles))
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
