package diagnosis_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

var update = flag.Bool("update", false, "rewrite testdata/explanations.txt")

const (
	pack, spread             = resources.Pack, resources.Spread
	strictPack, strictSpread = resources.StrictPack, resources.StrictSpread

	waiting, blocked, infeasible = diagnosis.Waiting, diagnosis.Blocked, diagnosis.Infeasible
)

// situations each end with work called x that is not running.
var situations = []struct {
	name    string
	verdict diagnosis.Verdict
	reason  diagnosis.Reason
	arrange func(*world)
}{
	{"a job's own group reserves every CPU", blocked, diagnosis.OwnGroup, func(w *world) {
		w.nodes("worker", 7, "CPU=4 GPU=1")
		w.group("train-run-7", bundles(pack, append(times(6, "CPU=4 GPU=1"), "CPU=4")...))
		w.task("x", ask("CPU=1"))
	}},
	{"an actor holds both CPUs, and an autoscaler calls that infeasible", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.actor("Server", ask("CPU=2"))
		w.task("x", ask("CPU=1"))
		w.report(0, "CPU=1")
	}},
	{"many hold a little each", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 2, "CPU=8 memory=1e9")
		w.group("etl", bundles(spread, "CPU=2", "CPU=2"))
		for range 4 {
			w.actor("Embedder", ask("CPU=2"))
		}
		w.job = job2
		w.actor("Cache", ask("CPU=1"))
		w.task("x", ask("CPU=4 memory=1e6"))
		w.task("x", ask("CPU=4 memory=1e6"))
	}},
	{"the only node that matches is full", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 1, "CPU=2 | pool=serving")
		w.nodes("b", 3, "CPU=8")
		w.actor("Server", ask("CPU=2 | pool=serving"))
		w.actor("x", ask("CPU=1 | pool=serving"))
	}},
	{"a finished job has left a group behind", blocked, diagnosis.LeftoverGroup, func(w *world) {
		w.nodes("a", 1, "CPU=8 GPU=2")
		w.group("old-run", bundles(pack, "GPU=1", "GPU=1"), func(g *scheduler.Group) { g.Detached = true })
		must(job1, w.FinishJob(job1))
		w.job = job2
		w.task("x", ask("CPU=1 GPU=1"))
	}},
	{"a group is created inside another", blocked, diagnosis.NestedGroup, func(w *world) {
		w.nodes("a", 2, "CPU=4")
		trial := w.actor("Trial", inside(w.group("tuner", bundles(pack, "CPU=4", "CPU=2")), 0, "CPU=1"))
		w.group("x", bundles(pack, "CPU=2", "CPU=2"), func(g *scheduler.Group) { g.Creator = id.Actor(trial.ID) })
	}},
	{"slivers of three devices", blocked, diagnosis.Slivers, func(w *world) {
		w.nodes("a", 1, "CPU=8 GPU=3")
		for range 3 {
			w.actor("Model", ask("GPU=0.6"))
		}
		w.task("x", ask("GPU=1"))
	}},
	{"a strict group lacks a third free node", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 3, "CPU=4")
		w.actor("Server", ask("CPU=4"))
		w.group("x", bundles(strictSpread, times(3, "CPU=1")...))
	}},
	{"every node has a replica already", blocked, diagnosis.Apart, func(w *world) {
		w.nodes("a", 2, "CPU=4")
		w.actor("Replica", ask("CPU=1 | raysched/apart=db"))
		w.actor("Replica", ask("CPU=1 | raysched/apart=db"))
		w.actor("x", ask("CPU=1 | raysched/apart=db"))
	}},
	{"its companion's node is full", blocked, diagnosis.Together, func(w *world) {
		w.nodes("a", 2, "CPU=4")
		w.actor("Store", ask("CPU=3 | raysched/together=pair"))
		w.actor("x", ask("CPU=2 | raysched/together=pair"))
	}},
	{"it is pinned to a full node", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 2, "CPU=4")
		r := ask("CPU=4")
		r.Affinity.Node = nodeID("a-1")
		w.actor("Server", r)
		w.task("x", r)
	}},
	{"it names a full node by its resource", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 2, "CPU=4")
		w.actor("Server", ask("CPU=4 node:a-1=0.01"))
		w.task("x", ask("CPU=1 node:a-1=0.01"))
	}},
	{"actors fill its bundle", blocked, diagnosis.BundleFull, func(w *world) {
		w.nodes("a", 1, "CPU=8")
		g := w.group("pool", bundles(pack, "CPU=2", "CPU=2"))
		w.actor("Worker", inside(g, 0, "CPU=2"))
		w.task("x", inside(g, 0, "CPU=1"))
	}},
	{"its group is blocked", blocked, diagnosis.GroupNotReady, func(w *world) {
		w.nodes("a", 1, "CPU=1")
		w.group("first", bundles(pack, "CPU=1"))
		w.task("x", inside(w.group("second", bundles(pack, "CPU=1")), resources.AnyBundle, ""))
	}},
	{"a damaged group finds no room", blocked, diagnosis.Reserved, func(w *world) {
		w.nodes("a", 2, "GPU=1")
		w.group("x", bundles(pack, "GPU=1", "GPU=1"))
		w.nodes("b", 1, "GPU=1")
		w.actor("Model", ask("GPU=1"))
		w.kill("a-0")
	}},

	{"tasks use every CPU", waiting, diagnosis.Busy, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.task("parse", ask("CPU=1"))
		w.task("parse", ask("CPU=1"))
		w.group("x", bundles(pack, "CPU=1"))
	}},
	{"stock tasks use every CPU", waiting, diagnosis.Busy, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.ObserveNode(nodeID("a-0"), resources.View{Usage: resources.Usage{Used: ask("CPU=2").Resources}})
		w.known.Running = []diagnosis.Running{{Work: &scheduler.Work{Function: "crunch", Job: job2, Request: ask("CPU=2")}, Node: nodeID("a-0")}}
		w.actor("x", ask("CPU=1"))
	}},
	{"a task is in its bundle", waiting, diagnosis.BundleBusy, func(w *world) {
		w.nodes("a", 1, "CPU=8")
		g := w.group("pool", bundles(pack, "CPU=2"))
		w.task("parse", inside(g, 0, "CPU=2"))
		w.task("x", inside(g, resources.AnyBundle, "CPU=1"))
	}},
	{"an older group collects room", waiting, diagnosis.HeldForGroup, func(w *world) {
		w.nodes("a", 1, "GPU=4")
		w.task("short", ask("GPU=1"))
		w.group("big", bundles(pack, "GPU=4"))
		w.setTime(w.now.Add(scheduler.HoldAfter + time.Second))
		w.group("x", bundles(pack, "GPU=1"))
	}},
	{"the free node does not answer", waiting, diagnosis.NodeUnreachable, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.SetReachable(nodeID("a-0"), false)
		w.task("x", ask("CPU=1"))
	}},
	{"a node is on its way", waiting, diagnosis.NodeComing, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.task("x", ask("GPU=1"))
		w.report(1)
	}},
	{"the autoscaler has yet to decide", waiting, diagnosis.AutoscalerPending, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.task("x", ask("GPU=1"))
		w.report(0)
	}},
	{"a node type could hold it", waiting, diagnosis.NodeNotUp, func(w *world) {
		w.known.Cluster.Types = []resources.NodeType{nodeType("a", 1, "CPU=2"), nodeType("gpu", 2, "CPU=8 GPU=1")}
		w.nodes("a", 1, "CPU=2")
		w.group("x", bundles(pack, "GPU=1", "GPU=1"))
	}},
	{"an actor's arguments are not ready", waiting, diagnosis.Arguments, func(w *world) {
		w.register("x", ask("CPU=1"))
	}},
	{"an actor's worker is slow to start", waiting, diagnosis.WorkerStarting, func(w *world) {
		w.nodes("a", 1, "CPU=2")
		w.slow = true
		w.actor("x", ask("CPU=1"))
		w.setTime(w.now.Add(90 * time.Second))
	}},

	{"no worker has joined", infeasible, diagnosis.NoNodes, func(w *world) {
		w.nodes("head", 1, "memory=1e9")
		w.task("x", ask("GPU=1"))
	}},
	{"no node has a GPU", infeasible, diagnosis.MissingResource, func(w *world) {
		w.nodes("a", 2, "CPU=4")
		w.task("x", ask("CPU=1 GPU=1"))
	}},
	{"a resource is misspelt", infeasible, diagnosis.MissingResource, func(w *world) {
		w.nodes("a", 1, "CPU=4")
		w.group("x", bundles(pack, "cpu=2"))
	}},
	{"a resource's name is an escape sequence", infeasible, diagnosis.MissingResource, func(w *world) {
		w.nodes("a", 1, "CPU=4")
		w.task("x", ask("\x1b[2J%s=1"))
	}},
	{"a label's value is misspelt", infeasible, diagnosis.Label, func(w *world) {
		w.nodes("a", 1, "CPU=8 | pool=serving")
		w.actor("x", ask("CPU=1 | pool=servign"))
	}},
	{"a label's key is misspelt", infeasible, diagnosis.Label, func(w *world) {
		w.nodes("a", 1, "CPU=8 | pool=serving")
		w.actor("x", ask("CPU=1 | Pool=serving"))
	}},
	{"no node has that value", infeasible, diagnosis.Label, func(w *world) {
		w.nodes("a", 1, "CPU=8 | pool=serving")
		w.nodes("b", 1, "CPU=8 | pool=batch")
		w.task("x", ask("CPU=1 | pool=nowhere"))
	}},
	{"its bundle is on a node that it does not select", infeasible, diagnosis.Label, func(w *world) {
		w.nodes("a", 1, "CPU=8 | pool=serving")
		w.task("x", inside(w.group("pool", bundles(pack, "CPU=2")), 0, "CPU=1 | pool=batch"))
	}},
	{"it fits the totals but no node", infeasible, diagnosis.TooLarge, func(w *world) {
		w.nodes("a", 2, "CPU=4 GPU=2")
		w.task("x", ask("CPU=1 GPU=3"))
	}},
	{"no node type is large enough", infeasible, diagnosis.TooLarge, func(w *world) {
		w.known.Cluster.Types = []resources.NodeType{nodeType("gpu", 2, "CPU=8 GPU=4")}
		w.task("x", ask("GPU=8"))
	}},
	{"the GPUs and the CPUs are on different nodes", infeasible, diagnosis.Combination, func(w *world) {
		w.nodes("gpu", 1, "CPU=4 GPU=1")
		w.nodes("cpu", 1, "CPU=64")
		w.task("x", ask("CPU=16 GPU=1"))
	}},
	{"it shuns GPU nodes, and there are no others", infeasible, diagnosis.Hardware, func(w *world) {
		w.nodes("gpu", 1, "CPU=4 GPU=1")
		w.task("x", ask("CPU=1 | raysched/gpu=false"))
	}},
	{"GPU nodes are reserved", infeasible, diagnosis.GPUNodesReserved, func(w *world) {
		*w = *newWorld(reserveGPUNodes)
		w.nodes("gpu", 1, "CPU=16 GPU=1")
		w.nodes("cpu", 1, "CPU=2")
		w.actor("x", ask("CPU=8"))
	}},
	{"the only GPU node is draining", infeasible, diagnosis.Draining, func(w *world) {
		w.nodes("gpu", 1, "CPU=4 GPU=1")
		w.nodes("cpu", 1, "CPU=4")
		w.DrainNode(nodeID("gpu-0"), true)
		w.task("x", ask("GPU=1"))
	}},
	{"four bundles of 4 CPUs on 14 CPUs", infeasible, diagnosis.ClusterTooSmall, func(w *world) {
		w.nodes("a", 1, "CPU=8")
		w.nodes("b", 1, "CPU=6")
		w.group("x", bundles(pack, times(4, "CPU=4")...))
	}},
	{"the launcher allows two workers in all", infeasible, diagnosis.ClusterTooSmall, func(w *world) {
		w.known.Cluster = resources.Cluster{MaxWorkers: 2, Types: []resources.NodeType{nodeType("a", 2, "CPU=4"), nodeType("b", 2, "CPU=4")}}
		w.group("x", bundles(pack, times(3, "CPU=4")...))
	}},
	{"three GPU bundles apart on two GPU nodes", infeasible, diagnosis.Strategy, func(w *world) {
		w.nodes("gpu", 2, "CPU=8 GPU=2")
		w.nodes("cpu", 3, "CPU=8")
		w.group("x", bundles(strictSpread, times(3, "GPU=1")...))
	}},
	{"STRICT_PACK is more than a node", infeasible, diagnosis.TooLarge, func(w *world) {
		w.nodes("gpu", 2, "CPU=8 GPU=2")
		w.group("x", bundles(strictPack, times(3, "CPU=1 GPU=1")...))
	}},
	{"the sum fits but the bundles do not", infeasible, diagnosis.Packing, func(w *world) {
		w.nodes("a", 2, "CPU=6")
		w.group("x", bundles(pack, times(3, "CPU=4")...))
	}},
	{"no zone is large enough", infeasible, diagnosis.Topology, func(w *world) {
		w.nodes("a", 1, "GPU=1 | ray.io/zone=a")
		w.nodes("b", 1, "GPU=1 | ray.io/zone=b")
		w.group("x", bundles(pack, times(2, "GPU=1 | raysched/topology=zone")...))
	}},
	{"a stock task is larger than its bundle", infeasible, diagnosis.LargerThanBundle, func(w *world) {
		w.nodes("a", 1, "CPU=8")
		w.queueAtRaylet(job1, inside(w.group("pool", bundles(pack, "CPU=1", "CPU=2")), 0, "CPU=2"))
	}},
	{"a stock task's group was removed", infeasible, diagnosis.GroupRemoved, func(w *world) {
		g := w.group("pool", bundles(pack, "CPU=1"))
		w.end(g)
		w.queueAtRaylet(job1, inside(g, 0, "CPU=1"))
	}},
}

