//go:build ray

package stockray

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestToolsAndLibrariesDropIn(t *testing.T)     { runProgram(t, "ecosystem.py", "drop-in") }
func TestToolsAndLibrariesStandalone(t *testing.T) { runProgram(t, "ecosystem.py", "standalone") }
func TestAutoscalerDropIn(t *testing.T)            { runProgram(t, "autoscaling.py", "drop-in") }
func TestAutoscalerStandalone(t *testing.T)        { runProgram(t, "autoscaling.py", "standalone") }

// programCommand returns a command that can import from cases/ and programs/. Its
// program is a path in this folder.
func programCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	if os.Getenv("RAYSCHED_BINARY") == "" {
		t.Fatal("RAYSCHED_BINARY must name the raysched binary; make test-ray sets it")
	}
	command := exec.CommandContext(t.Context(), absolute(t, program), args...)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "RAY_TMPDIR=", "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH="+absolute(t, "cases")+":"+absolute(t, "programs"))
	return command
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

func runProgram(t *testing.T, name, mode string) {
	output, err := programCommand(t, "bin/with-ray", "timeout", "600", "python", absolute(t, "programs/"+name), mode).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("\n%s", strings.Join(regexp.MustCompile(`PASSED: .*`).FindAllString(string(output), -1), "\n"))
}

// difference is observations in which raysched is meant to differ from stock Ray, and
// what it shows there. The compatibility page lists each under its topic.
type difference struct{ topic, observations, ours string }

var intended = []difference{
	{"Address of an actor that never ran", `^(kill_before_start|runtime_env_fails|pinned_to_no_node)/.*\baddress/`, `^$`},
	{"Actor's `timestamp`", `^kill_before_start/(pending|unready)/timestamp$`, `^set$`},
	{"`ray.kill(no_restart=False)` with no restart left", `^kill_with_no_restart_left/.*(reason|error_message|says)$`, "^(RAY_KILL|\\[\"`ray.kill`\"\\])$"},
	{"Bundles of a removed group", `/(removed|detached|group)/bundles_to_node_id$`, `^\["-"(, "-")*\]$`},
	{"Draining with a bad deadline", `^node_is_preempted/bad deadline/raises$`, `^RpcError$`},
}

// TestSameAsStockRay plays the same situations on both, and compares what Ray's API
// returns.
func TestSameAsStockRay(t *testing.T) {
	var stock, ours map[string]string
	var both sync.WaitGroup
	both.Go(func() { t.Run("stock", func(t *testing.T) { stock = observe(t, "stock") }) })
	both.Go(func() { t.Run("raysched", func(t *testing.T) { ours = observe(t, os.Getenv("RAYSCHED_BINARY")) }) })
	if both.Wait(); stock == nil || ours == nil {
		t.Fatal("there is nothing to compare")
	}
	either := maps.Clone(stock)
	maps.Copy(either, ours)
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(either)) {
		if stock[key] == ours[key] {
			continue
		}
		i := slices.IndexFunc(intended, func(d difference) bool {
			return regexp.MustCompile(d.observations).MatchString(key) && regexp.MustCompile(d.ours).MatchString(ours[key])
		})
		if i < 0 {
			t.Errorf("%s is %q, but on stock Ray %q", key, ours[key], stock[key])
		} else {
			seen[intended[i].topic] = true
		}
	}
	for _, d := range intended {
		if !seen[d.topic] {
			t.Errorf("%s no longer differs", d.topic)
		}
		if !documents(t, d.topic) {
			t.Errorf("the compatibility page has no row for %s", d.topic)
		}
	}
}

func observe(t *testing.T, plane string) (observations map[string]string) {
	file := filepath.Join(t.TempDir(), "observations.json")
	run := programCommand(t, "cases/run", plane, absolute(t, "programs/differential.py"))
	run.Env = append(run.Env, "OBSERVATIONS="+file, "CASE_TIMEOUT=600",
		// Stock Ray would take 15 s to notice each dead node.
		"RAY_health_check_initial_delay_ms=0", "RAY_health_check_period_ms=500",
		// A call that fails must say why its actor died, however late that news is.
		"RAY_timeout_ms_task_wait_for_death_info=30000")
	if output, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	encoded, err := os.ReadFile(file)
	must(t, err)
	must(t, json.Unmarshal(encoded, &observations))
	return observations
}

// documents reports whether a table on the compatibility page has a row for a topic.
func documents(t *testing.T, topic string) bool {
	page, err := os.ReadFile("../../docs/compatibility.md")
	must(t, err)
	return strings.Contains(string(page), "\n| "+topic+" |")
}
