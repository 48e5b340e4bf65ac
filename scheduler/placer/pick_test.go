package placer_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

// loaded returns nodes of 100 CPUs, each named after how many are in use.
func loaded(t *testing.T, config placer.Config, used ...float64) *world {
	w := newWorldWith(config)
	for _, cpus := range used {
		w.use(t, w.add(fmt.Sprint(cpus), amounts{"CPU": 100, "memory": 100, "object_store_memory": 100}), amounts{"CPU": cpus})
	}
	return w
}

// drawn lists the nodes that many picks return.
func (w *world) drawn(a placer.Ask, near *placer.Node) string {
	names := map[string]bool{}
	for range 200 {
		names[name(w.Pick(a, placer.Default, near))] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), " ")
}

var oneCPU = ask(amounts{"CPU": 1})

func TestHybridPacksBelowTheThresholdAndSpreadsAbove(t *testing.T) {
	config := placer.DefaultConfig()
	expect(t, "below", loaded(t, config, 49, 0).drawn(oneCPU, nil), "49")
	expect(t, "at", loaded(t, config, 50, 0).drawn(oneCPU, nil), "0")
	expect(t, "all above", loaded(t, config, 80, 60, 61).drawn(oneCPU, nil), "60")
	config.SpreadThreshold = 0
	expect(t, "with no threshold", loaded(t, config, 2, 1).drawn(oneCPU, nil), "1")
}

func TestHybridScoresTheFullestResource(t *testing.T) {
	for _, resource := range []string{resources.Memory, resources.ObjectStoreMemory} {
		w := loaded(t, placer.DefaultConfig(), 0, 60)
		w.use(t, w.nodes[0], amounts{resource: 70})
		expect(t, resource, w.drawn(oneCPU, nil), "60")
	}
}

func TestHybridDrawsFromTheBestK(t *testing.T) {
	config, used := placer.DefaultConfig(), []float64{90, 55, 80, 70, 60, 95, 85, 75, 65, 99}
	w := loaded(t, config, used...)
	expect(t, "a fifth of the nodes", w.drawn(oneCPU, nil), "55 60")
	choosy := oneCPU
	choosy.Selector = selector(resources.LabelNodeID, resources.NotIn, "55", "60", "70")
	expect(t, "of those admitted", w.drawn(choosy, nil), "65 75")
	config.TopKAbsolute = 3
	expect(t, "at least three", loaded(t, config, used...).drawn(oneCPU, nil), "55 60 65")
}

func TestHybridTakesThePreferredNodeIfItTiesForBest(t *testing.T) {
	w := loaded(t, placer.DefaultConfig(), 0, 40, 60, 70)
	expect(t, "tied", w.drawn(oneCPU, w.nodes[1]), "40")
	expect(t, "worse", w.drawn(oneCPU, w.nodes[2]), "0")
	expect(t, "without room", w.drawn(ask(amounts{"CPU": 61}), w.nodes[1]), "0")
	w.setOpen(w.nodes[0], false)
	w.use(t, w.nodes[1], amounts{"CPU": 30})
	choosy := oneCPU
	choosy.Selector = selector(resources.LabelNodeID, resources.NotIn, "60")
	expect(t, "tied among those admitted", w.drawn(choosy, w.nodes[3]), "70")
}

func TestRoundRobinTakesNodesInTurn(t *testing.T) {
	w := newWorld()
	w.addMany("gpu", 2, amounts{"CPU": 8, "GPU": 1})
	w.addMany("cpu", 3, amounts{"CPU": 8})
	var names []string
	for range 4 {
		names = append(names, name(w.Pick(oneCPU, placer.RoundRobin, nil)), name(w.Pick(ask(amounts{"GPU": 1}), placer.RoundRobin, nil)))
	}
	expect(t, "turns", strings.Join(names, " "), "cpu0 gpu0 cpu1 gpu1 cpu2 gpu0 cpu0 gpu1")
}

