package scenario_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/integration/sim"
	"github.com/raysched/raysched/resources/yamlfile"
)

const types = "node_types: [{name: gpu, count: 2, resources: {CPU: 4, GPU: 1}}]\n"

// mistakes follow types, and so are on line 2 unless they have several.
var mistakes = map[string]string{
	"worj: []":                                 `did you mean "work"`,
	"work: [{name: a, patiense: 1s}]":          `did you mean "patience"`,
	"work: [{name: a, kind: acter}]":           `did you mean "actor"`,
	"work: [{kind: task}]":                     `"name" is missing`,
	"work: [{name: a}, {name: a}]":             "already used on line 2",
	"work: [{name: a, count: 2}, {name: a-1}]": `also the name of an item of "a"`,
	"work: [{name: a, kind: group}]":           `"bundles" is missing`,
	"work: [{name: a, strategy: PACK}]":        "kind task has no such field",
	"work: [{name: a, bundle: 0}]":             "say which group's",
	"work: [{name: a, runs: soon}]":            "expected a duration",
	"work: [{name: a, runs_up_to: 1m}]":        `needs a shorter time in "runs"`,
	"work: [{name: a, priority: 101}]":         "expected 0 to 100",
	"work: [{name: a, count: 1e9}]":            "more than the limit",
	"work: [{name: a, after: a}]":              "cannot depend on itself",

	"work: [{name: a, count: 1000, every: 9000h}]":                             "more than ten years",
	"work: [{name: a, after: lod}, {name: load}]":                              `there is no work called "lod"`,
	"work: [{name: a, after: b}, {name: b, parent: a}]":                        "a → b → a",
	"work: [{name: a}, {name: b, group: a}]":                                   "not a group",
	"work: [{name: g, count: 2, bundles: [{CPU: 1}]}, {name: b, group: g}]":    `name one such as "g-0"`,
	"work: [{name: g, bundles: [{CPU: 1}], bundle_label_selector: [{}, {}]}]":  "2 selectors for 1 bundles",
	"faults: [{kill_node: gpu-2}]\nwork: []":                                   `there is no node called "gpu-2"`,
	"faults: [{at: 1m}]\nwork: []":                                             "a fault has one of",
	"faults: [{kill_node: gpu-0}]\njobs: [{name: j, node: gpu-0}]\nwork: []":   "a driver runs on",
	"work: [{name: a, job: tunes}]\njobs: [{name: tune}]":                      `did you mean "tune"`,
	"expect: [{work: a}]\nwork: [{name: a}]":                                   "nothing is expected",
	"expect: [{work: a, state: finshed}]\nwork: [{name: a}]":                   `did you mean "finished"`,
	"expect: [{node_type: tpu, nodes_at_end: 0}]\nwork: [{name: a, count: 1}]": "there is no node type",
}

func TestMistakesHaveALineAndACause(t *testing.T) {
	for text, cause := range mistakes {
		_, err := scenario.Parse("s.yaml", []byte(types+text), scenario.Base{})
		if mistake, is := errors.AsType[*yamlfile.Error](err); !is || mistake.Line != 2 || !strings.Contains(mistake.Cause, cause) {
			t.Errorf("%s\n\tgives %v, want line 2 and %s", text, err, cause)
		}
	}
}

func TestSpellingMakesNoDifference(t *testing.T) {
	clean := types + "work:\n- {name: a, kind: group, count: 1000, bundles: [{CPU: 0.5}], strategy: SPREAD, runs: 90s}\n"
	saved := "\ufeff" + types + "\r\nwork:\r\n\r\n- {name: 'a', kind: Group, count: 1_000, bundles: [{CPU: 500m}], strategy: spread, runs: 1m 30s}  \r\n"
	want, err := scenario.Parse("s.yaml", []byte(clean), scenario.Base{})
	got, savedErr := scenario.Parse("s.yaml", []byte(saved), scenario.Base{})
	if err != nil || savedErr != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v, %v", got, savedErr, want, err)
	}
}

func TestATraceIsReplayedOrFillsTheCluster(t *testing.T) {
	write := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	base, err := scenario.TraceNodes(write("nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\nbig,8000,1024,2,T4\n"))
	if err != nil {
		t.Fatal(err)
	}
	s, err := scenario.Trace(write("pods.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,scheduled_time,deletion_time\n"+
		"a,1000,1,1,1000,0,10,70\nb,1000,1,1,1000,0,0,100\nc,1000,1,1,1000,5,5,6\n"), base)
	if err != nil {
		t.Fatal(err)
	}
	r, err := sim.Run(t.Context(), s, sim.Options{})
	if err != nil || r.Counts[scenario.Finished] != 3 || r.Work[2].Started != sim.Seconds(time.Minute) || r.Work[2].Nodes[0] != "big" {
		t.Fatalf("replaying gives %+v, %v", r, err)
	}
	if err := s.Fill(250); err != nil {
		t.Fatal(err)
	}
	if r, err = sim.Run(t.Context(), s, sim.Options{}); err != nil || r.Counts[scenario.Running] != 2 || r.Counts[scenario.GaveUp] != 3 {
		t.Errorf("filling gives %+v, %v", r, err)
	}
}

// FuzzParse holds the reader to its promise: a scenario that it accepts can be played.
func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob("../../examples/*.yaml")
	for _, path := range examples {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	for text := range mistakes {
		f.Add([]byte(types + text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := scenario.Parse("fuzz.yaml", data, scenario.Base{})
		if err != nil {
			if _, placed := errors.AsType[*yamlfile.Error](err); !placed {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		if size(s) < 500 {
			if _, err := sim.Run(t.Context(), s, sim.Options{}); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func size(s *scenario.Scenario) (total int) {
	for _, w := range s.Work {
		total += w.Count
	}
	for _, t := range s.Types {
		total += t.Max
	}
	for _, fault := range s.Faults {
		total += fault.Count
	}
	return total
}
