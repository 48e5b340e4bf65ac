package sim

import (
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// stock is the part of the raylets that places ordinary tasks.
type stock struct {
	// room indexes the raylets by what is free, and shapes by what they have.
	room, shapes *placer.Cluster
	classes      map[string]*queue
	// last saves looking up the class of each task of an entry.
	last *queue
	// open are the queues outside groups that have tasks, and waiting counts the
	// tasks of all queues.
	open    []*queue
	waiting int
	// membership counts the changes to the set of raylets.
	membership int
}

// queue is tasks that are placed alike, in order of arrival. Those that were
// withdrawn stay in it until they come up.
type queue struct {
	class  string
	model  *item
	ask    placer.Ask
	tasks  []*item
	length int
	// list is where the queue is listed while it has tasks.
	list *[]*queue
	// feasibleIn is one more than the membership in which some node could hold a task.
	feasibleIn int
}

func newStock(config placer.Config) stock {
	config.Stock = true
	return stock{room: placer.New(config), shapes: placer.New(config), classes: map[string]*queue{}}
}

func (s *stock) add(r *raylet) {
	s.room.Add(&r.entry)
	s.shapes.Add(&r.empty)
	s.membership++
}

func (s *stock) close(r *raylet) {
	s.room.SetOpen(&r.entry, false)
	s.shapes.SetOpen(&r.empty, false)
	s.membership++
}

func (s *stock) remove(r *raylet) {
	s.room.Remove(&r.entry)
	s.shapes.Remove(&r.empty)
	s.membership++
}

func (v *virtual) queueOf(it *item) *queue {
	s := &v.stock
	if s.last != nil && s.last.model.entry == it.entry && s.last.model.group == it.group {
		return s.last
	}
	class := v.classOf(it)
	if s.classes[class] == nil {
		q := &queue{class: class, ask: placer.Ask{Need: it.Request.Resources, Selector: it.Request.Where.Selector}, list: &s.open}
		if it.group != nil {
			q.list = &v.seatOfGroup(it.group).queues
		} else if v.ReserveGPUNodes && overflows(q.ask) {
			q.ask.Hardware = resources.WithoutAccelerators
		}
		s.classes[class] = q
	}
	s.last = s.classes[class]
	s.last.model = it
	return s.last
}

func (v *virtual) classOf(it *item) string {
	w := v.work(it)
	return string(w.AppendClass(nil))
}

// overflows reports whether the daemon can draw a task away from reserved GPU nodes,
// which it does by showing raylets a node with CPUs and memory to spare.
func overflows(ask placer.Ask) bool {
	return ask.Selector.Matches(nil) && !slices.ContainsFunc(ask.Need, func(a resources.Amount) bool {
		return a.Name != resources.CPU && a.Name != resources.Memory
	})
}

// offerToRaylets runs or queues an ordinary task, and reports false if the raylets
// would pass it on to the scheduler instead.
func (v *virtual) offerToRaylets(it *item) bool {
	q := v.queueOf(it)
	if !v.feasible(q) {
		return false
	}
	if it.group != nil {
		v.tell().MarkGroupUsed(id.Group(it.group.id()))
	}
	if q.length == 0 && v.startAnywhere(q, it) {
		return true
	}
	if q.ask.Hardware != resources.AnyHardware {
		return false
	}
	if q.length++; q.length == 1 {
		*q.list = append(*q.list, q)
	}
	q.tasks, v.seats[it.serial].queue = append(q.tasks, it), q
	v.stock.waiting++
	return true
}

func (v *virtual) feasible(q *queue) bool {
	if q.model.group != nil {
		return v.core.Unfit(v.work(q.model).Request) == nil
	}
	if s := &v.stock; q.feasibleIn != s.membership+1 {
		if s.shapes.Pick(q.ask, placer.First, nil) == nil {
			return false
		}
		q.feasibleIn = s.membership + 1
	}
	return true
}

func (v *virtual) startAnywhere(q *queue, it *item) bool {
	if it.group == nil {
		n := v.stock.room.Pick(q.ask, placer.Default, v.submitter(it))
		if n != nil {
			v.startTask(it, v.byID[n.ID], nil)
		}
		return n != nil
	}
	for _, b := range v.seatOfGroup(it.group).bundles {
		if b != nil && q.fitsInside(b) {
			v.startTask(it, b.raylet, b)
			return true
		}
	}
	return false
}

// submitter returns the node whose raylet is asked first, if it is in the scenario.
func (v *virtual) submitter(it *item) *placer.Node {
	if it.parent != nil && len(it.parent.nodes) > 0 && it.parent.nodes[0] != nil {
		return &v.raylets[it.parent.nodes[0].index].entry
	}
	if r := v.byID[v.drivers[it.job].Driver.Node]; r != nil {
		return &r.entry
	}
	return nil
}

func (q *queue) admits(r *raylet) bool { return r.up() && !r.draining && q.ask.Admits(&r.entry) }

func (q *queue) fitsInside(b *bundle) bool {
	return !b.group.over() && b.holds(q.model.Request) && q.admits(b.raylet)
}

func (v *virtual) startTask(it *item, r *raylet, b *bundle) {
	w := &worker{item: it, raylet: r, bundle: b}
	w.grant, _ = w.pool().Take(it.Request.Resources)
	v.startWorker(w)
}

// dispatchTo and dispatchInside start the queued tasks that fit where room has freed.
func (v *virtual) dispatchTo(r *raylet) {
	v.dispatch(&v.stock.open, r, nil, func(q *queue) bool { return r.entry.Free.Fits(q.ask.Need) && q.admits(r) })
}

func (v *virtual) dispatchInside(b *bundle) {
	v.dispatch(&v.seatOfGroup(b.group).queues, b.raylet, b, func(q *queue) bool { return q.fitsInside(b) })
}

func (v *virtual) dispatch(queues *[]*queue, r *raylet, b *bundle, fits func(*queue) bool) {
	for {
		var oldest *item
		for _, q := range *queues {
			if first := v.first(q); (oldest == nil || first.arrivedBefore(oldest)) && fits(q) {
				oldest = first
			}
		}
		if oldest == nil {
			return
		}
		v.stock.withdraw(&v.seats[oldest.serial])
		v.startTask(oldest, r, b)
	}
}

func (it *item) arrivedBefore(other *item) bool {
	return it.arrived < other.arrived || it.arrived == other.arrived && it.serial < other.serial
}

// first returns the oldest task of a queue that has some.
func (v *virtual) first(q *queue) *item {
	for v.seats[q.tasks[0].serial].queue != q {
		q.tasks = q.tasks[1:]
	}
	return q.tasks[0]
}

func (s *stock) withdraw(task *seat) {
	q := task.queue
	task.queue = nil
	s.waiting--
	if q.length--; q.length == 0 {
		q.tasks, *q.list = nil, slices.DeleteFunc(*q.list, func(other *queue) bool { return other == q })
	}
}

// handOverInfeasible passes the tasks that no node could hold any more to the scheduler.
func (v *virtual) handOverInfeasible() {
	for _, q := range slices.Clone(v.stock.open) {
		if !v.feasible(q) {
			v.handOver(q)
		}
	}
}

func (v *virtual) handOver(q *queue) {
	for q.length > 0 {
		it := v.first(q)
		v.stock.withdraw(&v.seats[it.serial])
		v.submitToCore(it)
	}
}
