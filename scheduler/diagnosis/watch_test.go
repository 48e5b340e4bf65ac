package diagnosis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const never = -1

func (w *world) askForEarlyExit() {
	w.job = id.NthJob(3)
	w.AddJob(scheduler.Job{ID: w.job, EarlyExit: true})
}

func (w *world) declare(complete bool, types ...resources.NodeType) {
	for _, t := range types {
		t.Complete = complete
		w.known.Cluster.Types = append(w.known.Cluster.Types, t)
	}
}

// TestEarlyExit has each rule on both sides. The cluster starts with one node of
// 4 CPUs, and the time to x's failure counts from the end of the arrangement.
func TestEarlyExit(t *testing.T) {
	const grace = diagnosis.DefaultGrace
	cpu, gpu := nodeType("cpu", 2, "CPU=4"), nodeType("gpu", 2, "CPU=8 GPU=4 memory=1e9")
	needsGPU := func(w *world) { w.task("x", ask("GPU=1")) }
	type steps = []func(*world)
	types := func(complete bool, types ...resources.NodeType) func(*world) {
		return func(w *world) { w.declare(complete, types...) }
	}
	task := func(text string) func(*world) { return func(w *world) { w.task("x", ask(text)) } }
	group := func(strategy resources.Strategy, n int, text string) func(*world) {
		return func(w *world) { w.group("x", bundles(strategy, times(n, text)...)) }
	}
	after := func(d time.Duration) func(*world) { return func(w *world) { w.pass(d) } }
	earlyExit := (*world).askForEarlyExit
	addGPUNode := func(w *world) { w.nodes("gpu", 1, "GPU=1") }
	killGPUNode := func(w *world) { w.kill("gpu-0") }

	for _, c := range []struct {
		name  string
		fails time.Duration
		says  string
		steps steps
	}{
		{"more GPUs than any type has", 0, "cluster file", steps{types(false, cpu, gpu), task("GPU=8")}},
		{"as many GPUs as a type has", never, "", steps{types(false, cpu, gpu), task("GPU=4")}},
		{"more memory than the type with GPUs has", 0, "cluster file", steps{types(false, cpu, gpu), task("GPU=1 memory=2e9")}},
		{"memory that a type leaves undeclared", grace, "given up", steps{types(false, cpu, gpu), task("memory=2e9")}},
		{"more nodes than the types allow", 0, "cluster file", steps{types(false, cpu, gpu), group(strictSpread, 5, "CPU=1")}},
		{"as many nodes as the types allow", never, "", steps{types(false, cpu, gpu), group(strictSpread, 4, "CPU=1")}},
		{"a node started by hand counts toward its type", 0, "", steps{types(false, nodeType("other", 2, "CPU=4")), group(strictSpread, 3, "CPU=1")}},
		{"a type that declares nothing", grace, "", steps{types(false, cpu, nodeType("bare", 1, "")), task("CPU=64 GPU=8")}},
		{"an undeclared custom resource", grace, "", steps{types(false, cpu), task("tape=1")}},
		{"an undeclared label", grace, "", steps{types(false, cpu), group(pack, 2, "tape=1 | pool=a")}},
		{"a label that synthetic nodes lack", 0, "", steps{types(true, cpu), task("CPU=1 | pool=a")}},

		{"the grace period", grace, "after 10m in which no node joined or left", steps{needsGPU}},
		{"a node that joins restarts it", grace, "", steps{needsGPU, after(9 * time.Minute), func(w *world) { w.nodes("more", 1, "CPU=1") }}},
		{"a shorter one", time.Minute, "", steps{func(w *world) { w.known.Grace = time.Minute }, needsGPU}},
		{"none at all", never, "", steps{func(w *world) { w.known.Grace = 0 }, needsGPU}},
		{"it counts from the work's own arrival", grace, "", steps{func(w *world) { w.task("older", ask("GPU=1")) }, after(time.Minute), needsGPU}},
		{"no node has CPUs", never, "", steps{func(w *world) { w.kill("cpu-0") }, earlyExit, needsGPU}},
		{"an autoscaler has not ruled it out", never, "", steps{func(w *world) { w.report(0, "GPU=1 | pool=a") }, earlyExit, needsGPU}},
		{"an autoscaler rules it out later", grace, "", steps{
			func(w *world) { w.report(0) }, needsGPU, after(time.Hour), func(w *world) { w.report(0, "GPU=1") },
		}},
		{"an autoscaler says so again", grace - time.Minute, "", steps{
			needsGPU, func(w *world) { w.report(0, "GPU=1") }, after(time.Minute), func(w *world) { w.report(0, "GPU=1") },
		}},

		{"the job asks for early exit", 0, "early exit is on", steps{earlyExit, needsGPU}},
		{"the daemon asks for early exit", 0, "", steps{func(w *world) { w.known.EarlyExit = true }, group(pack, 1, "GPU=1")}},
		{"another job asks for early exit", grace, "", steps{needsGPU, earlyExit}},
		{"an autoscaler may not have found a new leader", 10 * time.Second, "", steps{
			func(w *world) { w.known.Informed = w.now.Add(10 * time.Second) }, earlyExit, needsGPU,
		}},
		{"blocked work", never, "", steps{earlyExit, func(w *world) { w.actor("Server", ask("CPU=4")) }, task("CPU=1")}},
		{"the ready() of a group that waits its turn", never, "", steps{earlyExit, func(w *world) {
			w.group("first", bundles(pack, "CPU=4"))
			w.task("x", inside(w.group("second", bundles(pack, "CPU=1")), resources.AnyBundle, ""))
			w.report(0, "CPU=1")
		}}},
		{"the twin of an impossible task", never, "", steps{earlyExit, func(w *world) {
			w.task("running", ask("CPU=4"))
			w.task("doomed", ask("CPU=1 | pool=nowhere"))
			w.task("x", ask("CPU=1"))
			if w.look(); w.failed["doomed"] == "" {
				t.Error("the impossible task was kept")
			}
		}}},

		{"a group that was placed", never, "", steps{earlyExit, addGPUNode, group(pack, 1, "GPU=1"), killGPUNode}},
		{"an actor that was placed", never, "", steps{earlyExit, addGPUNode, func(w *world) { w.actor("x", ask("GPU=1")) }, killGPUNode}},
		{"a lost node would fit", scheduler.LostNodeMemory, "", steps{types(true, cpu), addGPUNode, killGPUNode, needsGPU}},
		{"a lost node would complete a group", scheduler.LostNodeMemory, "", steps{
			earlyExit, func(w *world) { w.nodes("gpu", 2, "GPU=1") }, killGPUNode, group(pack, 2, "GPU=1"),
		}},
		{"a draining node would fit", scheduler.LostNodeMemory, "", steps{
			earlyExit, addGPUNode, func(w *world) { w.DrainNode(nodeID("gpu-0"), true) }, needsGPU, after(time.Hour), killGPUNode,
		}},
		{"a lost node would not fit", 0, "", steps{earlyExit, addGPUNode, killGPUNode, task("GPU=2")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			w.nodes("cpu", 1, "CPU=4")
			for _, step := range c.steps {
				step(w)
			}
			promised := w.why("x").FailsAt
			if c.fails == never {
				if w.pass(24 * time.Hour); w.failed["x"] != "" || !promised.IsZero() {
					t.Fatalf("promised to fail at %s, and failed with %q", promised, w.failed["x"])
				}
				return
			}
			if left := max(promised.Sub(w.now), 0); promised.IsZero() || left != c.fails {
				t.Errorf("the explanation says that it fails in %s, not %s", left, c.fails)
			}
			if c.fails > 0 {
				if w.pass(c.fails - time.Millisecond); w.failed["x"] != "" {
					t.Fatalf("failed early: %s", w.failed["x"])
				}
			}
			if w.pass(time.Millisecond); w.failed["x"] == "" || !strings.Contains(w.failed["x"], c.says) {
				t.Fatalf("failed with %q, which should say %q", w.failed["x"], c.says)
			}
		})
	}
}

