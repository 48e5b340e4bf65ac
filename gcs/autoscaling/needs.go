package autoscaling

import (
	"maps"
	"slices"

	"github.com/raysched/raysched/gcs/taskevents"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// MaxGroups is as many as Ray's autoscaler plans for at once.
const MaxGroups = 1000

// Demand is all that waits in a cluster.
type Demand struct {
	*scheduler.Snapshot
	needs []*need
}

// need is equal tasks or actors, or one group.
type need struct {
	// first is the oldest of them. It has only a request if raylets hold them all.
	first scheduler.Waiter
	count int
	group *scheduler.Group
}

// NewDemand joins the scheduler's queue with what stock raylets have queued.
func NewDemand(snapshot *scheduler.Snapshot, queued map[id.Node][]*raypb.ResourceDemand) Demand {
	d := Demand{Snapshot: snapshot}
	groups := make(map[*scheduler.Work]*scheduler.Group, len(snapshot.Groups))
	for _, g := range snapshot.Groups {
		groups[g.Work] = g
	}
	stock, unplaceable := stockTasks(snapshot, queued)
	classes, listed := map[string]*need{}, 0
	for _, w := range snapshot.Waiting {
		switch n := classes[w.Class]; {
		case w.Kind == scheduler.GroupKind:
			if listed++; listed <= MaxGroups {
				d.needs = append(d.needs, &need{first: w, count: 1, group: groups[w.Work]})
			}
		case n == nil:
			classes[w.Class] = &need{first: w, count: 1}
			d.needs = append(d.needs, classes[w.Class])
		default:
			n.count++
		}
	}
	for _, n := range d.needs {
		key := taskevents.ShapeKey(n.first.Request)
		if more := stock[key]; more != nil && n.first.Kind == scheduler.TaskKind {
			// A task that has just come to us may still be in its raylet's last answer.
			if both := unplaceable[key]; both != nil {
				more.Count -= min(both.Count, n.count)
			}
			n.count += max(more.Count, 0)
			delete(stock, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(stock)) {
		first := scheduler.Waiter{Work: &scheduler.Work{Request: stock[key].Request}, Since: snapshot.Now}
		d.needs = append(d.needs, &need{first: first, count: stock[key].Count})
	}
	return d
}

// stockTasks returns the tasks that raylets count, and those of them that they cannot
// place. The first includes what owners have not asked a worker for yet, wherever
// they will ask.
func stockTasks(snapshot *scheduler.Snapshot, queued map[id.Node][]*raypb.ResourceDemand) (all, unplaceable map[string]*taskevents.Demand) {
	var infeasible []*raypb.ResourceDemand
	for _, shapes := range queued {
		for _, s := range shapes {
			infeasible = append(infeasible, &raypb.ResourceDemand{Shape: s.Shape, LabelSelectors: s.LabelSelectors, NumInfeasibleRequestsQueued: s.NumInfeasibleRequestsQueued})
		}
	}
	return taskevents.AtRaylets(queued, snapshot.Leases), taskevents.Demands(infeasible, nil)
}

// lacking returns the bundles of a group that have no node.
func (n *need) lacking() []resources.Bundle {
	var bundles []resources.Bundle
	for i, node := range n.group.BundleNodes() {
		if node == "" {
			bundles = append(bundles, n.group.Asked.Bundles[i])
		}
	}
	return bundles
}
