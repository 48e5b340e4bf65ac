package diagnosis

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// Summary counts all work that is not running, and explains up to limit kinds of it.
func (a *Analysis) Summary(limit int) Summary { return a.SummaryOf(everything, limit) }

// SummaryOf is [Analysis.Summary] for the work that keep chooses.
func (a *Analysis) SummaryOf(keep func(*scheduler.Work) bool, limit int) Summary {
	return a.summarize(a.classes(keep), limit)
}

// Why is [Analysis.Summary] for the work that has a name, a class or function, or an
// id that starts so. If all such work runs or has ended, it says that instead.
func (a *Analysis) Why(name string, limit int) Summary {
	matches := matcher(name)
	if classes := a.classes(matches); len(classes) > 0 {
		return a.summarize(classes, limit)
	}
	summary := Summary{Counts: map[Verdict]int{}}
	for verdict, explain := range a.settled(matches) {
		if summary.Counts[verdict]++; len(summary.Diagnoses) < limit {
			summary.Diagnoses = append(summary.Diagnoses, explain())
		} else {
			summary.Omitted++
		}
	}
	return summary
}

// Explain diagnoses one piece of work, and reports false unless it is waiting.
func (a *Analysis) Explain(w *scheduler.Work) (Diagnosis, bool) {
	classes := a.classes(func(other *scheduler.Work) bool { return other == w })
	if len(classes) == 0 {
		return Diagnosis{}, false
	}
	return a.explain(classes[0], a.judge(classes[0])), true
}

// Standing is equal work that needs room, and its verdict.
type Standing struct {
	// Work is the oldest of Count requests, and Asks what each is for.
	Work    *scheduler.Work
	Count   int
	Asks    string
	Verdict Verdict
}

// Queue yields the work that needs room, in order of arrival.
func (a *Analysis) Queue() iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		for _, c := range a.classes(everything) {
			if c.stage == "" && !yield(Standing{c.Work, c.count, c.asks(), a.judge(c).verdict}) {
				return
			}
		}
	}
}

// QueueLength returns how many requests need room, without judging them.
func (a *Analysis) QueueLength() (length int) {
	if len(a.Queued) == 0 {
		return len(a.Waiting)
	}
	for _, c := range a.classes(everything) {
		if c.stage == "" {
			length += c.count
		}
	}
	return length
}

// NearestName returns the name of waiting work that name may be a misspelling of.
func (a *Analysis) NearestName(name string) (string, bool) {
	var names []string
	a.classes(func(w *scheduler.Work) bool {
		names = append(names, cmp.Or(w.Name, w.Function))
		return false
	})
	return resources.Nearest(name, slices.Compact(names))
}

func matcher(name string) func(*scheduler.Work) bool {
	digits := strings.ToLower(name)
	return func(w *scheduler.Work) bool {
		return w.Name == name || w.Function == name || id.StartsWith(w.ID, digits)
	}
}

func (a *Analysis) summarize(classes []*class, limit int) Summary {
	type judged struct {
		*class
		ruling
	}
	summary := Summary{Counts: map[Verdict]int{}}
	// Work that waits for its group comes last, as the group's own diagnosis says more.
	var byGravity [len(Verdicts) + 1][]judged
	for _, c := range classes {
		r := a.judge(c)
		summary.Counts[r.verdict] += c.count
		summary.Omitted += c.count
		gravity := slices.Index(Verdicts[:], r.verdict)
		if r.reason == GroupNotReady {
			gravity = len(Verdicts)
		}
		if len(byGravity[gravity]) < limit {
			byGravity[gravity] = append(byGravity[gravity], judged{c, r})
		}
	}
	chosen := slices.Concat(byGravity[:]...)
	for _, j := range chosen[:min(len(chosen), limit)] {
		summary.Diagnoses = append(summary.Diagnoses, a.explain(j.class, j.ruling))
		summary.Omitted -= j.count
	}
	return summary
}
