//go:build ray

package stockray

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/raysched/raysched/proto/transport/transporttest"
)

// TestFailover runs programs/failover.py with a token and mutual TLS on every
// connection, and logs how long each recovery took.
func TestFailover(t *testing.T) {
	here, err := filepath.Abs(".")
	if err != nil {
		t.Fatal(err)
	}
	run := exec.CommandContext(t.Context(), here+"/bin/with-ray", "python", here+"/programs/failover.py")
	run.Dir = t.TempDir()
	run.Env = append(os.Environ(), "RAY_TMPDIR=", "PYTHONPATH="+here+"/cases", "PYTHONDONTWRITEBYTECODE=1", "CASE_TIMEOUT=300",
		"RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN=failover-token", "RAY_enable_worker_prestart=0", "RAY_prestart_worker_first_driver=0")
	for name, value := range transporttest.TLSEnvironment(t, "gcs.test", "localhost", "127.0.0.11", "127.0.0.12", "127.0.0.13") {
		run.Env = append(run.Env, name+"="+value)
	}
	output, err := run.CombinedOutput()
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(run.Dir, "raysched.log")) // there may be none
		t.Fatalf("%v\n%s\n%s", err, log, output)
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	t.Log(lines[len(lines)-1])
}
