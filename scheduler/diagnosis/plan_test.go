package diagnosis_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
	"github.com/raysched/raysched/scheduler/policy"
)

func outcome(p diagnosis.Prospect) string {
	text := fmt.Sprintf("on %v, launching %v", p.Nodes, p.Launched)
	if p.Rest != nil {
		text += fmt.Sprintf("; %d %s: %s", p.Rest.Count, p.Rest.Verdict, p.Rest.Cause)
	}
	return text
}

func expectPlan(t *testing.T, facts diagnosis.Facts, proposals []diagnosis.Proposal, want ...string) {
	t.Helper()
	for i, prospect := range diagnosis.Plan(facts, proposals) {
		if got := outcome(prospect); got != want[i] {
			t.Errorf("%s:\n got %s\nwant %s", proposals[i].Name, got, want[i])
		}
	}
}

func TestPlanOnALiveClusterChangesNothing(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=4")
	w.nodes("b", 1, "CPU=2")
	w.actor("Server", ask("CPU=3"))
	facts := w.facts()
	for range 2 {
		expectPlan(t, facts, []diagnosis.Proposal{
			{Name: "pair", Kind: scheduler.GroupKind, Count: 1, Group: bundles(strictSpread, "CPU=2", "CPU=1")},
			{Name: "late", Count: 2, Request: ask("CPU=1")},
		},
			"on [[b-0 a-0]], launching []",
			"on [], launching []; 2 blocked: task late (and 1 like it) needs 1 CPU, but group pair and actor Server (job 01000000) hold all 6.")
	}
}

func TestPlanLaunchesWhatTheTypesAllow(t *testing.T) {
	gpu := nodeType("gpu", 3, "CPU=8 GPU=1")
	gpu.Count = 1
	trials := []diagnosis.Proposal{{Name: "trial", Kind: scheduler.ActorKind, Count: 4, Request: ask("GPU=1")}}
	cluster := resources.Cluster{Types: []resources.NodeType{gpu}}
	expectPlan(t, diagnosis.AtStart(cluster, policy.DefaultConfig()), trials,
		"on [[gpu-0] [gpu-1] [gpu-2]], launching [gpu-1 gpu-2]; 1 blocked: actor trial needs 1 GPU, but 3 trial actors hold all 3.")
	cluster.MaxWorkers = 2
	expectPlan(t, diagnosis.AtStart(cluster, policy.DefaultConfig()), trials,
		"on [[gpu-0] [gpu-1]], launching [gpu-1]; 2 blocked: actor trial (and 1 like it) needs 1 GPU, but 2 trial actors hold all 2.")
}

func TestDemandsCountATaskOnceThatBothQueuesHave(t *testing.T) {
	w := newWorld()
	w.nodes("a", 1, "CPU=4")
	w.task("render", ask("GPU=1"))
	facts := w.facts()
	facts.Queued = []diagnosis.Queued{{Waiter: facts.Waiting[0], Count: 3}}
	if demands := diagnosis.New(facts).Demands(); len(demands) != 1 || demands[0].Count != 3 {
		t.Errorf("got %+v, want one demand for 3 tasks", demands)
	}
}

func TestRoomThatAGroupHoldsCountsTowardsIt(t *testing.T) {
	w := newWorld()
	cpu := nodeType("cpu", 5, "CPU=4")
	w.known.Cluster.Types = []resources.NodeType{cpu}
	w.nodes("cpu", 2, "CPU=4")
	w.task("long", ask("CPU=4"))
	w.group("pair", bundles(strictSpread, "CPU=4", "CPU=4"))
	w.pass(scheduler.HoldAfter)
	w.end(w.task("late", ask("CPU=1")))
	facts := w.facts()
	if !slices.ContainsFunc(facts.Nodes, func(n *scheduler.NodeState) bool { return len(n.Held) > 0 }) {
		t.Fatal("the group holds no room")
	}
	if needed := maps.Collect(diagnosis.New(facts).NodesNeeded()); needed["cpu"] != 1 {
		t.Errorf("got %v, want one node", needed)
	}
}