func TestWhatNoNodeCanCureFailsAtOnce(t *testing.T) {
	w := newWorld()
	w.nodes("a", 2, "CPU=8")
	g, gone := w.group("pool", bundles(pack, "CPU=1", "CPU=2")), w.group("gone", bundles(pack, "CPU=1"))
	w.end(gone)
	pinned := func(node string) resources.Request {
		r := ask("CPU=1")
		r.Affinity.Node = nodeID(node)
		return r
	}
	for i, c := range []struct {
		request resources.Request
		want    diagnosis.Verdict
	}{
		{inside(g, 0, "CPU=2"), diagnosis.Failed}, {inside(g, 1, "CPU=2"), diagnosis.Placed},
		{inside(gone, 0, "CPU=1"), diagnosis.Failed}, {inside(g, 0, "CPU=1"), diagnosis.Placed},
		{pinned("dead"), diagnosis.Failed}, {pinned("a-1"), diagnosis.Placed},
	} {
		if d := w.why(w.actor(fmt.Sprint("A", i), c.request).Function); d.Verdict != c.want {
			t.Errorf("%s, want %s: %s", d.Verdict, c.want, d.Cause)
		}
	}
}

func TestEachFailureBearsItsOwnName(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=1")
	w.askForEarlyExit()
	w.task("one", ask("CPU=2"))
	w.task("other", ask("CPU=2"))
	w.look()
	for _, name := range []string{"one", "other"} {
		if !strings.HasPrefix(w.failed[name], "task "+name+" needs 2 CPU, but") {
			t.Errorf("%s failed with %q", name, w.failed[name])
		}
	}
	w.expectNews(t, "Failed: task one (and 1 like it) needs 2 CPU")
}