// queueAtRaylet makes a stock raylet hold a task called x.
func (w *world) queueAtRaylet(job id.Job, r resources.Request) {
	work := &scheduler.Work{Function: "x", Job: job, Request: r}
	waiter := scheduler.Waiter{Work: work, Since: w.now, Class: string(work.AppendClass(nil))}
	w.known.Queued = append(w.known.Queued, diagnosis.Queued{Waiter: waiter, Count: 1})
}

// TestExplanations checks each situation's verdict and reason, and its words against
// a file that is meant to be read.
func TestExplanations(t *testing.T) {
	const golden = "testdata/explanations.txt"
	var text strings.Builder
	for _, s := range situations {
		w := newWorld()
		s.arrange(w)
		d := w.why("x")
		if d.Verdict != s.verdict || d.Reason != s.reason {
			t.Errorf("%s: %s (%s), want %s (%s): %s", s.name, d.Verdict, d.Reason, s.verdict, s.reason, d.Message())
		}
		fmt.Fprintf(&text, "# %s\n%s\n", s.name, d.Headline())
		for _, tally := range d.Nodes {
			fmt.Fprintf(&text, "  nodes: %d %s\n", tally.Nodes, tally.Why)
		}
		for _, h := range d.Holders {
			fmt.Fprintf(&text, "  holder: %s, %s\n", h, h.Holds)
		}
		for _, change := range d.Changes {
			fmt.Fprintf(&text, "  try: %s\n", change.Text)
		}
		fmt.Fprintln(&text)
	}
	if *update {
		must(0, os.WriteFile(golden, []byte(text.String()), 0o644))
	}
	want := strings.Split(string(must(os.ReadFile(golden))), "\n\n")
	for i, got := range strings.Split(text.String(), "\n\n") {
		if i >= len(want) || got != want[i] {
			t.Fatalf("if this is better than what %s has, run with -update:\n%s", golden, got)
		}
	}
}

