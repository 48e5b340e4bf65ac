package placer_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

const gib = 1 << 30

// mixedNode returns one of three kinds of CPU node or four of GPU node. Like
// real ones, no two have the same memory.
func mixedNode(r *rand.Rand, i int) *placer.Node {
	kind := oneOf(r, [2]float64{16, 0}, [2]float64{32, 0}, [2]float64{64, 0}, [2]float64{64, 0},
		[2]float64{16, 1}, [2]float64{48, 4}, [2]float64{96, 8}, [2]float64{128, 8})
	total := amounts{"CPU": kind[0], "GPU": kind[1], "memory": kind[0]*4*gib - float64(r.IntN(1<<20)), "object_store_memory": 8 * gib}
	return newNode(fmt.Sprint("n", i), total, "zone", fmt.Sprint("z", r.IntN(3)), "rack", fmt.Sprint("r", i/40))
}

func cpuWork(r *rand.Rand) placer.Ask {
	cpus := oneOf(r, 0.5, 1, 1, 2, 4, 8)
	return ask(amounts{"CPU": cpus, "memory": cpus * gib * (1 + 3*r.Float64())})
}

func gpuWork(r *rand.Rand) placer.Ask {
	gpus := oneOf(r, 0.1, 0.25, 0.3, 0.5, 0.5, 0.7, 1, 1, 1, 1, 2, 4)
	return ask(amounts{"GPU": gpus, "CPU": gpus * oneOf(r, 4., 8, 12), "memory": gpus * gib * (16 + 32*r.Float64())})
}

// load keeps a cluster partly filled with one kind of work.
type load struct {
	*world
	r    *rand.Rand
	asks []placer.Ask
	next int
	held []holding
}

func (l *load) decide(b *testing.B) holding {
	for range l.asks {
		a := l.asks[l.next%len(l.asks)]
		l.next++
		l.Observe(a)
		if n := l.Pick(a, placer.Default, nil); n != nil {
			return holding{n, l.take(b, n, a.Need)}
		}
	}
	b.Fatal("the cluster is full")
	return holding{}
}

// replace ends a random piece of work and places a new one.
func (l *load) replace(b *testing.B) {
	h := &l.held[l.r.IntN(len(l.held))]
	h.node.Free.Give(h.grant)
	l.Changed(h.node)
	*h = l.decide(b)
}

func newLoad(b *testing.B, w *world, r *rand.Rand, work func(*rand.Rand) placer.Ask, count int) *load {
	l := &load{world: w, r: r}
	for range 1 << 13 {
		l.asks = append(l.asks, work(r))
	}
	for range count {
		l.held = append(l.held, l.decide(b))
	}
	for range count {
		l.replace(b)
	}
	return l
}

// mixedCluster has about 60% of its GPUs, and of its other nodes' CPUs, in use.
func mixedCluster(b *testing.B, size int) (cpu, gpu *load) {
	w, r := newWorld(), rand.New(rand.NewPCG(1, 0))
	for i := range size {
		w.nodes = append(w.nodes, mixedNode(r, i))
		w.Add(w.nodes[i])
	}
	return newLoad(b, w, r, cpuWork, size*48/10), newLoad(b, w, r, gpuWork, size*15/10)
}

// BenchmarkDecision times Observe, Pick, Take and Changed, and one release.
func BenchmarkDecision(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		cpu, gpu := mixedCluster(b, size)
		for i, l := range []*load{cpu, gpu} {
			b.Run(fmt.Sprintf("%s/nodes=%d", []string{"CPU", "GPU"}[i], size), func(b *testing.B) {
				for b.Loop() {
					l.replace(b)
				}
			})
		}
	}
}

// BenchmarkAwkwardPick times requests that most of 10,000 nodes do not suit.
func BenchmarkAwkwardPick(b *testing.B) {
	w, _ := mixedCluster(b, 10_000)
	small := resources.MustVector(amounts{"CPU": 0.1})
	for _, c := range []struct {
		name string
		ask  placer.Ask
	}{
		{"pinned by label", placer.Ask{Need: small, Selector: selector(resources.LabelNodeID, resources.In, "n7777")}},
		{"pinned by resource", ask(amounts{"node:n7777": 0.001})},
		{"negated", placer.Ask{Need: small, Selector: selector("zone", resources.NotIn, "z0", "z1")}},
		{"implicit", ask(amounts{"CPU": 1, implicit: 1})},
		{"large", ask(amounts{"CPU": 30, "memory": 100 * gib})},
		{"fits nowhere", ask(amounts{"CPU": 1, "memory": 512*gib + 1})},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				w.Pick(c.ask, placer.Default, nil)
			}
		})
	}
}

