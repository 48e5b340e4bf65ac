package diagnosis_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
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

// TestNodeTypesCountAsNodes checks verdicts against the cluster at its largest.
func TestNodeTypesCountAsNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		spare := nodeType("spare", rapid.IntRange(1, 3).Draw(t, "most"), oneOf(t, "type", "CPU=6 GPU=2 | pool=batch zone=a", "CPU=3", "GPU=1"))
		spare.Complete = rapid.Bool().Draw(t, "complete")
		for _, x := range h.others {
			w, largest := h.empty(), h.empty()
			w.known.Cluster.Types = []resources.NodeType{spare}
			if w.runs(x.to(w, "x")) {
				continue
			}
			launched := spare
			launched.Count = spare.Max
			largest.launch(launched)
			if d, runs := w.why("x"), largest.runs(x.to(largest, "x")); runs != (d.Verdict == waiting) {
				t.Fatalf("%s, but runs on the largest cluster: %t\n%s", d.Verdict, runs, d.Message())
			}
		}
	})
}

// TestAnyClusterIsExplained covers what the properties above leave out: work in groups,
// pins, fallbacks, lost and draining nodes, and holds.
func TestAnyClusterIsExplained(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		w := h.empty()
		if rapid.Bool().Draw(t, "declared") {
			w.declare(false, nodeType("bare", 2, oneOf(t, "type", "", "CPU=4")))
		}
		var groups []*scheduler.Work
		for _, s := range h.others {
			node := fmt.Sprintf("n%d-0", rapid.IntRange(0, len(h.nodes)-1).Draw(t, "node"))
			switch rapid.IntRange(0, 11).Draw(t, "twist") {
			case 0:
				w.kill(node)
			case 1:
				w.DrainNode(nodeID(node), false)
			case 2:
				s.request.Affinity = resources.Affinity{Node: nodeID(node), Soft: rapid.Bool().Draw(t, "soft")}
			case 3:
				s.request.Fallbacks = []resources.Where{ask(drawAsk(t)).Where}
			case 4:
				w.pass(scheduler.HoldAfter)
			case 5, 6, 7:
				if len(groups) > 0 {
					s.request.Group, s.request.Bundle = id.Group(oneOf(t, "group", groups...).ID), oneOf(t, "bundle", resources.AnyBundle, 0)
				}
			}
			if work := s.to(w, fmt.Sprint("work-", w.made)); s.kind == scheduler.GroupKind {
				groups = append(groups, work)
			}
		}
		analysis := diagnosis.New(w.facts())
		summary := analysis.Summary(len(h.others))
		for _, d := range summary.Diagnoses {
			if d.Reason == "" || !strings.HasPrefix(d.Cause, d.Work.String()) || strings.Contains(d.Message(), "%!") {
				t.Fatalf("%s (%s): %s", d.Verdict, d.Reason, d.Message())
			}
		}
		if again := analysis.Summary(len(h.others)); summary.Omitted > 0 || !reflect.DeepEqual(summary, again) {
			t.Fatalf("explaining has changed the facts, or left work out:\n%v\n%v", summary, again)
		}
		w.pass(time.Hour)
	})
}
