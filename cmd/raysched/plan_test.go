package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlanOnAClusterFile(t *testing.T) {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cluster := write("node_types:\n- {name: gpu, count: 1, max: 3, resources: {CPU: 8, GPU: 1, memory: 32Gi}, labels: {pool: training}}\n")
	for _, c := range []struct {
		args   string
		status exitStatus
		says   string
	}{
		{"--resources CPU=1500m,memory=1Gi", exitFine, "Fits: task (1.5 CPU and 1.0 GiB memory) on gpu-0."},
		{`--resources {"GPU":0.5} --actor --count 3`, exitFine, "3 of 3 × actor (0.5 GPU) on gpu-0 ×2, gpu-1.\n  1 node must be launched first: gpu-1."},
		{"--bundle 2:GPU=1 --strategy strict_spread --json", exitFine, `"fits": true`},
		{"--bundle CPU=4 --bundle 3:CPU=8,GPU=1", exitNotRun, "that is 28 CPU and at its largest the cluster has 24, which is 4 short"},
		{"--resources CPU=1 --selector pool=trainign", exitNotRun, "did you mean pool=training?"},
		{write("\ufeffwork:\r\n- {name: trial, count: 2, bundles: [{GPU: 1}, {GPU: 1}], runs: 10m}\r\n"), exitNotRun, "group trial-0 reserves"},
		{write("work:\n- {name: a, resources: {CPU: 1}}\n- {name: b, kind: job, resources: {CPU: 1}}"), exitBadInput, "file.yaml:3: kind: expected one of task, actor, group"},
		{write("work:\n- {name: a, resource: {CPU: 1}}"), exitBadInput, `did you mean "resources"?`},
		{"", exitBadInput, "say what to plan"},
		{"--resources cpu=1", exitBadInput, `"CPU"`},
		{"--resources CPU", exitBadInput, "expected NAME=VALUE"},
		{"--resources GPU=1.5", exitBadInput, "neither a part of one device"},
		{"--resources CPU=1 --strategy PACK", exitBadInput, "only a group"},
		{"--resources CPU=1 --count 4000000000", exitBadInput, "at most 100000"},
		{"--bundle 2000000000:CPU=1", exitBadInput, "at most 100000"},
	} {
		var out strings.Builder
		command := newRootCommand()
		command.SetOut(&out)
		command.SetArgs(append([]string{"plan", "--cluster", cluster}, strings.Fields(c.args)...))
		err := command.ExecuteContext(t.Context())
		status, ended := errors.AsType[exitStatus](err)
		if err != nil && !ended {
			status = exitBadInput
			out.WriteString(err.Error())
		}
		if status != c.status || !strings.Contains(out.String(), c.says) {
			t.Errorf("plan %s: %v, want %v and %q:\n%s", c.args, status, c.status, c.says, &out)
		}
	}
}
