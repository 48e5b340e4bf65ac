package diagnosis_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// crowd returns 10,000 full nodes and 100,000 waiting tasks of so many classes, a
// third each waiting, blocked and infeasible, and waiting work with names.
func crowd(classes int) *world {
	w := newWorld()
	w.nodes("cpu", 5000, "CPU=64 memory=256e9 object_store_memory=1e10 | pool=batch")
	w.nodes("gpu", 5000, "CPU=64 GPU=8 memory=256e9 object_store_memory=1e10 | pool=training")
	for i := range 5000 {
		w.group(fmt.Sprint("run-", i), bundles(pack, "CPU=64 GPU=8"))
		w.task("crunch", ask("CPU=64"))
	}
	kinds := []resources.Request{ask("CPU=8"), ask("CPU=8 GPU=1"), ask("CPU=8 GPU=16")}
	for i := range 100_000 {
		r := kinds[i%classes%len(kinds)]
		r.Resources = r.Resources.Plus(resources.Vector{{Name: resources.Memory, Quantity: resources.Units(1 + i%classes)}})
		w.task("filler", r)
	}
	w.task("waiting", ask("CPU=1"))
	w.task("blocked", ask("GPU=1"))
	w.task("infeasible", ask("CPU=1 | pool=trainign"))
	w.group("group", bundles(strictSpread, times(64, "CPU=8 GPU=8")...))
	return w
}

// cpuTime is steadier than the clock on a busy machine. It includes garbage collection.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCrowd includes taking the snapshot, as the daemon does for each answer.
func BenchmarkCrowd(b *testing.B) {
	for _, classes := range []int{30, 100_000} {
		w := crowd(classes)
		run := func(name string, do func()) {
			b.Run(fmt.Sprintf("classes=%d/%s", classes, name), func(b *testing.B) {
				do()
				before := cpuTime()
				for b.Loop() {
					do()
				}
				b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
		for _, name := range []string{"waiting", "blocked", "infeasible", "group"} {
			run("why "+name, func() { w.why(name) })
		}
		run("summary", func() { diagnosis.New(w.facts()).Summary(10) })
		run("watch", w.look)
		run("on the loop", func() { w.Freeze() })
	}
}
