package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// leastRest is the time between looks at a changing queue, as in the daemon.
const leastRest = 400 * time.Millisecond

// watch is the state of diagnosis.
type watch struct {
	diagnosis.Watch
	pacer pacer
	// seen is how many events there had been at the last look, and version the
	// scheduler's.
	seen    int
	version uint64
	grace   time.Duration
	// explaining pays for the explanations of work that gives up.
	explaining pacer
	autoscaler *diagnosis.Autoscaler
}

// nextLook returns when the queue is due to be looked at.
func (v *virtual) nextLook() time.Duration {
	w := &v.watch
	// The raylets' queues lead only to notices, which a large run can do without.
	if v.core.Waiting() == 0 && (v.stock.waiting == 0 || w.pacer.inDebt(v.play)) {
		return never
	}
	if w.seen != v.handled || v.core.ChangedSince(w.version) {
		return w.pacer.next()
	}
	// A node that drains for ever puts off a failure for ever.
	if next, set := w.Next(); set && next.Sub(epoch) <= v.changedAt+w.grace+quiet {
		return max(next.Sub(epoch), w.pacer.next())
	}
	return never
}

func (v *virtual) look() {
	w, facts := &v.watch, v.facts()
	w.seen, w.version, w.grace = v.handled, facts.Version, facts.Grace
	w.pacer.charge(v.play, size(facts))
	findings := w.Look(facts)
	for _, notice := range findings.Notices {
		v.notice(notice.Text)
	}
	for _, failure := range findings.Failures {
		why := &explanation{code: failure.Reason, text: failure.Explanation}
		for _, work := range failure.Work {
			if v.tell().FailWaiting(work, facts.Membership, failure.Explanation) {
				v.itemOf(work.ID).why = why
			}
		}
	}
}

// size is how many things a look at the facts may visit.
func size(f diagnosis.Facts) int {
	return 1 + len(f.Nodes) + len(f.Waiting) + len(f.Queued) + len(f.Running) + len(f.Leases) + len(f.Groups)/8 + len(f.Actors)/8
}

func (v *virtual) facts() diagnosis.Facts {
	v.reportViews(&v.views.outside)
	v.reportViews(&v.views.ours)
	coming := v.coming()
	v.tell().ExpectNodes(coming > 0)
	v.settle()
	if w := &v.watch; v.scaler.on && (w.autoscaler == nil || w.autoscaler.Coming != coming) {
		w.autoscaler = w.autoscaler.Report(epoch.Add(v.now), coming, nil)
	}
	facts := diagnosis.Facts{Snapshot: v.core.Freeze()(), Settings: v.settings(), Autoscaler: v.watch.autoscaler}
	for _, q := range v.stock.classes {
		if q.length > 0 {
			first := v.first(q)
			work := new(v.work(first))
			waiter := scheduler.Waiter{Work: work, Since: epoch.Add(first.arrived), Class: q.class}
			facts.Queued = append(facts.Queued, diagnosis.Queued{Waiter: waiter, Count: q.length})
		}
	}
	slices.SortFunc(facts.Queued, func(a, b diagnosis.Queued) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return facts
}

// settings returns what the daemon is told. It knows the node types, as with
// --cluster, unless the scenario is about how long it waits for unannounced nodes.
func (v *virtual) settings() diagnosis.Settings {
	s := diagnosis.Settings{Grace: diagnosis.DefaultGrace}
	if v.EarlyExit != nil {
		s = *v.EarlyExit
	}
	adds := slices.ContainsFunc(v.Faults, func(f scenario.Fault) bool { return f.Action == scenario.AddNodes })
	if !v.scaler.on && (adds || v.EarlyExit != nil) {
		return s
	}
	s.Cluster.MaxWorkers = v.MaxWorkers
	for _, t := range v.types[:len(v.Types)] {
		known := t.NodeType
		if !t.Scales() {
			known.Count, known.Max = 0, t.up-t.draining
		}
		known.Max += t.promised
		s.Cluster.Types = append(s.Cluster.Types, known)
	}
	return s
}

// maxNamedTasks bounds the running tasks that explanations can name as holders.
const maxNamedTasks = 100_000

func (v *virtual) runningTasks() (tasks []diagnosis.Running) {
	for _, r := range v.raylets {
		for _, w := range r.workers {
			if w.lease == nil && len(tasks) < maxNamedTasks {
				tasks = append(tasks, diagnosis.Running{Work: new(v.work(w.item)), Node: r.ID, Since: epoch.Add(w.item.since)})
			}
		}
	}
	return tasks
}

func (v *virtual) explain(items []*item, thorough bool) {
	budget := &v.watch.explaining
	if thorough {
		budget = &pacer{}
	}
	if len(items) == 0 || budget.inDebt(v.play) {
		return
	}
	facts := v.facts()
	facts.Running = v.runningTasks()
	analysis, classOf := diagnosis.New(facts), v.classifier(facts)
	standings, explained := map[string]diagnosis.Standing{}, map[string]*explanation{}
	for standing := range analysis.Queue() {
		standings[classOf(v.itemOf(standing.Work.ID))] = standing
	}
	for _, it := range items {
		class := classOf(it)
		standing, waits := standings[class]
		if waits && explained[class] == nil {
			explained[class] = explainClass(analysis, standing, !budget.inDebt(v.play))
			budget.charge(v.play, size(facts))
		}
		it.why = explained[class]
	}
}

// classifier returns a function that is equal for waiting items that stand alike.
func (v *virtual) classifier(facts diagnosis.Facts) func(*item) string {
	groups := map[*item]string{}
	for _, w := range facts.Waiting {
		if w.Kind == scheduler.GroupKind {
			groups[v.itemOf(w.ID)] = w.Class
		}
	}
	return func(it *item) string {
		switch {
		case it.isGroup():
			return groups[it]
		case it.Kind == scheduler.ActorKind && it.restarts > 0:
			return "restarting " + v.classOf(it)
		}
		return v.classOf(it)
	}
}

func explainClass(analysis *diagnosis.Analysis, standing diagnosis.Standing, inFull bool) *explanation {
	why := &explanation{verdict: standing.Verdict, subject: standing.Work.String()}
	if !inFull {
		why.text = fmt.Sprintf("%s needs %s. Too many kinds of work wait to explain them all.", standing.Work, resources.Printable(standing.Asks))
		return why
	}
	d, _ := analysis.Explain(standing.Work)
	why.code, why.text = d.Reason, d.Message()
	// Here nothing is slow to start. Views show only sums, and so hide the real cause.
	if d.Reason == diagnosis.Starting {
		why.code = diagnosis.Slivers
		why.text = fmt.Sprintf("%s needs %s. That much is free in sum, but tasks have left too little on any one device.", standing.Work, d.Asks)
	}
	return why
}
