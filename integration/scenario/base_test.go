package scenario_test

import (
	"maps"
	"testing"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

func TestACopyHasEachLiveTaskOnce(t *testing.T) {
	task := func(name string) *scheduler.Work { return &scheduler.Work{Kind: scheduler.TaskKind, Function: name} }
	waiter := scheduler.Waiter{Work: task("waits"), Class: "equal"}
	base := scenario.FromFacts(diagnosis.Facts{
		Snapshot: &scheduler.Snapshot{
			Nodes: []*scheduler.NodeState{{Node: scheduler.Node{ID: "a", Name: "a"}}},
			Leases: []*scheduler.Lease{
				{Work: task("runs"), Node: "a", Phase: scheduler.Granted},
				{Work: task("ends"), Node: "a", Phase: scheduler.Releasing},
			},
			Waiting: []scheduler.Waiter{waiter},
		},
		Queued: []diagnosis.Queued{{Waiter: waiter, Count: 3}},
	})
	counts := map[string]int{}
	for _, w := range base.Present {
		counts[w.Name] = w.Count
	}
	if want := map[string]int{"runs": 1, "waits": 1, "waits (2)": 2}; !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
}
