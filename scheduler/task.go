package scheduler

import (
	"github.com/raysched/raysched/resources/id"
)

// SubmitTask asks for a worker on a task's behalf. It leads to a [TaskGranted], a
// [TaskEnded], or both in turn. Submitting a lease id again changes nothing, but
// repeats its grant.
func (s *Scheduler) SubmitTask(task Work) error {
	task.Kind = TaskKind
	t := s.tasks[id.Lease(task.ID)]
	if t != nil && t.wanted {
		if t.lease != nil && t.lease.Phase == Granted {
			s.emit(TaskGranted{t.lease.record()})
		}
		return nil
	}
	if _, err := s.admit(&task); err != nil {
		return err
	}
	if t == nil {
		t = &tenant{}
		s.tasks[id.Lease(task.ID)] = t
	} else {
		s.disown(t) // an earlier attempt is still being undone
	}
	t.init(&task)
	t.failure = Death{}
	s.own(t)
	s.observe(&task)
	s.want(t)
	return nil
}

// observe teaches the packing policy of a task or an actor.
func (s *Scheduler) observe(w *Work) {
	if w.Request.Group == "" {
		s.board.Observe(w.Request.Resources, w.Request.Where)
	}
}

// CancelTask withdraws a task that has not been granted a worker, and reports
// whether there was one.
func (s *Scheduler) CancelTask(leaseID id.Lease) bool {
	t := s.tasks[leaseID]
	if t == nil || t.lease != nil && t.lease.Phase == Granted {
		return false
	}
	s.endTask(t, Death{})
	return true
}

// ReturnTask ends a task, whether or not it has a worker. It reports whether
// there was one, in which case a [TaskEnded] follows.
func (s *Scheduler) ReturnTask(leaseID id.Lease) bool {
	t := s.tasks[leaseID]
	if t != nil {
		s.endTask(t, Death{})
	}
	return t != nil
}

func (s *Scheduler) endTask(t *tenant, failure Death) {
	if t.wanted {
		t.failure = failure
	}
	s.unwant(t, Death{})
	if t.lease == nil {
		s.disown(t)
		delete(s.tasks, id.Lease(t.work.ID))
		s.emit(TaskEnded{id.Lease(t.work.ID), t.failure})
	}
}
