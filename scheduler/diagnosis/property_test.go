package diagnosis_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// submission is work that a test can submit again, to another world.
type submission struct {
	kind    scheduler.Kind
	request resources.Request
	group   resources.GroupRequest
}

func (s submission) to(w *world, name string) *scheduler.Work {
	switch s.kind {
	case scheduler.GroupKind:
		return w.group(name, s.group)
	case scheduler.ActorKind:
		return w.actor(name, s.request)
	}
	return w.task(name, s.request)
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func drawAsk(t *rapid.T) string {
	return oneOf(t, "cpu", "CPU=1", "CPU=1", "CPU=2", "CPU=3", "CPU=6", "cpu=1", "CPU=1 node:n1-0=0.01") + " " +
		oneOf(t, "gpu", "", "", "", "GPU=0.4", "GPU=0.6", "GPU=1", "GPU=2") + " | " +
		oneOf(t, "selector", "", "", "", "", "", "pool=batch", "pool=!batch", "pool=bacth", "raysched/gpu=false", "raysched/gpu=true",
			"raysched/apart=db", "raysched/together=pair", "raysched/topology=zone", "raysched/apart=db raysched/topology=zone")
}

func drawSubmission(t *rapid.T) submission {
	s := submission{kind: oneOf(t, "kind", scheduler.TaskKind, scheduler.ActorKind, scheduler.GroupKind), request: ask(drawAsk(t))}
	if s.kind == scheduler.GroupKind {
		asks := append(times(rapid.IntRange(1, 3).Draw(t, "copies"), drawAsk(t)), rapid.SliceOfN(rapid.Custom(drawAsk), 0, 2).Draw(t, "others")...)
		s.group = bundles(oneOf(t, "strategy", pack, spread, strictPack, strictSpread), asks...)
	}
	return s
}

// history is a cluster, the work that runs on it, and work called x.
type history struct {
	reserved bool
	nodes    []string
	others   []submission
	x        submission
}

func drawHistory(t *rapid.T) history {
	node := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("CPU=%d GPU=%d | pool=%s %s", oneOf(t, "cpus", 2, 4, 8), oneOf(t, "gpus", 0, 0, 1, 2),
			oneOf(t, "pool", "batch", "serving"), oneOf(t, "zone", "zone=a", "zone=b", ""))
	})
	return history{
		oneOf(t, "reserved", false, false, false, true), rapid.SliceOfN(node, 1, 4).Draw(t, "nodes"),
		rapid.SliceOfN(rapid.Custom(drawSubmission), 4, 16).Draw(t, "others"), drawSubmission(t),
	}
}

func (h history) empty() *world {
	w := newWorld(func(c *scheduler.Config) { c.Policy.ReserveGPUNodes = h.reserved })
	for i, node := range h.nodes {
		w.nodes(fmt.Sprint("n", i), 1, node)
	}
	return w
}

// play returns a world in which the others run, and no work waits.
func (h history) play() (w *world, tasks []*scheduler.Work) {
	w = h.empty()
	for i, s := range h.others {
		if work := s.to(w, fmt.Sprint("other-", i)); !w.runs(work) {
			w.end(work)
		} else if work.Kind == scheduler.TaskKind {
			tasks = append(tasks, work)
		}
	}
	return w, tasks
}

// calm returns that world once its tasks have ended.
func (h history) calm() *world {
	w, tasks := h.play()
	for _, task := range tasks {
		w.end(task)
	}
	return w
}

// TestVerdictsAndChangesHold puts every verdict and every suggested change to the
// real scheduler.
func TestVerdictsAndChangesHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		for range 8 {
			h.x = drawSubmission(t)
			h.check(t)
		}
	})
}

func (h history) check(t *rapid.T) {
	w, _ := h.play()
	if w.runs(h.x.to(w, "x")) {
		return
	}
	d := w.why("x")
	runsIn := func(w *world, s submission) bool { return w.runs(s.to(w, "x")) }
	if whenEmpty := runsIn(h.empty(), h.x); whenEmpty == (d.Verdict == infeasible) && d.Verdict != waiting {
		t.Fatalf("%s, but runs on the empty cluster: %t\n%s", d.Verdict, whenEmpty, d.Message())
	}
	if whenCalm := runsIn(h.calm(), h.x); whenCalm != (d.Verdict == waiting) {
		t.Fatalf("%s, but runs once the tasks have ended: %t\n%s", d.Verdict, whenCalm, d.Message())
	}
	if d.Verdict == blocked && !slices.ContainsFunc(d.Changes, func(c diagnosis.Change) bool { return c.End != nil }) {
		t.Fatalf("blocked, but by nobody: %s", d.Message())
	}
	for _, change := range d.Changes {
		w, x := h.calm(), h.x
		if change.Partial {
			w = h.empty()
		}
		for _, holder := range change.End {
			w.end(holder)
		}
		switch {
		case change.Add != nil:
			w.launch(*change.Add)
		case change.Request != nil:
			x.request = *change.Request
		case change.Group != nil:
			x.group = *change.Group
		}
		if !runsIn(w, x) {
			t.Fatalf("%q did not help: %s", change.Text, d.Message())
		}
	}
}
