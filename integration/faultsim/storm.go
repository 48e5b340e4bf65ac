package faultsim

import (
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// weather is the chance of each kind of fault. Every seed has its own, with some
// kinds absent, since a run with all faults at once gets little done.
type weather struct {
	badCall, slowDisk, lateView float64
	// coup is the chance of a change of leader at each step of a two-phase commit.
	coup float64
}

// storm starts a cluster, and has users and faults act on it for a while.
func (w *world) storm() {
	w.trials = w.chance(0.3)
	w.elect()
	w.addNode(nil) // for drivers; it never dies
	for range 2 + w.random.IntN(4) {
		w.addWorkerNode()
	}
	w.startJob()
	w.pass(time.Second)
	w.weather = weather{
		badCall: oneOf(w, 0, 0.02, 0.15), slowDisk: oneOf(w, 0, 0.05),
		lateView: oneOf(w, 0, 0.1), coup: oneOf(w, 0, 0.005, 0.03),
	}
	for _, activity := range []struct {
		do    func()
		times int // at most
	}{
		{w.startJob, 2}, {w.killDriver, 2},
		{w.createGroup, 24}, {w.removeGroup, 12},
		{w.createActor, 16}, {w.endActor, 8}, {w.submitTask, 16},
		{w.addWorkerNode, 3}, {w.killNode, 3}, {w.drainNode, 1}, {w.cutOffNode, 2},
		{w.runStockTask, 12}, {w.crashWorker, 5}, {w.depose, 2},
	} {
		for range w.random.IntN(activity.times + 1) {
			w.after(w.upTo(stormLasts), activity.do)
		}
	}
	w.pass(stormLasts)
}

// riskCoup may end the term around a step of a group's two-phase commit. Those of
// a repair are rare, and so at greater risk.
func (w *world) riskCoup(group id.Group) {
	risk := w.weather.coup
	if g := w.journal.groups[group]; g != nil && g.State == placementgroup.Rescheduling {
		risk *= 10
	}
	if w.chance(risk) {
		w.after(w.upTo(4*time.Millisecond), w.depose)
	}
}

func (w *world) addWorkerNode() {
	w.addNode(oneOf(w, amounts(4, 0), amounts(8, 0), amounts(4, 1), amounts(8, 2)))
}

// victim returns a live node other than the first, or nil.
func (w *world) victim() *node {
	if n := oneOf(w, w.nodes[1:]...); n.alive && n.registered {
		return n
	}
	return nil
}

func (w *world) killNode() {
	n := w.victim()
	if n == nil {
		return
	}
	w.see("node died", id.Short(n.ID))
	n.alive = false
	for _, p := range w.users.processes {
		p.alive = p.alive && p.Node != n.ID
	}
	w.after(w.upTo(2*time.Second), func() {
		w.ask(func(l *leader) { l.removeNode(n) }, func() {
			w.onRaylets(func(other *node) { other.books.EndOwnersOn(n.ID) })
		})
	})
}

func (w *world) drainNode() {
	if n := w.victim(); n != nil {
		w.see("node drained", id.Short(n.ID))
		n.books.Drain()
		n.settle()
		preempted := w.chance(0.5)
		w.ask(func(l *leader) { l.core.DrainNode(n.ID, preempted) }, nil)
	}
}

func (w *world) cutOffNode() {
	n := w.victim()
	if n == nil || n.cutOff {
		return
	}
	w.see("node cut off", id.Short(n.ID))
	set := func(cutOff bool) {
		n.cutOff = cutOff
		if l := w.leader; l != nil {
			l.post(func() { l.core.SetReachable(n.ID, !cutOff) })
		}
	}
	set(true)
	w.after(w.upTo(3*time.Second), func() { set(false) })
}

// runStockTask takes room that the scheduler learns of only through views.
func (w *world) runStockTask() {
	n := w.victim()
	if n == nil {
		return
	}
	if release, fits := n.books.Occupy(w.someResources()); fits {
		w.see("stock task", id.Short(n.ID))
		n.stockTasks++
		n.settle()
		w.after(w.upTo(8*time.Second), func() {
			release()
			n.stockTasks--
			n.settle()
		})
	}
}

func (w *world) crashWorker() {
	if n := w.victim(); n != nil {
		if lease := oneOf(w, n.books.Leases()...); lease.Granted {
			w.see("worker crashed", lease.ID)
			n.discard(lease.ID)
			n.settle()
		}
	}
}

func amounts(cpus, gpus float64) resources.Vector {
	return resources.MustVector(map[string]float64{resources.CPU: cpus, resources.GPU: gpus})
}
