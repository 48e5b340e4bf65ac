package sim_test

import (
	"fmt"
	"testing"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/integration/sim"
)

// BenchmarkRun plays a tenth of testdata/a-million-tasks.yaml, with the tasks placed by
// the raylets and, given a priority, by the scheduler.
func BenchmarkRun(b *testing.B) {
	for name, priority := range map[string]string{"raylets": "", "scheduler": ", priority: 60"} {
		b.Run(name, func(b *testing.B) {
			s, err := scenario.Parse(name, fmt.Appendf(nil, `
node_types:
  - {name: cpu, count: 900, resources: {CPU: 16, memory: 64Gi}}
  - {name: gpu, count: 100, resources: {CPU: 32, GPU: 4, memory: 256Gi}}
work:
  - {name: parse, count: 70000, every: 10ms, resources: {CPU: 1}, runs: 1m, runs_up_to: 5m%[1]s}
  - {name: join, count: 25000, every: 30ms, resources: {CPU: 2, memory: 8Gi}, runs: 30s, runs_up_to: 2m%[1]s}
  - {name: embed, count: 5000, every: 100ms, resources: {CPU: 2, GPU: 0.5}, runs: 1m, runs_up_to: 3m%[1]s}
`, priority), scenario.Base{})
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if r, err := sim.Run(b.Context(), s, sim.Options{}); err != nil || !r.OK {
					b.Fatalf("not all tasks ran: %v", err)
				}
			}
		})
	}
}
