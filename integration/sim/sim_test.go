package sim_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/integration/sim"
)

type testingT interface {
	Helper()
	Fatal(...any)
}

func must[V any](value V, err error) func(testingT) V {
	return func(t testingT) V {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func play(t *testing.T, text string) *sim.Result {
	t.Helper()
	return must(sim.Run(t.Context(), must(scenario.Parse("test.yaml", []byte(text), scenario.Base{}))(t), sim.Options{}))(t)
}

func expectOK(t *testing.T, r *sim.Result) {
	t.Helper()
	for _, check := range r.Expectations {
		if !check.Met {
			t.Errorf("line %d: %s", check.Line, check.Found)
		}
	}
	if !r.OK || len(r.Expectations) == 0 {
		t.Errorf("the run is not as expected: %+v\nnotices: %v", r.Work, r.Notices)
	}
}

func TestScenariosMeetTheirExpectations(t *testing.T) {
	paths := slices.Concat(must(filepath.Glob("../../examples/*.yaml"))(t), must(filepath.Glob("testdata/model/*.yaml"))(t))
	if len(paths) < 10 {
		t.Fatalf("found only %q", paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { expectOK(t, play(t, string(must(os.ReadFile(path))(t)))) })
	}
}

func TestWithoutTheSelectorTheGPUNodeIsKeptUnlessReserved(t *testing.T) {
	text := strings.Replace(string(must(os.ReadFile("../../examples/gpu-node-kept-alive.yaml"))(t)), "label_selector:", "#", 1)
	if r := play(t, text); r.OK || r.Work[1].Nodes[0] != "gpu-0" || r.NodeTypes[0].NodeHours < 2 || report(r) != "[false false]" {
		t.Errorf("the task ran on %v, the types took %v, and the expectations read %s", r.Work[1].Nodes, r.NodeTypes, report(r))
	}
	expectOK(t, play(t, text+"gpu_nodes: reserved\n"))
}

func report(r *sim.Result) string {
	var met []bool
	for _, check := range r.Expectations {
		met = append(met, check.Met)
	}
	return fmt.Sprint(met)
}

func TestFiguresAreThoseWorkedOutByHand(t *testing.T) {
	r := play(t, `
node_types: [{name: gpu, resources: {CPU: 2, GPU: 2}}]
work:
  - {name: hog, resources: {CPU: 2, GPU: 1}, runs: 1h}
  - {name: small, resources: {CPU: 1, GPU: 1}, runs: 1h}`)
	hour := sim.Seconds(time.Hour)
	want := sim.Result{
		Ended: 2 * hour, Waits: sim.Waits{Count: 2, Mean: hour / 2, P95: hour, Max: hour},
		Resources:    []sim.Usage{{Resource: "CPU", Utilisation: 0.75, Peak: 2, TotalAtEnd: 2}, {Resource: "GPU", Utilisation: 0.5, Peak: 1, TotalAtEnd: 2}},
		StrandedGPUs: sim.Stranded{Hours: 1, Share: 0.25},
		NodeTypes:    []sim.TypeUsage{{Name: "gpu", NodeHours: 2, Peak: 1, AtEnd: 1}},
	}
	if got := (sim.Result{Ended: r.Ended, Waits: r.Waits, Resources: r.Resources, StrandedGPUs: r.StrandedGPUs, NodeTypes: r.NodeTypes}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func drawScenario(t *rapid.T) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	need := func() string { return pick("{CPU: 1}", "{CPU: 3}", "{CPU: 1, GPU: 0.6}", "{GPU: 2}", "{CPU: 9}") }
	text := fmt.Sprintf("gpu_nodes: %s\nnode_types:\n- {name: cpu, count: 2, resources: {CPU: 4}%s}\n- {name: gpu, count: 2, resources: {CPU: 4, GPU: 2}%s}\nwork:\n",
		pick("preferred", "reserved"), pick("", ", min: 0, max: 4"), pick("", ", min: 0, max: 3, boot: 1m"))
	group := ""
	for i := range rapid.IntRange(1, 7).Draw(t, "entries") {
		text += fmt.Sprintf("- {name: w%d, count: 3%s%s%s%s", i, pick("", ", at: 30s", ", every: 20s"), pick("", ", runs: 0s", ", runs: 40s", ", runs: 10s, runs_up_to: 3m"),
			pick("", "", ", patience: 0s", ", patience: 1m"), pick("", "", ", priority: 70", ", label_selector: {raysched/apart: x}", ", job: other"))
		if i > 0 {
			text += pick("", "", ", after: w0", ", parent: w0", fmt.Sprintf(", awaits: w%d, paired: true", i-1))
		}
		if kind := pick("task", "actor", "group"); kind == "group" {
			text += fmt.Sprintf(", bundles: [%s, %s], strategy: %s}\n", need(), need(), pick("PACK", "STRICT_SPREAD"))
			group = fmt.Sprintf(", group: w%d", i)
		} else {
			text += fmt.Sprintf(", kind: %s, resources: %s%s%s}\n", kind, need(), pick("", group), pick("", ", restarts: 0"))
		}
	}
	text += "faults:\n"
	for range rapid.IntRange(0, 3).Draw(t, "faults") {
		text += fmt.Sprintf("- {at: %s, %s}\n", pick("0s", "30s", "45s", "2m"), pick("kill_node: gpu-0", "kill_node: cpu-1", "drain_node: gpu-1", "add_node: gpu"))
	}
	return text
}

func TestAnyScenarioEndsRepeatablyWithEveryItemAccountedFor(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := drawScenario(r)
		s := must(scenario.Parse("drawn.yaml", []byte(text), scenario.Base{}))(r)
		result := must(sim.Run(t.Context(), s, sim.Options{}))(r)
		if again := must(sim.Run(t.Context(), s, sim.Options{}))(r); !reflect.DeepEqual(result, again) {
			r.Fatalf("two runs differ of\n%s", text)
		}
		for _, o := range result.Work {
			if o.Ran() == (o.Reason != "") && o.State != scenario.Running || o.Ran() && len(o.Nodes) == 0 || o.ReasonCode == "not-arrived" || o.ReasonCode == "starting" {
				r.Fatalf("%+v in\n%s", o, text)
			}
		}
		for _, sample := range result.History {
			if math.Max(sample.Used["CPU"]-sample.Total["CPU"], sample.Used["GPU"]-sample.Total["GPU"]) > 1e-3 {
				r.Fatalf("more is held than there is, %+v, in\n%s", sample, text)
			}
		}
	})
}
