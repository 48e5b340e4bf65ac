package taskevents

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Name fills in facts' Queued and Running: the demands, under the names and jobs of
// the pending tasks that have their shapes, and the tasks that raylets are running.
func (w *Window) Name(facts *diagnosis.Facts, demands map[string]*Demand) {
	pending, running := w.tasks(len(demands) > 0)
	named := map[*Demand]bool{}
	queue := func(work scheduler.Work, d *Demand, count int, since time.Time) {
		if job := facts.Jobs[work.Job]; job != nil {
			work.Namespace = job.Namespace
		}
		if since.Before(d.Since) {
			since = d.Since
		}
		if since.IsZero() || since.After(facts.Now) {
			since = facts.Now
		}
		work.Request, work.Arrived, named[d] = d.Request, since, true
		waiter := scheduler.Waiter{Work: &work, Since: since, Class: string(work.AppendClass(nil))}
		facts.Queued = append(facts.Queued, diagnosis.Queued{Waiter: waiter, Count: count})
	}
	for _, k := range pending {
		if d := demands[ShapeKey(k.work.Request)]; d != nil {
			queue(*k.work, d, k.pending, k.since)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(demands)) {
		if d := demands[key]; !named[d] {
			queue(scheduler.Work{}, d, d.Count, d.Since)
		}
	}
	if len(running) > 0 {
		for _, l := range facts.Leases {
			delete(running, l.Worker) // placed by us, and so known already
		}
	}
	for _, worker := range slices.Sorted(maps.Keys(running)) {
		facts.Running = append(facts.Running, running[worker])
	}
}

// tasks returns the kinds with pending tasks, oldest first, and what each worker runs.
func (w *Window) tasks(withPending bool) (pending []kind, running map[id.Worker]diagnosis.Running) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, k := range w.kinds {
		if withPending && k.pending > 0 {
			pending = append(pending, *k)
		}
	}
	slices.SortFunc(pending, func(a, b kind) int { return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.key, b.key)) })
	running = make(map[id.Worker]diagnosis.Running, len(w.running))
	for a := range w.running {
		if a.since.After(running[a.worker].Since) {
			running[a.worker] = diagnosis.Running{Work: a.info.kind.work, Node: a.node, Since: a.since}
		}
	}
	return pending, running
}
