package scheduler

import (
	"fmt"
	"time"

	"github.com/raysched/raysched/resources/id"
)

type actor struct {
	Actor
	saveStatus
	tenant  tenant
	job     *job
	created set[*group] // that end with this life of the actor
}

func (a *actor) order() uint64 { return a.Seq }

func (a *actor) save(s *Scheduler) {
	// When more actors die in one step than the history keeps, each death must still be told.
	if !a.forgotten || !s.savedAsReleased(a) {
		record := a.Actor
		s.published.actors.Set(a.Seq, &record)
		s.emit(SaveActor{&record})
	}
	if a.forgotten {
		s.published.actors.Delete(a.Seq)
		s.emit(ForgetActor{id.Actor(a.ID)})
	}
}

func (s *Scheduler) savedAsReleased(a *actor) bool {
	last, saved := s.published.actors.Get(a.Seq)
	return saved && last.Released
}

// RegisterActor records an actor whose arguments may not be ready yet. Of spec it
// reads Work, MaxRestarts and Invalid. It reports false for an actor that is known
// already.
func (s *Scheduler) RegisterActor(spec Actor) (bool, error) {
	if s.actors[id.Actor(spec.ID)] != nil {
		return false, nil
	}
	work := *spec.Work
	work.Kind = ActorKind
	j, err := s.admit(&work)
	if err != nil {
		return false, err
	}
	s.revive(j)
	a := s.addActor(Actor{Work: &work, MaxRestarts: spec.MaxRestarts, Invalid: spec.Invalid}, j)
	s.changed(a)
	// The owner's death may have overtaken its request.
	if owner := a.Owner; j.Finished && owner.Worker == j.Driver.Worker || s.wasLost(owner.Node) {
		s.ownerDied(owner.Worker, "it ended before the actor was registered")
	}
	return true, nil
}

func (s *Scheduler) wasLost(nodeID id.Node) bool {
	if s.nodes[nodeID] != nil {
		return false
	}
	for _, lost := range s.membership.lost {
		if lost.ID == nodeID {
			return true
		}
	}
	return false
}

func (s *Scheduler) addActor(record Actor, j *job) *actor {
	a := &actor{Actor: record, job: j}
	a.tenant.init(a.Work)
	a.tenant.actor = a
	s.actors[id.Actor(a.ID)] = a
	if a.Released {
		return a
	}
	j.actors++
	if a.State != ActorDead {
		s.claimName(a.Work)
	}
	// Until its arguments are ready, even a detached actor needs its owner.
	if !a.Detached || a.State == ActorRegistered {
		s.own(&a.tenant)
	}
	return a
}

// CreateActor starts looking for a registered actor's worker. It reports false if
// the actor is unknown, or past that stage.
func (s *Scheduler) CreateActor(actorID id.Actor) bool {
	a := s.actors[actorID]
	if a == nil || a.State != ActorRegistered {
		return false
	}
	if a.Invalid != "" {
		s.destroyActor(a, Death{Reason: Unschedulable, Message: fmt.Sprintf("%s cannot run: %s.", a.Work, a.Invalid)})
		return true
	}
	a.State = ActorPending
	s.changed(a)
	if a.Detached {
		s.disown(&a.tenant)
	}
	s.observe(a.Work)
	s.want(&a.tenant)
	return true
}

// ActorNotStarted takes in a worker's refusal of a [StartActor]. No code has run,
// so trying another worker is no restart.
func (s *Scheduler) ActorNotStarted(asked *Lease) {
	if l := s.current(asked, Granted); l != nil && l.tenant.actor.State != ActorAlive {
		s.passOver(&l.tenant.ticket, l.node)
		s.releaseLease(l, Death{})
	}
}

// ActorStarted takes in the end of a [StartActor], and reports whether the actor
// is alive because of it. A constructor that raised counts as an end too: the
// death of its worker follows.
func (s *Scheduler) ActorStarted(asked *Lease) bool {
	l := s.current(asked, Granted)
	if l == nil || l.tenant.actor.State == ActorAlive {
		return false
	}
	a := l.tenant.actor
	if a.Started.IsZero() {
		a.Started = s.now
	}
	a.State, a.Preempted, a.Lease = ActorAlive, false, l.record()
	a.tenant.refusals, a.tenant.withdrawals = 0, 0
	s.changed(a)
	return true
}

