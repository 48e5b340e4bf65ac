package placer_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

func TestSpreadRepairUsesAnIdleNode(t *testing.T) {
	w := newWorld()
	a := w.add("A", amounts{"CPU": 8})
	w.add("C", amounts{"CPU": 8})
	w.use(t, a, amounts{"CPU": 1})
	g := gang(resources.Spread, amounts{"CPU": 1})
	g.Survivors = []*placer.Node{a}
	expect(t, "the lost bundle", w.reserve(t, g), "C")
}

func TestPackRepairJoinsTheSurvivors(t *testing.T) {
	w := newWorld()
	w.use(t, w.add("tight", amounts{"CPU": 4}), amounts{"CPU": 1})
	g := gang(resources.Pack, amounts{"CPU": 1}, amounts{"CPU": 2})
	g.Survivors = []*placer.Node{w.add("survivor", amounts{"CPU": 8})}
	expect(t, "the lost bundles", w.reserve(t, g), "survivor survivor")
}

func TestGPUBundleLeavesTheOnlyLargeNode(t *testing.T) {
	for _, strategy := range []resources.Strategy{resources.Pack, resources.Spread, resources.StrictSpread} {
		w := newWorld()
		w.add("A", amounts{"CPU": 8, "GPU": 1})
		w.add("B", amounts{"CPU": 4, "GPU": 1})
		expect(t, strategy.String(), w.reserve(t, gang(strategy, amounts{"GPU": 1, "CPU": 1}, amounts{"CPU": 8})), "B A")
	}
}

func TestPackFindsAPerfectFit(t *testing.T) {
	w := newWorld()
	w.addMany("n", 2, amounts{"slots": 10})
	var needs []amounts
	for _, slots := range []float64{5, 4, 4, 3, 2, 2} {
		needs = append(needs, amounts{"slots": slots})
	}
	nodes := tally(w.reserve(t, gang(resources.Pack, needs...)))
	expect(t, "bundles on each node", [2]int{nodes["n0"], nodes["n1"]}, [2]int{3, 3})
}

func TestStrictSpreadLeavesANodeToTheBundleThatSelectsIt(t *testing.T) {
	for _, cpus := range [][2]float64{{8, 4}, {4, 8}} {
		w := newWorld()
		w.add("A", amounts{"CPU": cpus[0]}, "disk", "ssd")
		w.add("B", amounts{"CPU": cpus[1]})
		g := gang(resources.StrictSpread, amounts{"CPU": 2}, amounts{"CPU": 1})
		g.Bundles[1].Selector = selector("disk", resources.In, "ssd")
		expect(t, "nodes", w.reserve(t, g), "B A")
	}
}

func TestSliversDoNotAddUpToADevice(t *testing.T) {
	for _, strategy := range strategies {
		w := newWorld()
		a := w.add("A", amounts{"GPU": 3})
		w.add("B", amounts{"GPU": 1})
		for range 3 {
			w.use(t, a, amounts{"GPU": 0.6})
		}
		expect(t, strategy.String(), w.reserve(t, gang(strategy, amounts{"GPU": 1})), "B")
	}
}

func TestFractionsArePackedDeviceByDevice(t *testing.T) {
	w := newWorld()
	w.add("A", amounts{"GPU": 3})
	w.add("B", amounts{"GPU": 1})
	expect(t, "nodes", w.reserve(t, gang(resources.Pack, repeat(4, amounts{"GPU": 0.6})...)), "A A A B")
}

func TestFractionsComeInAnOrderThatARayletCanTake(t *testing.T) {
	w := newWorld()
	w.add("A", amounts{"GPU": 2})
	var needs []amounts
	for _, part := range []float64{0.5, 0.4, 0.4, 0.3, 0.2, 0.2} { // largest first does not fit
		needs = append(needs, amounts{"GPU": part})
	}
	expect(t, "nodes", w.reserve(t, gang(resources.StrictPack, needs...)), "A A A A A A")
}

func TestCPUBundleDoesNotStrandAGPU(t *testing.T) {
	w := newWorld()
	w.add("A", amounts{"CPU": 8, "GPU": 1})
	w.add("C", amounts{"CPU": 2})
	expect(t, "the CPU group", w.reserve(t, gang(resources.Pack, amounts{"CPU": 2})), "C")
	expect(t, "the GPU group", w.reserve(t, gang(resources.Pack, amounts{"CPU": 8, "GPU": 1})), "A")
}

func TestPackGivesUpOneNodeOnlyToSpareAGPU(t *testing.T) {
	for cpus, want := range map[float64]string{1: "gpu gpu", 7: "gpu cpu"} {
		w := newWorld()
		w.add("gpu", amounts{"CPU": 8, "GPU": 2})
		w.add("cpu", amounts{"CPU": 8})
		expect(t, "nodes", w.reserve(t, gang(resources.Pack, amounts{"CPU": 1, "GPU": 1}, amounts{"CPU": cpus})), want)
	}
}

func TestCPUGroupUsesGPUNodesOnlyIfItMust(t *testing.T) {
	for strategy, want := range map[resources.Strategy]int{resources.Pack: 0, resources.Spread: 0, resources.StrictPack: 3, resources.StrictSpread: 1} {
		w := newWorld()
		w.add("gpu", amounts{"CPU": 16, "GPU": 1})
		w.addMany("cpu", 2, amounts{"CPU": 2})
		expect(t, strategy.String(), tally(w.reserve(t, gang(strategy, repeat(3, amounts{"CPU": 1})...)))["gpu"], want)
	}
}

