package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// BenchmarkRelease ends one piece of work on a full node, places the next, and
// queues another. That should cost the same however much waits.
func BenchmarkRelease(b *testing.B) {
	const node = "a CPU:8 memory:1e12"
	distinct := func(cpus int) func(int) string {
		return func(i int) string { return fmt.Sprintf("CPU:%d memory:%d", cpus, 1<<30+i) }
	}
	for _, kind := range []string{"task", "group"} {
		for _, waiting := range []int{1_000, 100_000} {
			// The queue is served in turn.
			for _, mix := range []struct {
				name string
				asks func(int) string
			}{{"equal", func(int) string { return "CPU:8" }}, {"distinct", distinct(8)}} {
				b.Run(fmt.Sprintf("%s/%s/%d", kind, mix.name, waiting), func(b *testing.B) {
					c := newCluster(b, node)
					for i := range waiting {
						kinds[kind](c, fmt.Sprint(i), mix.asks(i))
					}
					for i := 0; b.Loop(); i++ {
						c.end(fmt.Sprint(i))
						kinds[kind](c, fmt.Sprint(waiting+i), mix.asks(waiting+i))
					}
				})
			}
			// Small work passes a queue that does not fit.
			b.Run(fmt.Sprintf("%s/passed/%d", kind, waiting), func(b *testing.B) {
				c := newCluster(b, node)
				c.actor("blocker", "CPU:7")
				for i := range waiting {
					kinds[kind](c, fmt.Sprint("large", i), distinct(8)(i))
				}
				kinds[kind](c, "0", "CPU:1")
				for i := 0; b.Loop(); i++ {
					kinds[kind](c, fmt.Sprint(i+1), "CPU:1")
					c.end(fmt.Sprint(i))
				}
			})
			// What is freed goes to a hold, and the queue fits nothing else.
			b.Run(fmt.Sprintf("%s/held/%d", kind, waiting), func(b *testing.B) {
				c := newCluster(b, node)
				c.actor("blocker", "CPU:7")
				c.groupAs("starving", resources.Pack, "CPU:8")
				c.wait(scheduler.HoldAfter)
				for i := range waiting {
					kinds[kind](c, fmt.Sprint(i), distinct(1)(i), of("other"))
				}
				for b.Loop() {
					c.task("holder's", "CPU:1")
					c.end("holder's")
				}
				c.expect("0: waits")
			})
		}
	}
}
