//go:build ray

package stockray

import (
	"os"
	"os/exec"
	"testing"
)

// TestWhyOnStockRay runs `raysched why` against Ray's own GCS.
func TestWhyOnStockRay(t *testing.T) {
	run := exec.CommandContext(t.Context(), "cases/run", "stock", "testdata/why_on_stock_ray.py")
	run.Env = append(os.Environ(), "RAY_TMPDIR=", "CASE_TIMEOUT=300")
	if output, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
