//go:build ray

package stockray

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestCases runs each program in cases/ against a daemon of its own.
func TestCases(t *testing.T) {
	binary := os.Getenv("RAYSCHED_BINARY")
	if binary == "" {
		t.Fatal("RAYSCHED_BINARY must name the raysched binary; make test-ray sets it")
	}
	programs, err := filepath.Glob("cases/*.py")
	if err != nil || len(programs) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, program := range programs {
		name := strings.TrimSuffix(filepath.Base(program), ".py")
		if name == "harness" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), "cases/run", binary, program)
			// No case may see another's session, or fail because its nodes were slow to start.
			run.Env = append(os.Environ(), "RAY_TMPDIR=", "CASE_TIMEOUT=300")
			output, err := run.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			t.Log(lines[len(lines)-1])
		})
	}
}
