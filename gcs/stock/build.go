package stock

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/taskevents"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
	"github.com/raysched/raysched/scheduler/policy"
)

var errUnknownState = errors.New("unknown state")

// builder turns listings into facts.
type builder struct {
	diagnosis.Facts
	nodes map[id.Node]*scheduler.NodeState
	seq   uint64
	// bundles are the pools of those that actors have been found in.
	bundles map[resources.BundleID]*resources.Pool
	groups  map[id.Group]*scheduler.Group
	// pendingActors are requests that raylets report as if they were tasks'.
	pendingActors []resources.Request
	unreadable    int
}

func build(l *listings, now time.Time) *builder {
	snapshot := &scheduler.Snapshot{Now: now, Policy: policy.DefaultConfig(), Jobs: map[id.Job]*scheduler.Job{}}
	b := &builder{
		Facts: diagnosis.Facts{Snapshot: snapshot, Foreign: true}, nodes: map[id.Node]*scheduler.NodeState{},
		bundles: map[resources.BundleID]*resources.Pool{}, groups: map[id.Group]*scheduler.Group{},
	}
	for _, data := range l.jobs.JobInfoList {
		if job, err := records.Job(data); err == nil {
			b.Jobs[job.ID] = &job
		}
	}
	nodes, groups := l.nodes.NodeInfoList, l.groups.PlacementGroupTableData
	slices.SortFunc(nodes, func(x, y *raypb.GcsNodeInfo) int { return cmp.Compare(x.StartTimeMs, y.StartTimeMs) })
	slices.SortFunc(groups, func(x, y *raypb.PlacementGroupTableData) int {
		return cmp.Compare(x.Stats.GetCreationRequestReceivedNs(), y.Stats.GetCreationRequestReceivedNs())
	})
	addAll(b, nodes, b.addNode)
	addAll(b, groups, b.addGroup)
	addAll(b, l.actors.ActorTableData, b.addActor)
	state := l.status.ClusterResourceState
	for _, node := range state.GetNodeStates() {
		b.observe(node)
	}
	b.addTasks(state.GetPendingResourceRequests(), l.tasks.GetEventsByTask())
	if report := l.status.AutoscalingState; report.GetAutoscalerStateVersion() > 0 {
		b.Autoscaler = records.Autoscaler(nil, report, now)
	}
	return b
}

func addAll[T any](b *builder, items []T, add func(T) error) {
	for _, item := range items {
		if add(item) != nil {
			b.unreadable++
		}
	}
}

// when reads a time in milliseconds, of which zero means that it is not known.
func (b *builder) when(millis int64) time.Time {
	if millis <= 0 {
		return b.Now
	}
	return time.UnixMilli(millis)
}

func (b *builder) addNode(info *raypb.GcsNodeInfo) error {
	node, err := records.Node(info)
	if err == nil && info.State == raypb.GcsNodeInfo_ALIVE {
		node.Labels = policy.NodeLabels(node.ID, node.Labels)
		b.nodes[node.ID] = &scheduler.NodeState{Node: node, Free: resources.NewPool(node.Total)}
		b.Nodes = append(b.Nodes, b.nodes[node.ID])
	}
	return err
}

// observe takes off a node whatever is in use beyond its bundles and actors.
func (b *builder) observe(state *autoscalerpb.NodeState) {
	n := b.nodes[id.Node(state.NodeId)]
	if n == nil {
		return
	}
	view := wire.ParseView(state.TotalResources, state.AvailableResources, state.Status == autoscalerpb.NodeStatus_DRAINING)
	n.Outside = view.Used.Beyond(n.Total.Beyond(n.Free.Available()))
	n.Bundles, n.Draining = view.Bundles, view.Draining
	n.Free.TakeUpTo(n.Outside)
}

