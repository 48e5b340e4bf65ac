package taskevents

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// kind is the active normal tasks of one job that share a name and a request.
type kind struct {
	key     string
	work    *scheduler.Work
	active  int
	pending int
	since   time.Time // when the first of those pending began to wait
}

// kindOf counts a new attempt into its kind. It returns nil for all but normal tasks.
func (w *Window) kindOf(job id.Job, info *raypb.TaskInfoEntry) *kind {
	if info.Type != raypb.TaskType_NORMAL_TASK {
		return nil
	}
	request, err := Request(info.RequiredResources, info.LabelSelector)
	if err != nil {
		return nil
	}
	key := string(request.AppendKey([]byte(job))) + info.Name
	k := w.kinds[key]
	if k == nil {
		k = &kind{key: key, work: &scheduler.Work{Kind: scheduler.TaskKind, Function: wire.TaskName(info.Name), Job: job, Request: request}}
		w.kinds[key] = k
	}
	k.active++
	return k
}

// Request reads what work asks for from the form in which Ray lists it.
func Request(shape map[string]float64, selector map[string]string) (r resources.Request, err error) {
	if r.Resources, r.Group, r.Bundle, err = wire.ParseShape(shape); err != nil {
		return r, err
	}
	r.Where, err = resources.ParseWhere(selector)
	return r, err
}

// release takes an attempt that has ended out of its kind.
func (w *Window) release(a *attempt) {
	if a.info == nil || a.info.kind == nil {
		return
	}
	if a.info.kind.active--; a.info.kind.active == 0 {
		delete(w.kinds, a.info.kind.key)
	}
	a.info.kind = nil
}

func (k *kind) countPending(since time.Time, member bool) {
	if !member {
		k.pending--
		return
	}
	if k.pending++; k.pending == 1 || since.Before(k.since) {
		k.since = since
	}
}

// Demand is tasks of one shape in raylets' queues.
type Demand struct {
	Request resources.Request
	Count   int
	// Since is when the shape was first seen there, if that is known.
	Since time.Time
}

// ShapeKey is equal for requests that raylets report alike.
func ShapeKey(r resources.Request) string {
	if r.Group == "" {
		r.Bundle = resources.AnyBundle
	}
	return string(resources.Request{Resources: r.Need(), Where: r.Where, Group: r.Group, Bundle: r.Bundle}.AppendKey(nil))
}

// Demands sums what raylets report by [ShapeKey], less the requests in known, which
// raylets queue for work that is accounted for elsewhere.
func Demands(reported []*raypb.ResourceDemand, known []resources.Request) map[string]*Demand {
	demands := map[string]*Demand{}
	for _, shape := range reported {
		request, err := Request(shape.Shape, nil)
		if err == nil && len(shape.LabelSelectors) > 0 {
			request.Where, err = wire.ParseWhere(shape.LabelSelectors[0])
		}
		for i := 1; i < len(shape.LabelSelectors) && err == nil; i++ {
			var fallback resources.Where
			fallback, err = wire.ParseWhere(shape.LabelSelectors[i])
			request.Fallbacks = append(request.Fallbacks, fallback)
		}
		if err != nil {
			continue
		}
		key := ShapeKey(request)
		demands[key] = cmp.Or(demands[key], &Demand{Request: request})
		demands[key].Count += int(shape.NumReadyRequestsQueued+shape.NumInfeasibleRequestsQueued) + int(shape.BacklogSize)
	}
	for i := 0; i < len(known) && len(demands) > 0; i++ {
		if d := demands[ShapeKey(known[i])]; d != nil {
			d.Count--
		}
	}
	maps.DeleteFunc(demands, func(_ string, d *Demand) bool { return d.Count <= 0 })
	return demands
}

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