func TestSmallGroupsLeaveAWholeNode(t *testing.T) {
	w := newWorld()
	w.addMany("n", 2, amounts{"CPU": 8, "GPU": 4})
	small := amounts{"CPU": 1, "GPU": 1}
	for range 2 {
		expect(t, "a small group", w.reserve(t, gang(resources.Pack, small)), "n0")
	}
	expect(t, "the large group", w.reserve(t, gang(resources.StrictPack, repeat(4, small)...)), "n1 n1 n1 n1")
}

func TestPackUsesFewNodes(t *testing.T) {
	for bundles, want := range map[int]int{16: 1, 32: 2, 36: 3} {
		w := newWorld()
		w.addMany("small", 100, amounts{"CPU": 4})
		w.addMany("large", 2, amounts{"CPU": 16})
		expect(t, "nodes", len(tally(w.reserve(t, gang(resources.Pack, repeat(bundles, amounts{"CPU": 1})...)))), want)
	}
}

func TestSpreadIsEvenAndReusesBusyNodes(t *testing.T) {
	w := newWorld()
	w.addMany("n", 200, amounts{"CPU": 64})
	g := gang(resources.Spread, repeat(4, amounts{"CPU": 1})...)
	expect(t, "nodes of two groups", len(tally(w.reserve(t, g)+" "+w.reserve(t, g))), 4)
	for node, bundles := range tally(w.reserve(t, gang(resources.Spread, repeat(600, amounts{"CPU": 1})...))) {
		expect(t, node, bundles, 3)
	}
}

func TestStrictPackTakesItsTargetIfItHasRoom(t *testing.T) {
	w := newWorld()
	w.add("other", amounts{"CPU": 2})
	g := gang(resources.StrictPack, amounts{"CPU": 1}, amounts{"CPU": 1})
	g.Target = w.add("target", amounts{"CPU": 3, "GPU": 1})
	expect(t, "with room", w.reserve(t, g), "target target")
	expect(t, "without", w.reserve(t, g), "other other")
}

func TestGangTakesTheTightestDomainThatHoldsIt(t *testing.T) {
	w := newWorld()
	w.addMany("roomy", 4, amounts{"CPU": 4}, "rack", "roomy")
	w.addMany("small", 1, amounts{"CPU": 4}, "rack", "small")
	w.addMany("tight", 2, amounts{"CPU": 4}, "rack", "tight")
	g := gang(resources.Pack, repeat(2, amounts{"CPU": 4})...)
	g.Domain = "rack"
	expect(t, "nodes", w.reserve(t, g), "tight0 tight1")
}

func TestGangFindsTheLastOfManyDomains(t *testing.T) {
	w := newWorld()
	for i := range 300 {
		w.add(fmt.Sprint("n", i), amounts{"CPU": 4}, "rack", fmt.Sprint(min(i, 298)))
	}
	g := gang(resources.StrictSpread, repeat(2, amounts{"CPU": 4})...)
	g.Domain = "rack"
	expect(t, "nodes", w.reserve(t, g), "n298 n299")
}

func TestPerfectFitOnManyAlmostEqualNodes(t *testing.T) {
	w := newWorld()
	var needs []amounts
	for i := range 100 {
		w.add(fmt.Sprint("n", i), amounts{"CPU": 10, "memory": 64*gib + float64(i)})
		for _, cpus := range [][]float64{{5, 3, 2}, {4, 4, 2}}[i%2] {
			needs = append(needs, amounts{"CPU": cpus, "memory": gib})
		}
	}
	expect(t, "nodes", len(tally(w.reserve(t, gang(resources.Pack, needs...)))), 100)
}

func TestLargeGangOfDifferentBundles(t *testing.T) {
	w := newWorld()
	w.addMany("n", 500, amounts{"CPU": 10, "memory": gib})
	needs := make([]amounts, 5001)
	for i := range needs {
		needs[i] = amounts{"CPU": 1, "memory": float64(1 + i)}
	}
	_, outcome := w.Solve(gang(resources.Pack, needs...))
	expect(t, "one bundle too many", outcome, placer.Impossible)
	nodes := tally(w.reserve(t, gang(resources.Pack, needs[1:]...)))
	expect(t, "the emptiest node's bundles", slices.Min(slices.Collect(maps.Values(nodes))), 10)
}

// pigeonholes returns 41 different bundles for 20 different nodes, of which each
// holds any two but no three.
func pigeonholes() (*world, placer.Gang) {
	w, g := newWorld(), placer.Gang{}
	for i := range 20 {
		w.add(fmt.Sprint("n", i), amounts{"CPU": float64(2900 + i)})
	}
	for i := range 41 {
		g.Bundles = append(g.Bundles, placer.Bundle{Ask: ask(amounts{"CPU": float64(1000 + i)})})
	}
	return w, g
}

func TestSearchThatRunsOutProvesNothing(t *testing.T) {
	w, g := pigeonholes()
	before := w.books()
	_, outcome := w.Solve(g)
	expect(t, "outcome", outcome, placer.GaveUp)
	expect(t, "books", w.books(), before)
}
