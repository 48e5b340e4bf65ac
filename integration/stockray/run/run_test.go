//go:build ray

// Package run tests `raysched run` with stock Ray.
package run

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/raysched/raysched/integration/launch"
)

// path returns the absolute path of a file that is named from the repository's root.
func path(t *testing.T, name string) string {
	absolute, err := filepath.Abs(filepath.Join("../../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return absolute
}

func testdata(t *testing.T, name string) string {
	return path(t, "integration/stockray/run/testdata/"+name)
}

type outcome struct {
	status         int
	stdout, stderr string
}

// confined runs a command with a network and a process table of its own.
func confined(t *testing.T, args ...string) outcome {
	if os.Getenv("RAYSCHED_BINARY") == "" {
		t.Fatal("RAYSCHED_BINARY must name the raysched binary; make test-ray sets it")
	}
	command := exec.CommandContext(t.Context(), path(t, "integration/stockray/bin/with-ray"), append([]string{"timeout", "400"}, args...)...)
	var stdout, stderr bytes.Buffer
	command.Dir, command.Stdout, command.Stderr = t.TempDir(), &stdout, &stderr
	command.Env = append(os.Environ(), "RAY_TMPDIR=", "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH="+path(t, "integration/stockray/cases"))
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (o outcome) expect(t *testing.T, status int, texts ...string) {
	t.Helper()
	output := o.stdout + o.stderr
	if o.status != status {
		t.Fatalf("exit status %d, want %d\n%s", o.status, status, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Fatalf("the output lacks %q\n%s", text, output)
		}
	}
}

func (o outcome) report(t *testing.T) (report launch.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &report); err != nil {
		t.Fatalf("%v\n%s%s", err, o.stdout, o.stderr)
	}
	return report
}

func onCluster(t *testing.T, cluster, program string, flags ...string) outcome {
	return confined(t, slices.Concat([]string{os.Getenv("RAYSCHED_BINARY"), "run", "--cluster", cluster}, flags, []string{"--", "python", program})...)
}

func TestDropIn(t *testing.T) { confined(t, "python", testdata(t, "drop_in.py")).expect(t, 0) }

func TestStandaloneOnAnOrdinaryHost(t *testing.T) {
	confined(t, "python", testdata(t, "standalone.py")).expect(t, 0)
}

func TestNothingIsLeftBehind(t *testing.T) {
	confined(t, "python", testdata(t, "endings.py")).expect(t, 0)
}

func TestBorrowedWorkers(t *testing.T) {
	const ownStatus = 7
	onCluster(t, testdata(t, "two.yaml"), testdata(t, "borrowed.py")).expect(t, ownStatus, "× {1 CPU, 2 GPU} on a-")
}

func TestTrainWithEightGPUs(t *testing.T) {
	run := onCluster(t, path(t, "examples/programs/gpus.yaml"), path(t, "examples/programs/train.py"), "--json")
	run.expect(t, 0, "training finished")
	workers := map[string]int{}
	for _, p := range run.report(t).Placed {
		for node, count := range p.Workers {
			workers[node] += count * int(p.Resources["GPU"])
		}
	}
	if workers["gpu-0"] != 4 || workers["gpu-1"] != 4 {
		t.Errorf("GPUs in use by node: %v, want 4 on each of gpu-0 and gpu-1", workers)
	}
}

func TestTuneSweep(t *testing.T) {
	onCluster(t, path(t, "examples/programs/gpus.yaml"), path(t, "examples/programs/sweep.py")).
		expect(t, 0, "6 trials finished; the best rate is 0.3", "1 × {4 CPU, 2 GPU} on gpu-")
}

func TestOneCPUShortIsStuck(t *testing.T) {
	run := onCluster(t, path(t, "examples/one-cpu-short.yaml"), path(t, "examples/programs/one_cpu_short.py"), "--stuck-after", "10s")
	run.expect(t, 1, "nothing has changed for 10s")
	if _, diagnosis, _ := strings.Cut(run.stderr, "nothing has changed"); !strings.Contains(diagnosis, "group trainer") {
		t.Errorf("the diagnosis does not name the group:\n%s", run.stderr)
	}
}

func TestHalfAGroupIsMadeWhole(t *testing.T) {
	run := onCluster(t, path(t, "examples/half-a-group.yaml"), path(t, "examples/programs/half_a_group.py"), "--kill-node", "gpu-0@3s", "--json")
	run.expect(t, 0, "trial 11 finished")
	if events := run.report(t).Nodes; len(events) != 1 || events[0].Node != "gpu-0" || events[0].What != "killed" {
		t.Errorf("what became of nodes: %v, want gpu-0 killed", events)
	}
}

func TestNodesComeAndGo(t *testing.T) {
	run := onCluster(t, testdata(t, "scaling.yaml"), testdata(t, "scaling.py"), "--add-node", "spare@1s", "--stuck-after", "12s", "--json")
	run.expect(t, 0)
	var events []string
	for _, event := range run.report(t).Nodes {
		events = append(events, event.Node+" "+event.What)
	}
	if slices.Sort(events); !slices.Equal(events, []string{"gpu-0 launched", "gpu-0 released", "spare-0 added"}) {
		t.Errorf("what became of nodes: %q", events)
	}
}
