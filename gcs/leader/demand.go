package leader

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// nodeDemand is the tasks that a stock raylet has queued, by its last answer.
type nodeDemand struct {
	shapes []*raypb.ResourceDemand
	// unplaceable are the keys of the shapes that it called infeasible.
	unplaceable map[string]bool
}

// pollInterval returns how often a node's demand is read, which is also its health
// check. Tasks queue where they are submitted or where room is taken, so a large
// cluster's idle nodes are seldom asked; one that dies gives itself away sooner, by
// the end of its stream of views or by failing a call. It is for any goroutine.
func (l *Leader) pollInterval(n *node) time.Duration {
	const withDriver, withWorkers, perNode = 250 * time.Millisecond, time.Second, time.Millisecond
	nodes := time.Duration(l.liveNodes.Load())
	switch {
	case n.hasDriver.Load():
		return min(withDriver, l.config.Health.Period)
	case n.hasWorkers.Load():
		return max(min(withWorkers, l.config.Health.Period), nodes*perNode)
	case n.inUse.Load():
		return max(l.config.Health.Period, 3*nodes*perNode)
	}
	return max(l.config.Health.Period, 10*nodes*perNode)
}

// loadReporter returns the function through which a node's watcher tells the loop
// of its demand. Most nodes have none, and never trouble the loop.
func (l *Leader) loadReporter(n *node) func(*raypb.ResourcesData) {
	had := false
	return func(load *raypb.ResourcesData) {
		shapes := load.GetResourceLoadByShape().GetResourceDemands()
		if len(shapes) > 0 || had {
			l.post(func() { l.observeDemand(n, shapes) })
		}
		had = len(shapes) > 0
	}
}

func (l *Leader) observeDemand(n *node, shapes []*raypb.ResourceDemand) {
	if l.nodes.live[n.id] != n {
		return
	}
	if delete(l.nodes.demanding, n); len(shapes) > 0 {
		l.nodes.demanding[n] = struct{}{}
	}
	same := func(a, b *raypb.ResourceDemand) bool { return proto.Equal(a, b) }
	l.nodes.demandChanged = l.nodes.demandChanged || !slices.EqualFunc(shapes, n.demand.shapes, same)
	before := n.demand.unplaceable
	n.demand = nodeDemand{shapes: shapes, unplaceable: map[string]bool{}}
	for _, demand := range shapes {
		amounts, group, bundle, err := wire.ParseShape(demand.Shape)
		if demand.NumInfeasibleRequestsQueued == 0 || err != nil {
			continue
		}
		var selector *raypb.LabelSelector
		if len(demand.LabelSelectors) > 0 {
			selector = demand.LabelSelectors[0]
		}
		request, labels := resources.Request{Resources: amounts, Group: group, Bundle: bundle}, labelsFor(selector)
		key := string(request.AppendKey([]byte(labelsKey(labels))))
		n.demand.unplaceable[key] = true
		if l.worthDrawing(request, labels, before[key]) {
			l.draw(labels, demand.Shape)
		}
	}
}

// worthDrawing reports whether a task that a raylet cannot place should come to us.
// again says that the raylet has said so twice, so it is not merely behind the news.
func (l *Leader) worthDrawing(r resources.Request, labels resources.Labels, again bool) bool {
	if r.Group == "" || hasRule(labels) {
		return again || hasRule(labels)
	}
	if l.core.Unfit(r) != nil {
		return true
	}
	// Work in a group that is on its way needs nothing from us.
	state, _, _ := l.core.GroupState(r.Group)
	return again && state == placementgroup.Created
}

// Demand is all that waits in the cluster, at one moment.
type Demand struct {
	*scheduler.Snapshot
	// Queued is what stock raylets hold themselves, and what their owners have yet to ask for.
	Queued map[id.Node][]*raypb.ResourceDemand
}

// Demand returns the scheduler's state, and the waiting work that it does not know.
func (l *Leader) Demand(ctx context.Context) (Demand, error) {
	finish, err := ask(ctx, l, func() func() Demand {
		thaw := l.freeze()
		demand := Demand{Queued: map[id.Node][]*raypb.ResourceDemand{}}
		for n := range l.nodes.demanding {
			demand.Queued[n.id] = n.demand.shapes
		}
		return func() Demand {
			demand.Snapshot = thaw()
			return demand
		}
	})
	if err != nil {
		return Demand{}, err
	}
	return finish(), nil
}
