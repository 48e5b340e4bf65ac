package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// entry is one piece of a scenario's work, and its items.
type entry struct {
	*scenario.Work
	items   []item
	number  int32
	job     int
	boost   int8
	present bool // in the cluster that the run started from
	gated   bool // links decide when its items arrive
	queued  int  // how many of them are
}

type phase uint8

const (
	unborn phase = iota
	queued
	running
	awaiting // has run for its time, and holds its place until other work ends
	finished
	gaveUp
	failed
)

// item is one task, actor or group.
type item struct {
	*entry
	serial int32 // its index among all items
	phase  phase
	// gates and awaited count the latches that keep it from arriving and finishing.
	gates, awaited int32
	restarts       int32

	arrived, started, ended time.Duration // never, until they happen
	// since is when it last moved, and left how long it then had to run.
	since, left time.Duration
	// nodes has one for each bundle, nil where that is lost.
	nodes []*node

	group, parent *item
	dependents    *dependents
	why           *explanation
}

// explanation says why work is not running, or why it ended as it did.
type explanation struct {
	verdict diagnosis.Verdict
	code    diagnosis.Reason
	// text may have been written about equal work, which it calls subject.
	text, subject string
}

// The reason codes that are the simulation's own.
const (
	ReasonPatience   diagnosis.Reason = "patience"
	ReasonDependency diagnosis.Reason = "dependency"
	ReasonNodeDied   diagnosis.Reason = "node-died"
	ReasonNotArrived diagnosis.Reason = "not-arrived"
)

func (it *item) index() int    { return int(it.serial - it.items[0].serial) }
func (it *item) name() string  { return it.ItemName(it.index()) }
func (it *item) isGroup() bool { return it.Kind == scheduler.GroupKind }
func (it *item) placed() bool  { return it.phase == running || it.phase == awaiting }
func (it *item) over() bool    { return it.phase >= finished }

func (it *item) String() string { return it.Kind.String() + " " + resources.Printable(it.name()) }

// lends reports whether the item has handed back its CPUs, as a task does while it
// blocks in ray.get.
func (it *item) lends() bool { return it.phase == awaiting && it.Kind == scheduler.TaskKind }

func (it *item) event(kind eventKind, at time.Duration) event {
	return event{at: at, kind: kind, boost: it.boost, subject: it.serial}
}

func (it *item) because(code diagnosis.Reason, format string, args ...any) {
	it.why = &explanation{code: code, text: fmt.Sprintf(format, args...)}
}

// cast makes the scenario's items and jobs, and links them.
func (p *play) cast() {
	work, total := slices.Concat(p.Present, p.Work), 0
	for _, w := range work {
		total += w.Count
	}
	p.items = make([]item, 0, total)
	jobs, entries := map[string]int{}, make(map[*scenario.Work]*entry, len(work))
	p.jobs = slices.Clone(p.Jobs)
	for i, job := range p.jobs {
		jobs[job.Name] = i
	}
	for i, w := range work {
		if _, known := jobs[w.Job]; !known {
			jobs[w.Job], p.jobs = len(p.jobs), append(p.jobs, scenario.Job{Name: w.Job})
		}
		e := &entry{Work: w, number: int32(i), job: jobs[w.Job], present: i < len(p.Present), boost: int8(w.Request.Where.Boost)}
		if len(w.Group.Bundles) > 0 {
			e.boost = int8(w.Group.Boost())
		}
		for range w.Count {
			p.items = append(p.items, item{entry: e, serial: int32(len(p.items)), arrived: never, started: never, ended: never})
		}
		e.items = p.items[len(p.items)-w.Count:]
		p.entries, entries[w] = append(p.entries, e), e
	}
	for _, e := range p.entries {
		for _, link := range e.Links {
			e.link(link, entries[link.To.Work].items[link.To.First:][:link.To.Count])
		}
	}
}