func (b *builder) addGroup(data *raypb.PlacementGroupTableData) error {
	g, err := records.Group(&raypb.PlacementGroupSpec{
		PlacementGroupId: data.PlacementGroupId, Name: data.Name, Bundles: data.Bundles, Strategy: data.Strategy, IsDetached: data.IsDetached,
		CreatorJobId: data.CreatorJobId, CreatorActorId: data.CreatorActorId, SoftTargetNodeId: data.SoftTargetNodeId,
	})
	if _, known := raypb.PlacementGroupTableData_PlacementGroupState_name[int32(data.State)]; err != nil || !known {
		return cmp.Or(err, errUnknownState)
	}
	b.seq++
	g.Seq, g.Namespace, g.State = b.seq, data.RayNamespace, placementgroup.State(data.State)
	g.Arrived = b.when(time.Duration(data.Stats.GetCreationRequestReceivedNs()).Milliseconds())
	b.Groups, b.groups[id.Group(g.ID)] = append(b.Groups, &g), &g
	if g.State == placementgroup.Removed {
		return nil
	}
	for i := 0; i < len(data.Bundles) && g.State != placementgroup.Pending; i++ {
		if n := b.nodes[id.Node(data.Bundles[i].NodeId)]; n != nil {
			holdings := []placementgroup.Holding{{Bundle: i, Grant: n.Free.TakeUpTo(g.Asked.Bundles[i].Resources)}}
			g.Legs = append(g.Legs, placementgroup.LegRecord{Node: n.ID, Holdings: holdings, Phase: placementgroup.Committed})
		}
	}
	class := string(g.Asked.AppendKey([]byte(g.Job)))
	if g.State != placementgroup.Pending {
		g.Ready, class = g.Arrived, g.ID
	}
	if len(g.Legs) < len(data.Bundles) {
		g.Damaged = g.Ready
		b.Waiting = append(b.Waiting, scheduler.Waiter{Work: g.Work, Since: g.Arrived, Class: class})
	}
	return nil
}

func (b *builder) addActor(data *raypb.ActorTableData) error {
	request, err := taskevents.Request(data.RequiredResources, data.LabelSelector)
	if _, known := raypb.ActorTableData_ActorState_name[int32(data.State)]; err != nil || !known {
		return cmp.Or(err, errUnknownState)
	}
	b.seq++
	w := &scheduler.Work{
		Kind: scheduler.ActorKind, ID: string(data.ActorId), Name: data.Name, Function: data.ClassName, Job: id.Job(data.JobId),
		Namespace: data.RayNamespace, Request: request, Seq: b.seq, Arrived: b.when(cmp.Or(int64(data.StartTime), int64(data.Timestamp))),
	}
	actor := &scheduler.Actor{Work: w, State: scheduler.ActorState(data.State)}
	b.Actors = append(b.Actors, actor)
	worker, _ := id.Optional[id.Worker](data.Address.GetWorkerId())
	switch n := b.nodes[id.Node(data.Address.GetNodeId())]; {
	case actor.State == scheduler.ActorDead || actor.State == scheduler.ActorRegistered:
	case n != nil && worker != "": // even if its constructor still runs
		b.lease(w, n, worker)
	case actor.State != scheduler.ActorAlive:
		b.Waiting = append(b.Waiting, scheduler.Waiter{Work: w, Since: w.Arrived, Class: string(w.AppendClass(nil))})
		b.pendingActors = append(b.pendingActors, request)
	}
	return nil
}

// lease books an actor on its node, or in the first of its group's bundles there
// that has room.
func (b *builder) lease(w *scheduler.Work, n *scheduler.NodeState, worker id.Worker) {
	l := &scheduler.Lease{Work: w, Node: n.ID, Bundle: w.Request.Bundle, Since: w.Arrived, Phase: scheduler.Granted, Worker: worker}
	b.Leases = append(b.Leases, l)
	if w.Request.Group == "" {
		l.Grant = n.Free.TakeUpTo(w.Request.Resources)
	}
	g := b.groups[w.Request.Group]
	for i := 0; g != nil && i < len(g.Legs); i++ {
		bundle := resources.BundleID{Group: w.Request.Group, Index: g.Legs[i].Holdings[0].Bundle}
		if g.Legs[i].Node != n.ID || l.Bundle != resources.AnyBundle && l.Bundle != bundle.Index {
			continue
		}
		if b.bundles[bundle] == nil {
			b.bundles[bundle] = resources.NewPool(g.Asked.Bundles[bundle.Index].Resources)
		}
		if grant, fits := b.bundles[bundle].Take(w.Request.Resources); fits {
			l.Bundle, l.Grant = bundle.Index, grant
			return
		}
	}
}

func (b *builder) addTasks(pending []*autoscalerpb.ResourceRequestByCount, events []*raypb.TaskEvents) {
	reported := make([]*raypb.ResourceDemand, len(pending))
	for i, p := range pending {
		reported[i] = &raypb.ResourceDemand{Shape: p.Request.GetResourcesBundle(), LabelSelectors: p.Request.GetLabelSelectors(), BacklogSize: p.Count}
	}
	window := taskevents.New()
	window.Add(events)
	window.Name(&b.Facts, taskevents.Demands(reported, b.pendingActors))
}
