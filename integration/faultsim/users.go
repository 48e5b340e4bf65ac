package faultsim

import (
	"slices"
	"time"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// users are the drivers and actors that submit work, and what they were told.
type users struct {
	processes []*process // that have run a user's code
	byWorker  map[id.Worker]*process

	groupSpecs map[string][]byte
	actorSpecs map[string]*raypb.TaskSpec

	// These have been acknowledged: as created, as ended for good, as granted.
	groups  []scheduler.Group
	actors  []scheduler.Actor
	ended   map[string]bool
	granted []*scheduler.Lease
}

// process is a driver or a worker.
type process struct {
	scheduler.Process
	job   id.Job
	actor id.Actor // unless it is a driver
	// buried says that raylets have heard of its death.
	alive, buried bool
}

func newUsers() users {
	return users{
		byWorker: map[id.Worker]*process{}, groupSpecs: map[string][]byte{}, actorSpecs: map[string]*raypb.TaskSpec{},
		ended: map[string]bool{},
	}
}

func (w *world) newProcess(n *node) *process {
	p := &process{Process: scheduler.Process{Worker: newID[id.Worker](w, id.WorkerSize), Node: n.ID}, alive: true}
	w.users.byWorker[p.Worker] = p
	return p
}

// hire lets an actor's worker submit work of its own.
func (u *users) hire(p *process, actor *scheduler.Work) {
	if p.actor == "" {
		p.job, p.actor = actor.Job, id.Actor(actor.ID)
		u.processes = append(u.processes, p)
	}
}

// someone returns a live process, more often a driver than not; or nil.
func (w *world) someone() *process {
	actorsToo := w.chance(0.3)
	return oneOf(w, slices.DeleteFunc(slices.Clone(w.users.processes), func(p *process) bool {
		return !p.alive || p.actor != "" && !actorsToo
	})...)
}

func (w *world) reportDeath(p *process) {
	p.alive = false
	w.ask(func(l *leader) { l.core.WorkerDied(p.Worker, crash, true) }, func() {
		p.buried = true
		w.onRaylets(func(n *node) { n.books.EndOwner(p.Worker) })
	})
}

func (w *world) startJob() {
	n := w.nodes[0]
	if other := w.victim(); other != nil && len(w.users.processes) > 0 && w.chance(0.3) {
		n = other
	}
	driver := w.newProcess(n)
	driver.job = newID[id.Job](w, id.JobSize)
	job := scheduler.Job{ID: driver.job, Namespace: oneOf(w, "ours", "ours", "theirs"), Driver: driver.Process}
	w.ask(func(l *leader) { l.core.AddJob(job) }, func() {
		driver.alive = n.alive
		w.users.processes = append(w.users.processes, driver)
	})
}

// killDriver spares the last, so that work goes on.
func (w *world) killDriver() {
	if a, b := w.someone(), w.someone(); a != b && a != nil && b != nil && a.actor == "" {
		w.see("job ended", a.job)
		w.endDriver(a)
	}
}

func (w *world) endDriver(p *process) {
	w.reportDeath(p)
	w.ask(func(l *leader) { _ = l.core.FinishJob(p.job) }, nil) // it may be forgotten by now
}

func (w *world) createGroup() {
	p := w.someone()
	if p == nil {
		return
	}
	spec := wire.Group(newID[id.Group](w, id.GroupSize), w.someGroupRequest())
	spec.CreatorJobId, spec.CreatorActorId = []byte(p.job), id.OrNil(p.actor)
	spec.Name, spec.IsDetached = w.someName(), w.chance(0.1)
	group := must(records.Group(spec))
	w.users.groupSpecs[group.ID] = must(spec.MarshalVT())
	w.log("asks for", id.Short(id.Group(group.ID)), group.Asked)
	var err error
	w.ask(func(l *leader) { _, err = l.core.CreateGroup(group) }, func() {
		if err == nil {
			w.users.groups = append(w.users.groups, group)
		}
	})
}

func (w *world) removeGroup() {
	if group := oneOf(w, w.users.groups...); group.Work != nil {
		w.ask(func(l *leader) { l.core.RemoveGroup(id.Group(group.ID)) }, func() { w.users.ended[group.ID] = true })
	}
}

func (w *world) createActor() {
	p := w.someone()
	if p == nil {
		return
	}
	spec := w.someActorSpec(p)
	actor := must(records.Actor(spec))
	w.users.actorSpecs[actor.ID] = spec
	w.log("asks for", id.Short(id.Actor(actor.ID)), actor.Request)
	var err error
	w.ask(func(l *leader) {
		_, err = l.core.RegisterActor(actor)
		l.recheck(p)
	}, func() {
		if err == nil {
			w.users.actors = append(w.users.actors, actor)
			w.ask(func(l *leader) { l.core.CreateActor(id.Actor(actor.ID)) }, nil)
		}
	})
}

func (w *world) endActor() {
	actor := oneOf(w, w.users.actors...)
	if actor.Work == nil {
		return
	}
	actorID, ended := id.Actor(actor.ID), func() { w.users.ended[actor.ID] = true }
	switch w.random.IntN(4) {
	case 0:
		w.ask(func(l *leader) { l.core.KillActor(actorID, false) }, ended)
	case 1:
		w.ask(func(l *leader) { l.core.KillActor(actorID, true) }, nil)
	case 2:
		w.ask(func(l *leader) { l.core.ActorForgotten(actorID) }, ended)
	default:
		w.ask(func(l *leader) { l.core.ActorOutOfScope(actorID, 0) }, func() {
			w.ask(func(l *leader) {
				if l.core.ReviveActor(actorID, 1) == nil {
					w.see("actor revived")
				}
			}, nil)
		})
	}
}

func (w *world) submitTask() {
	p, u := w.someone(), &w.users
	if p == nil {
		return
	}
	taskID := newID[id.Lease](w, id.LeaseSize)
	task := scheduler.Work{ID: string(taskID), Job: p.job, Owner: p.Process, Request: w.someRequest()}
	w.log("asks for", id.Short(taskID), task.Request)
	giveBack := func() { w.ask(func(l *leader) { l.core.ReturnTask(taskID) }, nil) }
	w.hold(func(l *leader, answer func()) {
		l.step() // an earlier attempt may have just ended
		if !p.alive || l.core.SubmitTask(task) != nil {
			giveBack()
			answer()
			return
		}
		l.tasks[taskID] = func(lease *scheduler.Lease) {
			if answer(); lease != nil {
				w.see("task ran")
				u.granted = append(u.granted, lease)
				w.after(w.upTo(6*time.Second), giveBack)
			}
		}
	}, nil)
	if w.chance(0.2) {
		w.after(w.upTo(oneOf(w, 10*time.Millisecond, 3*time.Second)), func() {
			w.ask(func(l *leader) { l.core.CancelTask(taskID) }, nil)
		})
	}
}

// endAllWork ends the drivers, and what is detached from them. The rest must
// follow.
func (w *world) endAllWork() {
	for _, p := range w.users.processes {
		if p.alive && p.actor == "" {
			w.endDriver(p)
		}
	}
	for _, group := range w.users.groups {
		if group.Detached {
			w.ask(func(l *leader) { l.core.RemoveGroup(id.Group(group.ID)) }, nil)
		}
	}
	for _, actor := range w.users.actors {
		if actor.Detached {
			w.ask(func(l *leader) { l.core.KillActor(id.Actor(actor.ID), false) }, nil)
		}
	}
}
