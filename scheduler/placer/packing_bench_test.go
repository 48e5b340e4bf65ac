package placer_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/openb"
	"github.com/raysched/raysched/scheduler/placer"
)

var (
	traceDir  = flag.String("openb", os.Getenv("OPENB_DIR"), "the directory of Alibaba's cluster-trace-gpu-v2023 CSV files")
	firstSeed = flag.Uint64("openb.seed", 42, "the first of the ten seeds of BenchmarkPacking")
)

// BenchmarkPacking repeats the experiment of Weng et al., "Beware of
// Fragmentation" (USENIX ATC '23): pods arrive in random order and never leave.
// It reports the percentage of GPUs that is allocated when demand has reached
// 100% and 130% of them, as means over ten seeds.
func BenchmarkPacking(b *testing.B) {
	if *traceDir == "" {
		b.Skip("set OPENB_DIR or -openb to the directory of the trace")
	}
	nodes, err := openb.ReadNodes(filepath.Join(*traceDir, "openb_node_list_gpu_node.csv"))
	if err != nil {
		b.Fatal(err)
	}
	for _, list := range []string{"default", "gpuspec33", "multigpu50", "cpu250"} {
		b.Run(list, func(b *testing.B) {
			pods, err := openb.ReadPods(filepath.Join(*traceDir, "openb_pod_list_"+list+".csv"))
			if err != nil {
				b.Fatal(err)
			}
			const seeds = 10
			for b.Loop() {
				var at100, at130 float64
				for seed := range uint64(seeds) {
					allocated := fill(b, nodes, pods, *firstSeed+seed)
					at100 += mean(allocated[100]) / seeds
					at130 += mean(allocated[130]) / seeds
				}
				b.ReportMetric(at100, "%at100")
				b.ReportMetric(at130, "%at130")
			}
		})
	}
}

// fill returns the percentage allocated after each arrival, by percent of demand.
func fill(b *testing.B, nodes []openb.Node, pods []openb.Pod, seed uint64) map[int][]float64 {
	w := newWorld()
	var capacity, arrived, allocated float64
	for _, n := range nodes {
		w.Add(&placer.Node{Total: n.Resources, Labels: n.Labels, Free: resources.NewPool(n.Resources)})
		capacity += n.Resources.Get(resources.GPU).Float()
	}
	byDemand := map[int][]float64{}
	for _, pod := range arrivals(rand.New(rand.NewPCG(seed, 0)), pods, 1.3*capacity) {
		a := placer.Ask{Need: pod.Resources, Selector: pod.Selector}
		w.Observe(a)
		if n := w.Pick(a, placer.Default, nil); n != nil {
			w.take(b, n, a.Need)
			allocated += gpus(pod)
		}
		arrived += gpus(pod)
		percent := int(math.Round(100 * arrived / capacity))
		byDemand[percent] = append(byDemand[percent], 100*allocated/capacity)
	}
	return byDemand
}

// arrivals shuffles the pods, and drops or draws some until they ask for demand.
func arrivals(r *rand.Rand, pods []openb.Pod, demand float64) []openb.Pod {
	order := slices.Clone(pods)
	r.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for i := 0; ; i++ {
		if i == len(order) {
			order = append(order, oneOf(r, pods...))
		}
		if demand -= gpus(order[i]); demand < 0 {
			return order[:i]
		}
	}
}

func gpus(pod openb.Pod) float64 { return pod.Resources.Get(resources.GPU).Float() }

func mean(values []float64) (mean float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	return mean
}
