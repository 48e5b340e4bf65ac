package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRunRefusesBadInput(t *testing.T) {
	const cluster = "--cluster ../../examples/programs/gpus.yaml "
	for args, want := range map[string]string{
		"":                                     "needs a command",
		"no-such-program":                      "no-such-program",
		"--gpu-nodes some true":                "--gpu-nodes takes",
		"--stuck-after 1s true":                "--stuck-after needs --cluster",
		"--cluster none.yaml true":             "none.yaml",
		cluster + "no-such-program":            "no-such-program",
		cluster + "--stuck-after -1s true":     "negative",
		cluster + "--kill-node gpu-0 true":     "NODE@TIME",
		cluster + "--kill-node gpu-2@1s true":  `"gpu-0" to "gpu-1"`,
		cluster + "--add-node tpu@1s true":     `the types are "cpu", "gpu"`,
		cluster + "--python no-such-tool true": "--python names",
	} {
		expectSaid(t, want, strings.Fields("run "+args)...)
	}
}

func TestRunRefusesAnUnusablePython(t *testing.T) {
	for script, want := range map[string]string{
		"echo \"No module named 'ray'\" >&2": "No module named 'ray'",
		"echo 2.9.0":                         `not with Ray "2.9.0"`,
	} {
		folder := t.TempDir()
		t.Setenv("RAY_TMPDIR", folder)
		python := filepath.Join(t.TempDir(), "python")
		if err := os.WriteFile(python, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		expectSaid(t, want, "run", "--cluster", "../../examples/programs/gpus.yaml", python)
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("%v is left behind", left)
		}
	}
}