func TestCPUWorkOverflowsToWhereItStrandsNoGPU(t *testing.T) {
	w := newWorld()
	w.add("idle", amounts{"CPU": 8, "GPU": 1})
	w.use(t, w.add("taken", amounts{"CPU": 16, "GPU": 1}), amounts{"GPU": 1})
	w.add("cpu", amounts{"CPU": 8})
	for _, want := range []string{"cpu", "taken", "taken", "idle"} {
		expect(t, "node", w.run(t, amounts{"CPU": 8}), want)
	}
}

func TestSmallRequestsLeaveWholeDevicesAndNodesUntaught(t *testing.T) {
	for _, accelerator := range []string{"GPU", "TPU", "neuron_cores"} {
		w := newWorld()
		w.addMany("n", 3, amounts{"CPU": 8, accelerator: 2})
		for _, part := range []float64{0.5, 1, 0.25, 0.25} {
			a := ask(amounts{"CPU": 1, accelerator: part})
			n := w.Pick(a, placer.Default, nil)
			expect(t, accelerator, name(n), "n0")
			w.take(t, n, a.Need)
		}
	}
}

func TestFractionGoesToANodeWithADeviceThatHoldsIt(t *testing.T) {
	w := newWorld()
	w.add("slivers", amounts{"CPU": 4, "GPU": 2})
	model := amounts{"GPU": 0.6}
	w.run(t, model)
	w.run(t, model)
	w.use(t, w.add("free", amounts{"CPU": 8, "GPU": 2}), amounts{"CPU": 7})
	expect(t, "nodes", w.run(t, model)+" "+w.run(t, model), "free free")
	expect(t, "a fifth", name(w.Pick(ask(model), placer.Default, nil)), "no node")
}

func TestPackingKeepsRoomForWhatIsCommonNow(t *testing.T) {
	w := newWorld()
	w.use(t, w.add("half", amounts{"GPU": 1}), amounts{"GPU": 0.5})
	w.use(t, w.add("most", amounts{"GPU": 1}), amounts{"GPU": 0.25})
	for _, phase := range []struct {
		common float64
		want   string
	}{{0.5, "most"}, {0.75, "half"}} {
		common := ask(amounts{"GPU": phase.common})
		for range 10_000 {
			w.Observe(common)
		}
		expect(t, common.Need.String(), w.drawn(ask(amounts{"GPU": 0.25}), nil), phase.want)
	}
}

func TestEqualRequestsFillOneNodeAfterAnother(t *testing.T) {
	for _, c := range []struct {
		need    amounts
		perNode int
	}{{amounts{"CPU": 3, "GPU": 1}, 2}, {amounts{"GPU": 0.3}, 12}, {amounts{"CPU": 1, "GPU": 0.5}, 8}} {
		w := newWorld()
		w.addMany("n", 200, amounts{"CPU": 8, "GPU": 4})
		for i := range 100 * c.perNode {
			if got, want := w.run(t, c.need), fmt.Sprint("n", i/c.perNode); got != want {
				t.Fatalf("request %d of %v went to %s, not %s", i, c.need, got, want)
			}
		}
	}
}

func TestPackingSparesTheModelThatOthersInsistOn(t *testing.T) {
	byLabel := ask(amounts{"GPU": 1})
	byLabel.Selector = selector(resources.LabelAcceleratorType, resources.In, "A100")
	for _, choosy := range []placer.Ask{byLabel, ask(amounts{"GPU": 1, "accelerator_type:A100": 0.001})} {
		w := newWorld()
		for _, model := range []string{"A100", "T4"} {
			w.add(model, amounts{"GPU": 1, "accelerator_type:" + model: 1}, resources.LabelAcceleratorType, model)
		}
		w.Observe(choosy)
		expect(t, "work for any model", w.run(t, amounts{"GPU": 1}), "T4")
	}
}