// KillActor kills an actor. If mayRestart is set, that counts as a failure of
// its worker, and an actor that has none is left alone.
func (s *Scheduler) KillActor(actorID id.Actor, mayRestart bool) {
	a := s.actors[actorID]
	death := Death{Reason: Killed, Message: "The actor was killed by `ray.kill`."}
	switch {
	case a == nil:
	case !mayRestart:
		s.destroyActor(a, death)
	case a.tenant.lease != nil && a.tenant.lease.Phase == Granted:
		s.restartActor(a, death, true)
	}
}

// ActorOutOfScope ends an actor to which no handle is left. revivals is how often
// its owner had revived it by then, which tells a late report from a new one.
func (s *Scheduler) ActorOutOfScope(actorID id.Actor, revivals uint64) {
	a := s.actors[actorID]
	if a == nil || a.State == ActorDead || a.LineageRestarts > revivals {
		return
	}
	death := Death{Reason: OutOfScope, Message: "The actor ended once all references to the actor were removed."}
	if a.restartsLeft() {
		s.stopActor(a, death)
	} else {
		s.destroyActor(a, death)
	}
}

// ActorForgotten ends an actor that not even the lineage of an object refers to.
func (s *Scheduler) ActorForgotten(actorID id.Actor) {
	if a := s.actors[actorID]; a != nil {
		s.destroyActor(a, Death{Reason: RefDeleted, Message: "The actor ended once all references to the actor were removed, those in lineage too."})
	}
}

// ReviveActor restarts an actor that went out of scope, to rebuild an object that
// it made. revivals counts this one too, so that repeating it changes nothing.
func (s *Scheduler) ReviveActor(actorID id.Actor, revivals uint64) error {
	a := s.actors[actorID]
	switch {
	case a == nil || a.Released:
		return fmt.Errorf("actor %s is dead for good", actorID)
	case revivals <= a.LineageRestarts:
		return nil
	case a.State != ActorDead:
		return fmt.Errorf("%s is not dead", a.Work)
	}
	a.LineageRestarts, a.Death, a.Ended = revivals, Death{}, time.Time{}
	s.claimName(a.Work)
	s.relaunch(a)
	return nil
}

func (a *actor) restartsLeft() bool {
	return a.MaxRestarts < 0 || a.Restarts-a.PreemptionRestarts < uint64(a.MaxRestarts)
}

// restartActor ends an actor's present life, and begins another if it may.
func (s *Scheduler) restartActor(a *actor, death Death, mayRestart bool) {
	excused := a.Preempted && a.State == ActorAlive && a.MaxRestarts != 0
	if !mayRestart || !a.restartsLeft() && !excused {
		s.destroyActor(a, death)
		return
	}
	if excused {
		a.PreemptionRestarts++
	}
	s.endLife(a, death)
	s.relaunch(a)
}

// relaunch queues an actor again. It gets no new worker until the old one is
// gone, so it is never alive twice.
func (s *Scheduler) relaunch(a *actor) {
	a.State, a.Lease = ActorRestarting, nil
	a.Restarts++
	s.changed(a)
	s.want(&a.tenant)
}

func (s *Scheduler) endLife(a *actor, death Death) {
	s.unwant(&a.tenant, death)
	for _, g := range inOrder(a.created) {
		g.CreatorGone = true
		s.removeIfOrphaned(g)
	}
	a.created = nil
}

// stopActor makes an actor dead, though it may yet be revived.
func (s *Scheduler) stopActor(a *actor, death Death) {
	if l := a.tenant.lease; l != nil && l.Worker != "" {
		a.Lease = l.record()
	}
	a.State, a.Death, a.Ended = ActorDead, death, s.now
	s.changed(a)
	s.freeName(a.Work)
	s.endLife(a, death)
}

// destroyActor makes an actor dead for good.
func (s *Scheduler) destroyActor(a *actor, death Death) {
	if a.Released {
		return
	}
	if a.State == ActorDead {
		a.Death = death // Ray's clients revive an actor whose cause is "out of scope"
	} else {
		s.stopActor(a, death)
	}
	a.Released = true
	s.changed(a)
	s.disown(&a.tenant)
	if a.job.actors--; a.job.silent() {
		s.abandonGroups(a.job)
	}
	if a.tenant.lease == nil {
		s.archiveActor(a)
	}
}

func (s *Scheduler) archiveActor(a *actor) {
	s.history.actors.keep(s.config.History, func() {
		delete(s.actors, id.Actor(a.ID))
		s.forget(a)
	})
}
