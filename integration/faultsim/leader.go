package faultsim

import (
	"fmt"
	"time"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// leader is one term of the daemon.
type leader struct {
	world   *world
	core    *scheduler.Scheduler
	deposed bool

	nodes  map[id.Node]bool                    // that are not known to be dead
	actors map[id.Actor]*raypb.ActorTableData  // as last written
	asking map[uint64]*leaseCall               // by the lease's Seq
	tasks  map[id.Lease]func(*scheduler.Lease) // answer their owners; nil for no worker
	// inherited are the bundles that were stored when the term began.
	inherited map[id.Node][]resources.BundleID

	open      step
	undurable []step
	stepDue   bool
	alarm     time.Time // of the next step that the core has asked for
	flushed   time.Time // when the last step will be durable
}

// step is what follows from one round of events.
type step struct {
	changes    []*logpb.Change
	records    []scheduler.Effect
	afterwards []func()
}

// elect starts a leader from the store alone.
func (w *world) elect() {
	w.terms++
	stored := w.load()
	w.checkNothingLost()
	l := &leader{
		world: w, nodes: map[id.Node]bool{}, actors: map[id.Actor]*raypb.ActorTableData{}, asking: map[uint64]*leaseCall{},
		tasks: map[id.Lease]func(*scheduler.Lease){}, inherited: map[id.Node][]resources.BundleID{},
	}
	for row := range store.Actors.All(w.journal.store.View()) {
		l.actors[id.Actor(row.Data.ActorId)] = row.Data
	}
	for _, g := range stored.Groups {
		for _, leg := range g.Legs {
			w.see("new leader finds a leg "+phases[leg.Phase], g.Work)
			l.inherited[leg.Node] = append(l.inherited[leg.Node], bundlesOf(id.Group(g.ID), leg)...)
		}
	}
	l.core, w.leader = w.restore(stored), l
	for _, n := range stored.Nodes {
		l.nodes[n.ID] = true
		w.after(w.upTo(time.Second), w.node(n.ID).sendView)
	}
	for _, p := range w.users.processes {
		l.recheck(p)
	}
	for _, r := range w.requests {
		w.send(r)
	}
	l.step()
}

func (w *world) restore(stored scheduler.Records) *scheduler.Scheduler {
	w.config.Epoch = w.terms
	core, err := scheduler.Restore(w.config, w.now, stored)
	w.require(err)
	for _, n := range w.nodes {
		if n.books.Draining() {
			core.DrainNode(n.ID, false)
		}
	}
	return core
}

// depose ends a term. Of the steps that its leader did not know to be durable,
// the first few may be so all the same.
func (w *world) depose() {
	l := w.leader
	if l == nil {
		return
	}
	w.see("leader deposed")
	l.deposed, w.leader = true, nil
	kept := w.random.IntN(len(l.undurable) + 1)
	for _, s := range l.undurable[:kept] {
		w.see("step kept")
		w.commit(s)
	}
	if kept < len(l.undurable) {
		w.see("step lost")
	}
	w.after(w.upTo(500*time.Millisecond), w.elect)
}

// post runs an event. Those that come close together share a step.
func (l *leader) post(event func()) {
	if l.deposed {
		return
	}
	w := l.world
	l.core.SetTime(w.now)
	event()
	if !l.stepDue {
		l.stepDue = true
		w.after(w.upTo(time.Millisecond), func() {
			if l.stepDue = false; !l.deposed {
				l.step()
			}
		})
	}
}

func (l *leader) step() {
	w := l.world
	l.core.SetTime(w.now)
	for _, effect := range l.core.Step() {
		if w.Effects != nil {
			w.log(describe(effect))
		}
		l.carryOut(effect)
	}
	if next, due := l.core.NextStep(); due && (next.Before(l.alarm) || !l.alarm.After(w.now)) {
		l.alarm = next
		w.after(next.Sub(w.now), func() { l.post(func() {}) })
	}
	if len(l.open.changes)+len(l.open.afterwards) > 0 {
		l.flush()
	}
}

// flush makes the open step durable a little later, after those before it.
func (l *leader) flush() {
	w := l.world
	delay := w.upTo(3 * time.Millisecond)
	if w.chance(w.weather.slowDisk) {
		delay = w.upTo(time.Second)
	}
	delay = max(delay, l.flushed.Sub(w.now))
	l.flushed = w.now.Add(delay)
	l.undurable, l.open = append(l.undurable, l.open), step{}
	w.after(delay, func() {
		if l.deposed {
			return
		}
		s := l.undurable[0]
		l.undurable = l.undurable[1:]
		w.commit(s)
		for _, do := range s.afterwards {
			do()
		}
	})
}

func (l *leader) write(change *logpb.Change) { l.open.changes = append(l.open.changes, change) }

// then does something once this step is durable.
func (l *leader) then(do func()) { l.open.afterwards = append(l.open.afterwards, do) }

// answer tells a client something.
func (l *leader) answer(tell func()) {
	if l.world.Bug == EarlyAnswer {
		tell()
	} else {
		l.then(tell)
	}
}

func (l *leader) addNode(n *node) {
	if !l.nodes[n.ID] {
		l.nodes[n.ID] = true
		l.core.AddNode(n.Node)
		l.write(store.Nodes.Put(&logpb.Node{Info: n.info(raypb.GcsNodeInfo_ALIVE)}))
	}
}

func (l *leader) removeNode(n *node) {
	delete(l.nodes, n.ID)
	l.core.RemoveNode(n.ID, "it was killed", nil)
	l.write(store.Nodes.Put(&logpb.Node{Info: n.info(raypb.GcsNodeInfo_DEAD)}))
}

// recheck repeats the news of a death, as the daemon does when it cannot reach a
// process: the first report may have come before the scheduler had use for it.
func (l *leader) recheck(p *process) {
	if !p.alive {
		l.world.after(l.world.upTo(time.Second), func() {
			l.post(func() { l.core.WorkerDied(p.Worker, crash, true) })
		})
	}
}

var crash = scheduler.Death{Reason: scheduler.WorkerDied, Message: "Its process died."}

var phases = map[placementgroup.Phase]string{
	placementgroup.Deferred: "deferred", placementgroup.Preparing: "preparing", placementgroup.Prepared: "prepared",
	placementgroup.Committing: "committing", placementgroup.Committed: "committed", placementgroup.Cancelling: "cancelling",
}

func describe(effect scheduler.Effect) string {
	switch e := effect.(type) {
	case scheduler.SaveJob:
		return fmt.Sprint("SaveJob ", *e.Job)
	case scheduler.SaveGroup:
		return describeGroup(e.Group)
	case scheduler.SaveActor:
		return describeActor(e.Actor)
	case scheduler.BundleCall:
		return fmt.Sprint("BundleCall ", id.Short(e.Group), describeLeg(e.LegRecord))
	case scheduler.SaveLease:
		return describeLease(e.Lease)
	case scheduler.ForgetLease:
		return "Forget " + describeLease(e.Lease)
	case scheduler.RequestLease:
		return "Request " + describeLease(e.Lease)
	case scheduler.ReleaseLease:
		return "Release " + describeLease(e.Lease)
	case scheduler.RecallLease:
		return "Recall " + describeLease(e.Lease)
	case scheduler.StartActor:
		return "Start " + describeLease(e.Lease)
	case scheduler.TaskGranted:
		return "Grant " + describeLease(e.Lease)
	}
	return fmt.Sprintf("%T %v", effect, effect)
}
