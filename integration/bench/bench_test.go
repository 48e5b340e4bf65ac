package bench

import (
	"context"
	"flag"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/gcs"
)

// TestMain lets the test binary stand in for "raysched serve".
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	var config gcs.Config
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	flags.StringVar(&config.Listen, "listen", "", "")
	flags.StringVar(&config.DataDir, "data-dir", "", "")
	flags.StringVar(&config.HTTP, "http", "", "")
	_ = flags.Parse(os.Args[2:]) // it exits on an error
	if _, err := gcs.Start(config); err != nil {
		log.Fatal(err)
	}
	select {}
}

func quickPlan(workload Workload, servers ...Server) Plan {
	size := &workload.Size
	size.Nodes, size.Clients, size.Bundles, size.Count, size.Replicas = min(size.Nodes, 3), 2, min(size.Bundles, 3), min(size.Count, 5), 0
	return Plan{Workloads: []Workload{workload}, Servers: servers, Runs: 1, Duration: 20 * time.Millisecond, Warmup: 10 * time.Millisecond, Timeout: 30 * time.Second}
}

func inProcess(t *testing.T) Server {
	daemon, err := gcs.Start(gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { daemon.Close() })
	return Running(daemon.Address())
}

func run(t *testing.T, plan Plan) (Report, Result) {
	report, err := Run(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	return report, report.Workloads[0].Servers[0].Median
}

func TestEveryWorkloadRuns(t *testing.T) {
	// Neighbours that differ only in size are the same at a test's size.
	for _, workload := range slices.CompactFunc(Suite(), func(a, b Workload) bool { return a.About == b.About }) {
		t.Run(workload.Name, func(t *testing.T) {
			t.Parallel()
			if report, result := run(t, quickPlan(workload, inProcess(t))); !report.Sound() || result.Operations == 0 || result.LatencyMs.Max == 0 {
				t.Errorf("the result is %+v", result)
			}
		})
	}
}

func TestRunningServerIsLeftFitForTheNextRun(t *testing.T) {
	t.Parallel()
	plan := quickPlan(Suite()[0], inProcess(t))
	plan.Runs, plan.Rate = 2, 500
	if report, result := run(t, plan); !report.Sound() || result.Operations != 10 {
		t.Errorf("500 a second for 20 ms gave %+v", result)
	}
}

func TestChildIsMeasured(t *testing.T) {
	t.Parallel()
	report, result := run(t, quickPlan(Suite()[0], Raysched(os.Args[0])))
	if !report.Sound() || runtime.GOOS == "linux" && result.PeakMemoryBytes == 0 {
		t.Errorf("the result is %+v", result)
	}
}

func TestChildThatExitsIsNamed(t *testing.T) {
	t.Parallel()
	if _, err := Run(t.Context(), quickPlan(Suite()[0], Stock("false"))); err == nil || !strings.Contains(err.Error(), "exit status 1") {
		t.Errorf("got %v", err)
	}
}

func TestStallIsReported(t *testing.T) {
	t.Parallel()
	stall := Suite()[0]
	stall.play = func(ctx context.Context, _ *trial) error { return sleep(ctx, time.Hour) }
	plan := quickPlan(stall, inProcess(t))
	plan.Timeout = 3 * time.Second
	if report, result := run(t, plan); report.Sound() || !strings.Contains(result.Failure, "not done after 3s") {
		t.Errorf("the result is %+v", result)
	}
}

func TestAuditFindsLeaksAndLosses(t *testing.T) {
	t.Parallel()
	var leak, loss error
	careless := Suite()[0]
	careless.play = func(ctx context.Context, t *trial) error {
		if err := t.populate(ctx); err != nil {
			return err
		}
		group, err := t.drivers[0].place(ctx, t.group(1))
		if err != nil {
			return err
		}
		leak = t.audit()
		t.kept.addGroup(group.ID(), 2)
		loss = t.audit()
		t.kept.bundles--
		return nil
	}
	if report, result := run(t, quickPlan(careless, inProcess(t))); !report.Sound() || leak == nil || loss == nil {
		t.Errorf("the leak gave %v, the loss %v, and the run %+v", leak, loss, result)
	}
}

func TestComparisonTakesMedians(t *testing.T) {
	servers := []Server{{Name: RayschedName}, {Name: StockName}}
	compare := func(ours, stock []Result) float64 {
		return newComparison(Workload{}, servers, [][]Result{ours, stock}, false).Speedup
	}
	paced := [][]Result{{{Rate: 100, LatencyMs: Percentiles{P50: 1}}}, {{Rate: 100, LatencyMs: Percentiles{P50: 3}}}}
	sooner := func(ms float64) []Result { return []Result{{ByLatency: true, LatencyMs: Percentiles{P50: ms}}} }
	for want, got := range map[float64]float64{
		4:  compare([]Result{{Rate: 900}, {Rate: 10}, {Rate: 80}}, []Result{{Rate: 10}, {Rate: 30}}),
		3:  newComparison(Workload{}, servers, paced, true).Speedup,
		50: compare(sooner(2), sooner(100)),
		0:  compare([]Result{{Rate: 80}}, []Result{{Rate: 10, Failure: "stalled"}}),
	} {
		if got != want {
			t.Errorf("the speedup is %g, want %g", got, want)
		}
	}
}
