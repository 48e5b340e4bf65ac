package scaling_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
	"github.com/raysched/raysched/scheduler/scaling"
)

type (
	units    = map[string]float64
	selector = map[string]string
	counts   = map[string]int
)

// setUp reads node types, and puts the count of each on a board, empty.
func setUp(t *testing.T, types string, reserved bool) (scaling.Cluster, *policy.Board) {
	t.Helper()
	file, err := clusterfile.Parse("types", []byte("node_types: ["+types+"]"))
	if err != nil {
		t.Fatal(err)
	}
	var cluster scaling.Cluster
	board := policy.NewBoard(policy.Config{Placer: placer.DefaultConfig(), ReserveGPUNodes: reserved})
	for _, nodeType := range file.Types {
		cluster.Types = append(cluster.Types, scaling.Supply{NodeType: nodeType, Up: nodeType.Count})
		for i := range nodeType.Count {
			node := id.Node(nodeType.NodeName(i))
			board.Add(&placer.Node{
				ID: node, Total: nodeType.Resources, Free: resources.NewPool(nodeType.Resources),
				Labels: policy.NodeLabels(node, nodeType.Labels),
			})
		}
	}
	return cluster, board
}

func work(count int, need units, labels selector) scaling.Demand {
	where, err := resources.ParseWhere(labels)
	if err != nil {
		panic(err)
	}
	return scaling.Demand{Count: count, Work: policy.Work{Request: resources.Request{Resources: resources.MustVector(need), Where: where}}}
}

func groups(count int, strategy resources.Strategy, bundles ...units) scaling.Demand {
	d := scaling.Demand{Count: count}
	d.Group.Strategy = strategy
	for _, b := range bundles {
		d.Group.Bundles = append(d.Group.Bundles, resources.Bundle{Resources: resources.MustVector(b)})
	}
	return d
}

func launches(cluster scaling.Cluster, plan scaling.Plan) counts {
	named := counts{}
	for t, count := range plan.Launch {
		if count > 0 {
			named[cluster.Types[t].Name] = count
		}
	}
	return named
}

const (
	cpu4  = "{name: cpu4, max: 100000, resources: {CPU: 4}},"
	cpu32 = "{name: cpu32, max: 10, resources: {CPU: 32}},"
	gpu1  = "{name: gpu1, max: 10, resources: {CPU: 4, GPU: 1}, labels: {ray.io/accelerator-type: T4}},"
	gpu2  = "{name: gpu2, max: 10, resources: {CPU: 8, GPU: 2}},"
	gpu8  = "{name: gpu8, max: 10, resources: {CPU: 32, GPU: 8}},"
)

func TestPlan(t *testing.T) {
	cpu, gpu, noGPUs := units{"CPU": 1}, units{"CPU": 1, "GPU": 1}, selector{resources.RuleGPU: "false"}
	eightGPUs := slices.Repeat([]units{gpu}, 8)
	type demands = []scaling.Demand
	for name, c := range map[string]struct {
		types              string
		reserved           bool
		coming, maxWorkers int
		demands            demands
		want               counts
		unmet              int
	}{
		"fractions keep to their devices":  {types: gpu2, demands: demands{work(3, units{"GPU": 0.6}, nil)}, want: counts{"gpu2": 2}},
		"fractions add up exactly":         {types: "{name: one, max: 9, resources: {CPU: 1}}", demands: demands{work(20, units{"CPU": 0.05}, nil)}, want: counts{"one": 1}},
		"CPU work prefers a CPU type":      {types: gpu2 + cpu32, demands: demands{work(8, cpu, nil)}, want: counts{"cpu32": 1}},
		"or else takes a GPU type":         {types: gpu2, demands: demands{work(8, cpu, nil)}, want: counts{"gpu2": 1}},
		"unless it says not to":            {types: gpu2, demands: demands{work(8, cpu, noGPUs)}, unmet: 8},
		"or GPU nodes are reserved":        {types: gpu2, reserved: true, demands: demands{work(8, cpu, nil), groups(1, resources.Pack, cpu)}, unmet: 9},
		"CPU work fills new GPU nodes":     {types: cpu4 + gpu1, demands: demands{work(3, cpu, nil), work(1, gpu, nil)}, want: counts{"gpu1": 1}},
		"large nodes, then a small one":    {types: cpu4 + cpu32, demands: demands{work(67, cpu, nil)}, want: counts{"cpu32": 2, "cpu4": 1}},
		"a long queue":                     {types: cpu4, demands: demands{work(4_000_000, units{"CPU": 0.001}, nil)}, want: counts{"cpu4": 1000}},
		"a type's name is a label":         {types: cpu4 + cpu32, demands: demands{work(1, cpu, selector{resources.LabelNodeGroup: "cpu32"})}, want: counts{"cpu32": 1}},
		"a model is a resource":            {types: gpu2 + gpu1, demands: demands{work(2, units{"GPU": 1, "accelerator_type:T4": 0.001}, nil)}, want: counts{"gpu1": 2}},
		"work that keeps apart":            {types: cpu4, demands: demands{work(3, cpu, selector{resources.RuleApart: "x"})}, want: counts{"cpu4": 3}},
		"nodes that are coming count":      {types: cpu4, coming: 2, demands: demands{work(9, cpu, nil)}, want: counts{"cpu4": 1}},
		"the maximum holds":                {types: gpu1, demands: demands{work(12, gpu, nil)}, want: counts{"gpu1": 10}, unmet: 2},
		"a group packs":                    {types: gpu1 + gpu8, demands: demands{groups(1, resources.Pack, eightGPUs...)}, want: counts{"gpu8": 1}},
		"a wish to spread costs nothing":   {types: gpu8, demands: demands{groups(1, resources.Spread, eightGPUs...)}, want: counts{"gpu8": 1}},
		"a rule to spread does":            {types: gpu8 + gpu1, demands: demands{groups(1, resources.StrictSpread, eightGPUs...)}, want: counts{"gpu1": 8}},
		"a group takes two types":          {types: gpu1 + cpu32, demands: demands{groups(1, resources.Pack, units{"CPU": 16}, gpu, gpu)}, want: counts{"cpu32": 1, "gpu1": 2}},
		"groups come whole or not at all":  {types: gpu1, demands: demands{groups(3, resources.Pack, gpu, gpu, gpu, gpu)}, want: counts{"gpu1": 8}, unmet: 1},
		"a group uses the nodes that are":  {types: "{name: gpu, count: 2, max: 9, resources: {CPU: 1, GPU: 1}}", demands: demands{groups(1, resources.Pack, gpu, gpu, gpu)}, want: counts{"gpu": 1}},
		"few workers must be large":        {types: gpu1 + gpu8, maxWorkers: 2, demands: demands{groups(1, resources.Pack, gpu, gpu, gpu)}, want: counts{"gpu8": 1}},
		"max workers bounds all the types": {types: gpu1 + cpu4, maxWorkers: 3, demands: demands{work(2, gpu, nil), work(3, units{"CPU": 4}, nil)}, want: counts{"gpu1": 2, "cpu4": 1}, unmet: 2},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, board := setUp(t, c.types, c.reserved)
			cluster.Types[0].Coming, cluster.MaxWorkers = c.coming, c.maxWorkers
			plan := cluster.Plan(board, c.demands)
			if got := launches(cluster, plan); !maps.Equal(got, c.want) || plan.Unmet != c.unmet {
				t.Errorf("launches %v and leaves %d unmet, want %v and %d", got, plan.Unmet, c.want, c.unmet)
			}
		})
	}
}

