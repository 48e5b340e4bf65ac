package diagnosis

import (
	"iter"

	"github.com/raysched/raysched/scheduler/policy"
	"github.com/raysched/raysched/scheduler/scaling"
)

// NodesNeeded yields how many nodes of each type would have to join, as far as the
// cluster file allows, for all the work that needs room to run at once.
func (a *Analysis) NodesNeeded() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		if len(a.Cluster.Types) == 0 || len(a.Waiting)+len(a.Queued) == 0 {
			return
		}
		cluster := scaling.Cluster{MaxWorkers: a.Cluster.MaxWorkers}
		for _, t := range a.spareNodes() {
			t.Min, t.Max = 0, t.up+t.room
			cluster.Types = append(cluster.Types, scaling.Supply{NodeType: t.NodeType, Up: t.up})
		}
		live := a.liveBoard()
		for node, state := range a.Nodes {
			live.setLifted(node, state.Held, true) // the holders are among the demands
		}
		for i, count := range cluster.Plan(live.Board, a.Demands()).Launch {
			if count > 0 && !yield(cluster.Types[i].Name, count) {
				return
			}
		}
	}
}

// Demands returns the work that a new node could help.
func (a *Analysis) Demands() (demands []scaling.Demand) {
	for _, c := range a.classes(everything) {
		if c.stage != "" || c.Request.Group != "" {
			continue
		}
		q := a.queryOf(c)
		demands = append(demands, scaling.Demand{
			Count: c.count,
			Work:  policy.Work{Request: c.Request, Namespace: q.namespace},
			Group: policy.Group{GroupRequest: q.group, Namespace: q.namespace, Placed: q.placed},
		})
	}
	return demands
}