// expectNews checks how the notices since the last call begin.
func (w *world) expectNews(t *testing.T, want ...string) []scheduler.Notice {
	t.Helper()
	got := w.notices
	w.notices = nil
	if !slices.EqualFunc(got, want, func(n scheduler.Notice, start string) bool { return strings.HasPrefix(n.Text, start) }) {
		t.Fatalf("the notices are %v, want %q", got, want)
	}
	return got
}

func TestDriversAreToldOnceAndInTime(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=2")
	w.actor("Server", ask("CPU=1"))
	running := w.task("running", ask("CPU=1"))
	w.job = job2
	w.task("next", ask("CPU=1"))
	for range 100 {
		w.task("wide", ask("CPU=2"))
	}
	w.task("pg.ready()", inside(w.group("huge", bundles(pack, "CPU=3")), resources.AnyBundle, ""))

	w.pass(time.Second)
	w.expectNews(t)
	w.pass(3 * time.Second)
	told := w.expectNews(t, "Blocked: task wide (and 99 like it) needs 2 CPU, but actor Server (job 01000000)", "Infeasible: group huge")
	if !slices.Equal(told[0].Jobs, []id.Job{job2}) {
		t.Errorf("told jobs %v", told[0].Jobs)
	}
	if text := told[1].Text; !strings.Contains(text, "It fails in 9m58s") || !strings.Contains(text, "runtime_env") {
		t.Errorf("the notice says neither when the group fails nor how to hasten that: %s", text)
	}
	w.pass(5 * time.Second)
	w.expectNews(t)
	w.pass(time.Second)
	w.expectNews(t, "Waiting: task next")

	looks := w.looks
	if w.pass(5 * time.Minute); w.looks > looks+1 {
		t.Errorf("looked %d times at an unchanged queue", w.looks-looks)
	}
	w.expectNews(t)

	// An actor of higher priority takes the CPU that the task was waiting for.
	w.actor("Urgent", ask("CPU=1 | raysched/priority=90"))
	w.end(running)
	w.pass(3 * time.Second)
	w.expectNews(t, "Blocked: task next")
}

func TestTasksOfNoKnownJobConcernAllRunningJobs(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=1")
	w.AddJob(scheduler.Job{ID: id.NthJob(3), Finished: true})
	w.actor("Server", ask("CPU=1"))
	w.queueAtRaylet("", ask("CPU=1"))
	w.pass(time.Minute)
	if jobs := w.expectNews(t, "Blocked: task x")[0].Jobs; !slices.Equal(jobs, []id.Job{job1, job2}) {
		t.Errorf("told jobs %v", jobs)
	}
}

func TestAFloodOfCausesIsCutShort(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=1")
	for i := range 50 {
		w.task("x", ask(fmt.Sprint("CPU=", 2+i)))
	}
	w.pass(5 * time.Minute)
	w.expectNews(t, append(times(8, "Infeasible: task x"), "42 more requests are not running")...)
	if w.pass(6 * time.Minute); w.Waiting() != 0 {
		t.Errorf("%d tasks outlived their grace", w.Waiting())
	}
}

func TestATaskDrawnFromItsRayletFailsAtOnce(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=1")
	w.askForEarlyExit()
	w.queueAtRaylet(w.job, ask("CPU=2"))
	w.pass(time.Minute)
	w.expectNews(t, "Infeasible: task x")
	w.task("x", ask("CPU=2"))
	w.look()
	w.expectNews(t, "Failed: task x needs")
}

func TestARayletsOldReportRaisesNoAlarm(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=2")
	trial := w.group("trial", bundles(pack, "CPU=1"))
	w.queueAtRaylet(w.job, inside(trial, 0, "CPU=1"))
	w.pass(5 * time.Second)
	w.end(trial)
	w.pass(time.Minute)
	w.expectNews(t)

	// Work that waited only for a worker is blocked once the report has had time to change.
	w.queueAtRaylet(w.job, ask("CPU=1"))
	w.pass(5 * time.Second)
	w.group("all", bundles(pack, "CPU=2"))
	w.pass(diagnosis.TellStuckAfter - time.Millisecond)
	w.expectNews(t)
	w.pass(diagnosis.TellStuckAfter)
	w.expectNews(t, "Blocked: task x")
}
