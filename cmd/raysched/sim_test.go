package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// runSim plays a scenario's text, and returns the output and the exit status.
func runSim(t *testing.T, text string, flags ...string) (string, int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	root := newRootCommand()
	root.SetOut(&out)
	root.SetArgs(append([]string{"sim", path}, flags...))
	err := root.ExecuteContext(t.Context())
	if status, is := errors.AsType[exitStatus](err); is {
		return out.String(), int(status)
	} else if err != nil {
		return err.Error(), exitBadInput
	}
	return out.String(), exitFine
}

const oneGPUNode = "node_types: [{name: gpu, resources: {CPU: 2, GPU: 1}}]\n"

func TestSimPrintsEachItemAsJSON(t *testing.T) {
	out, status := runSim(t, oneGPUNode+`work:
- {name: trial, kind: group, count: 2, bundles: [{CPU: 1}, {GPU: 1}]}
- {name: report, kind: task, resources: {CPU: 2}, patience: 0s}`, "--json")
	type item struct {
		Name, State string
		Nodes       []string
	}
	var result struct{ Work []item }
	want := []item{{"trial-0", "running", []string{"gpu-0", "gpu-0"}}, {"trial-1", "blocked", []string{}}, {"report", "gave_up", []string{}}}
	if err := json.Unmarshal([]byte(out), &result); err != nil || status != exitNotRun || !reflect.DeepEqual(result.Work, want) {
		t.Errorf("status %d, %v:\n%s", status, err, out)
	}
	if !strings.Contains(out, `"reason":"task report needs 2 CPU, but group trial-0`) {
		t.Errorf("no reason names the holder:\n%s", out)
	}
}

func TestSimExitStatus(t *testing.T) {
	for _, c := range []struct {
		text, flags string
		status      int
		says        string
	}{
		{"work: [{name: a}]", "", exitFine, "1 running"},
		{"work: [{name: a}]", "--gpu-nodes reserved", exitNotRun, "gpu-nodes-reserved"},
		{"work: [{name: a, resources: {GPU: 2}}]", "--infeasible-after 90s", exitNotRun, "After 1m30s: 1 infeasible"},
		{"work: [{name: a, resources: {GPU: 2}}]\nexpect: [{work: a, state: infeasible}]", "", exitFine, "1 of 1 expectation met"},
		{"work: [{name: a}]\nexpect: [{work: a, state: finished}]", "", exitNotRun, "scenario.yaml:3: a is running, not finished"},
		{"work: [{name: a, knid: task}]", "", exitBadInput, "scenario.yaml:2"},
		{"work: []", "--speed 2", exitBadInput, "goes with --address"},
	} {
		if out, status := runSim(t, oneGPUNode+c.text, strings.Fields(c.flags)...); status != c.status || !strings.Contains(out, c.says) {
			t.Errorf("%s %s: status %d, want %d and %q in:\n%s", c.text, c.flags, status, c.status, c.says, out)
		}
	}
}

func TestSimPageKeepsNamesAsText(t *testing.T) {
	for nodes, timeline := range map[int]string{2: `class="bar`, 300: "data:image/png"} {
		path := filepath.Join(t.TempDir(), "report.html")
		runSim(t, fmt.Sprintf(`{node_types: [{name: "<script>", count: %d, resources: {CPU: 1}}],
 work: [{name: "\"><script>", runs: 1m}, {name: "<script>", resources: {"<script>": 1}}]}`, nodes), "--html", path)
		data, err := os.ReadFile(path)
		if page := string(data); err != nil || strings.Contains(page, "<script") || strings.Contains(page, "Zgotmpl") ||
			!strings.Contains(page, "&lt;script&gt;") || !strings.Contains(page, timeline) {
			t.Errorf("%d nodes: %v\n%s", nodes, err, page)
		}
	}
}