func TestMinimumIsRestored(t *testing.T) {
	cluster, board := setUp(t, cpu4, false)
	cluster.Types[0].Min, cluster.Types[0].Coming = 3, 1
	if plan := cluster.Plan(board, []scaling.Demand{work(12, units{"CPU": 1}, nil)}); plan.Launch[0] != 2 {
		t.Errorf("launches %d nodes, want 2", plan.Launch[0])
	}
}

func TestReservedGPUNodeIsReleasedWhileCPUWorkWaits(t *testing.T) {
	idle := []scaling.Idle{{Node: "gpu-0", For: time.Hour}}
	for reserved, want := range map[bool]int{false: 0, true: 1} {
		cluster, board := setUp(t, "{name: gpu, count: 1, min: 0, max: 1, resources: {CPU: 8, GPU: 1}},"+cpu32, reserved)
		plan := cluster.Plan(board, []scaling.Demand{work(1, units{"CPU": 8}, nil)})
		if released := cluster.Release(plan, idle); plan.Launch[1] != want || len(released) != want {
			t.Errorf("reserved=%v: launches %v and releases %v, want %d of each", reserved, plan.Launch, released, want)
		}
	}
}

func TestReleaseKeepsTheMinimumAndTheRecentlyBusy(t *testing.T) {
	cluster, board := setUp(t, "{name: cpu, count: 4, min: 2, max: 4, idle_timeout: 1m, resources: {CPU: 1}}", false)
	plan := cluster.Plan(board, nil)
	idle := []scaling.Idle{{Node: "a", For: time.Second}, {Node: "b", For: time.Minute}, {Node: "c", For: time.Hour}, {Node: "d", For: 2 * time.Minute}}
	if got := cluster.Release(plan, idle); !slices.Equal(got, []id.Node{"c", "d"}) {
		t.Errorf("releases %q, want c and d", got)
	}
	if got := cluster.Release(plan, idle[:1]); got != nil {
		t.Errorf("releases %q before its timeout", got)
	}
}

func TestPlanOfOneShapeIsEnoughAndNoMore(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		need := units{"CPU": float64(rapid.IntRange(1, 6).Draw(r, "CPU")), "GPU": rapid.SampledFrom([]float64{0, 0.3, 0.6, 1, 2}).Draw(r, "GPU")}
		count := rapid.IntRange(1, 8).Draw(r, "count")
		demand := work(count, need, nil)
		if rapid.Bool().Draw(r, "as a group") {
			demand = groups(1, resources.Pack, slices.Repeat([]units{need}, count)...)
		}
		cluster, board := setUp(t, gpu2, false)
		each := resources.NewPool(cluster.Types[0].Resources).Copies(resources.MustVector(need))
		if plan, want := cluster.Plan(board, []scaling.Demand{demand}), (count+each-1)/each; plan.Launch[0] != want || plan.Unmet > 0 {
			r.Fatalf("launches %d nodes and leaves %d unmet, want %d nodes", plan.Launch[0], plan.Unmet, want)
		}
	})
}