// BenchmarkAdd times adding and indexing one of 10,000 nodes.
func BenchmarkAdd(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 0))
	nodes := make([]*placer.Node, 10_000)
	for i := range nodes {
		nodes[i] = mixedNode(r, i)
	}
	for b.Loop() {
		c := placer.New(placer.DefaultConfig())
		for _, n := range nodes {
			c.Add(n)
		}
		c.Pick(placer.Ask{}, placer.First, nil)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(nodes)), "ns/node")
}

func benchmarkSolve(b *testing.B, name string, w *world, g placer.Gang, want placer.Outcome) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			if _, got := w.Solve(g); got != want {
				b.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

// BenchmarkSolve times groups of 1,000 bundles on 10,000 partly filled nodes.
func BenchmarkSolve(b *testing.B) {
	w, _ := mixedCluster(b, 10_000)
	for _, strategy := range strategies {
		scale := 1.0
		if strategy == resources.StrictPack {
			scale = 0.004
		}
		different := make([]amounts, 1000)
		for i := range different {
			different[i] = amounts{"CPU": scale * float64(1+i%4), "GPU": scale * float64(i%3) / 2, "memory": scale * float64(gib+i<<20)}
		}
		cpu := gang(strategy, repeat(1000, amounts{"CPU": 4 * scale})...)
		benchmarkSolve(b, strategy.String()+"/CPU", w.world, cpu, placer.Solved)
		benchmarkSolve(b, strategy.String()+"/GPU", w.world, gang(strategy, repeat(1000, amounts{"CPU": 4 * scale, "GPU": scale})...), placer.Solved)
		benchmarkSolve(b, strategy.String()+"/different", w.world, gang(strategy, different...), placer.Solved)
		cpu.Domain = "zone"
		benchmarkSolve(b, strategy.String()+"/zone", w.world, cpu, placer.Solved)
	}
}

// BenchmarkSolveHuge times groups of the largest size on 10,000 nodes.
func BenchmarkSolveHuge(b *testing.B) {
	w, _ := mixedCluster(b, 10_000)
	different := make([]amounts, resources.MaxBundles)
	for i := range different {
		different[i] = amounts{"CPU": 0.5, "memory": float64(gib + i)}
	}
	for _, strategy := range []resources.Strategy{resources.Pack, resources.Spread} {
		benchmarkSolve(b, strategy.String()+"/equal", w.world, gang(strategy, repeat(len(different), different[0])...), placer.Solved)
		benchmarkSolve(b, strategy.String()+"/different", w.world, gang(strategy, different...), placer.Solved)
	}
}

// BenchmarkSolveSmall times small groups on 1,000 equal nodes.
func BenchmarkSolveSmall(b *testing.B) {
	w := newWorld()
	w.addMany("n", 1000, amounts{"CPU": 64})
	for _, n := range w.nodes[:20] {
		w.use(b, n, amounts{"CPU": 8})
	}
	eight := repeat(8, amounts{"CPU": 1})
	benchmarkSolve(b, "one bundle", w, gang(resources.Pack, eight[0]), placer.Solved)
	benchmarkSolve(b, "PACK of 8", w, gang(resources.Pack, eight...), placer.Solved)
	benchmarkSolve(b, "SPREAD of 8", w, gang(resources.Spread, eight...), placer.Solved)
	for _, n := range w.nodes[1:] {
		w.take(b, n, n.Free.Available())
	}
	benchmarkSolve(b, "full cluster", w, gang(resources.Pack, repeat(8, amounts{"CPU": 8})...), placer.Impossible)
}

// BenchmarkSolveGivingUp times a search that uses up its budget.
func BenchmarkSolveGivingUp(b *testing.B) {
	w, g := pigeonholes()
	for _, g.Retries = range []int{0, 100} {
		benchmarkSolve(b, fmt.Sprint("retries=", g.Retries), w, g, placer.GaveUp)
	}
}
