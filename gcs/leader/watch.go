package leader

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/taskevents"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// The watcher tells drivers why their work waits, and fails what never will run. It
// is a goroutine of its own that works on snapshots, and takes one only if something
// has changed or is due.
const (
	// Between looks it rests for restFactor times as long as the last one took, within
	// these bounds, so that a long queue takes little of a core.
	leastRest, mostRest = 400 * time.Millisecond, 3 * time.Second
	restFactor          = 9
	// quietRest is the rest while no work needs room, when only a slow start can be news.
	quietRest = 5 * time.Second

	// autoscalerRound is ample time for an autoscaler to report, which it does every
	// 5 s. One that is silent for autoscalerGone is no longer attached.
	autoscalerRound = 10 * time.Second
	autoscalerGone  = 2 * time.Minute
)

// hearsay is what diagnosis needs and the scheduler does not know. It is for any
// goroutine.
type hearsay struct {
	mu         sync.Mutex
	autoscaler *diagnosis.Autoscaler
	reported   time.Time
	// informed is when an autoscaler of an earlier leader's must have found this one.
	informed time.Time
	// sighted is when each shape that raylets now queue was first seen.
	sighted map[string]time.Time
}

func (h *hearsay) attached(now time.Time) *diagnosis.Autoscaler {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Sub(h.reported) > autoscalerGone {
		h.autoscaler = nil
	}
	return h.autoscaler
}

// date gives each demand the time since which its shape has been queued without a break.
func (h *hearsay) date(demands map[string]*taskevents.Demand, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sighted := make(map[string]time.Time, len(demands))
	for key, demand := range demands {
		if demand.Since = h.sighted[key]; demand.Since.IsZero() {
			demand.Since = now
		}
		sighted[key] = demand.Since
	}
	h.sighted = sighted
}

// AutoscalerReported takes in what an autoscaler is launching, and what it cannot place.
func (l *Leader) AutoscalerReported(report *autoscalerpb.AutoscalingState) {
	now := time.Now()
	autoscaler := records.Autoscaler(l.hearsay.attached(now), report, now)
	l.hearsay.mu.Lock()
	l.hearsay.autoscaler, l.hearsay.reported = autoscaler, now
	l.hearsay.mu.Unlock()
	l.post(func() { l.core.ExpectNodes(autoscaler.Coming > 0) })
}

// AddTaskEvents takes in workers' reports on their tasks.
func (l *Leader) AddTaskEvents(events []*raypb.TaskEvents) {
	if used := l.TaskEvents.Add(events); len(used) > 0 {
		l.post(func() {
			for group := range used {
				l.core.MarkGroupUsed(group)
			}
		})
	}
}

// Facts returns all that is known of the cluster, for diagnosis.
func (l *Leader) Facts(ctx context.Context) (diagnosis.Facts, error) {
	demand, err := l.Demand(ctx)
	if err != nil {
		return diagnosis.Facts{}, err
	}
	facts := diagnosis.Facts{
		Snapshot: demand.Snapshot, Settings: l.config.Diagnosis,
		Autoscaler: l.hearsay.attached(demand.Now), Informed: l.hearsay.informed,
	}
	demands := taskevents.AtRaylets(demand.Queued, demand.Leases)
	l.hearsay.date(demands, demand.Now)
	l.TaskEvents.Name(&facts, demands)
	return facts, nil
}

// watcher is the state of the goroutine that watches the queue.
type watcher struct {
	diagnosis.Watch
	last sight
}

// sight is what a look has seen, as far as is needed to tell when the next is due.
type sight struct {
	at              time.Time
	version, events uint64
	autoscaler      *diagnosis.Autoscaler
	queued          bool
}

// watch runs, off the loop, until the term ends.
func (l *Leader) watch() {
	defer l.config.Metrics.judged(nil)
	var w watcher
	for rest := leastRest; ; {
		select {
		case <-time.After(rest):
		case <-l.ctx.Done():
			return
		}
		due, err := ask(l.ctx, l, func() bool { return l.lookIsDue(&w) })
		if err != nil {
			return
		}
		if rest = leastRest; due {
			l.look(&w)
			rest = min(max(restFactor*time.Since(w.last.at), leastRest), mostRest)
		}
	}
}

func (l *Leader) lookIsDue(w *watcher) bool {
	if next, set := w.Next(); set && !l.now.Before(next) || l.nodes.demandChanged {
		l.nodes.demandChanged = false
		return true
	}
	if len(l.nodes.demanding) > 0 && l.TaskEvents.Version() != w.last.events {
		return true
	}
	changed := l.core.ChangedSince(w.last.version) || l.hearsay.attached(l.now) != w.last.autoscaler
	return changed && (w.last.queued || l.core.Waiting() > 0 || l.now.Sub(w.last.at) >= quietRest)
}

// look is for the watcher's goroutine.
func (l *Leader) look(w *watcher) {
	began, events := time.Now(), l.TaskEvents.Version()
	facts, err := l.Facts(l.ctx)
	if err != nil {
		return
	}
	w.last = sight{began, facts.Version, events, facts.Autoscaler, len(facts.Waiting)+len(facts.Queued) > 0}
	findings := w.Look(facts)
	l.config.Metrics.judged(findings.Counts)
	for _, notice := range findings.Notices {
		l.Tell(notice.Jobs, notice.Text)
	}
	for _, failure := range findings.Failures {
		for works := range slices.Chunk(failure.Work, maxEvents) {
			l.post(func() { l.failWaiting(works, facts.Membership, failure) })
		}
	}
}

func (l *Leader) failWaiting(works []*scheduler.Work, membership uint64, failure diagnosis.Failure) {
	failed := 0
	for _, work := range works {
		if l.core.FailWaiting(work, membership, failure.Explanation) {
			failed++
		}
	}
	if failed > 0 {
		l.then(func() {
			l.History.Add(time.Now(), TopicFailure, "failed infeasible work: "+failure.Explanation)
			l.config.Logger.Warn("failed infeasible work", "count", failed, "job", works[0].Job, "reason", failure.Reason, "cause", failure.Explanation)
		})
	}
}