func TestWhyFindsWorkThatIsNotWaiting(t *testing.T) {
	w := newWorld()
	w.nodes("a", 2, "CPU=2")
	g := w.group("trainer", bundles(strictSpread, "CPU=1", "CPU=1"))
	w.task("oversized", ask("CPU=2"))
	w.actor("Coordinator", inside(g, 1, "CPU=1"))
	w.actor("Giant", inside(g, 0, "CPU=2"))
	for name, want := range map[string]string{
		"trainer":               "running: group trainer is placed: bundle 0 on a-0 and bundle 1 on a-1.",
		id.Group(g.ID).String(): "running: group trainer is placed: bundle 0 on a-0 and bundle 1 on a-1.",
		"Coordinator":           "running: actor Coordinator runs on node a-1.",
		"Giant":                 "failed: actor Giant cannot run: it needs 2 CPU, but bundle 0 of group trainer has only 1 CPU.",
	} {
		if d := w.why(name); fmt.Sprintf("%s: %s", d.Verdict, d.Headline()) != want {
			t.Errorf("why %s = %s: %s\nwant %s", name, d.Verdict, d.Headline(), want)
		}
	}
	if near, _ := diagnosis.New(w.facts()).NearestName("oversised"); near != "oversized" {
		t.Errorf("the nearest name is %q", near)
	}
}

func TestSummaryPutsTheGravestFirst(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=2")
	w.actor("Server", ask("CPU=1"))
	w.task("running", ask("CPU=1"))
	for range 3 {
		w.task("waits", ask("CPU=1"))
	}
	w.task("blocked", ask("CPU=2"))
	w.task("infeasible", ask("CPU=3"))
	s := diagnosis.New(w.facts()).Summary(2)
	got := fmt.Sprint(s.Counts, s.Diagnoses[0].Work, s.Diagnoses[1].Work, len(s.Diagnoses), s.Omitted)
	if want := "map[blocked:1 infeasible:1 waiting:3] task infeasible task blocked 2 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
