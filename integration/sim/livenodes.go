package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	synthetic "github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// connectLimit is long enough for replicas to elect a leader.
const connectLimit = 15 * time.Second

// connect returns the scenario with the nodes that the daemon has already.
func (l *live) connect(s *scenario.Scenario, target Target) (_ *scenario.Scenario, err error) {
	ctx, cancel := context.WithTimeout(l.ctx, connectLimit)
	defer cancel()
	if l.client, err = client.Connect(ctx, client.Config{Addresses: target.Addresses, Security: target.Security}); err != nil {
		return nil, err
	}
	l.api = apipb.NewSchedulerClient(l.client.Conn())
	status, err := l.api.Status(ctx, &apipb.StatusRequest{})
	if err != nil {
		return nil, fmt.Errorf("asking for the daemon's nodes: %w", err)
	}
	// Nothing here reads others' views, and one reader keeps their relay in use.
	l.synthetic, err = synthetic.Start(ctx, synthetic.Config{Addresses: target.Addresses, Security: target.Security, Readers: 1})
	if err != nil {
		return nil, err
	}
	joined, present := *s, map[string]bool{}
	joined.Nodes = []scheduler.Node{}
	for _, n := range status.Nodes {
		info := scheduler.Node{Name: n.Name, Type: cmp.Or(n.Type, scenario.Untyped), Labels: n.Labels}
		for _, usage := range n.Resources {
			info.Total = append(info.Total, resources.Amount{Name: usage.Resource, Quantity: resources.Reported(usage.Total)})
		}
		if info.ID, err = id.ParseHex[id.Node](n.Id); err != nil {
			return nil, err
		}
		joined.Nodes, present[n.Name] = append(joined.Nodes, info), true
	}
	for _, fault := range s.Faults {
		if fault.Action != scenario.AddNodes && present[fault.Name] {
			return nil, fmt.Errorf("a fault is aimed at node %q, which the daemon had already; only nodes that the scenario starts can be struck", fault.Name)
		}
	}
	joined.Nodes = append(joined.Nodes, slices.DeleteFunc(slices.Clone(s.FirstNodes()), func(n scheduler.Node) bool { return present[n.Name] })...)
	return &joined, nil
}

func (l *live) join(nodes []*node) {
	for len(nodes) > 0 && l.err == nil {
		first, alike := nodes[0], 1
		if first.ID != "" {
			first.pinned = true // it is not ours to release
			l.byID[first.ID], nodes = first, nodes[1:]
			continue
		}
		for alike < len(nodes) && nodes[alike].Type == first.Type && nodes[alike].Total.Equal(first.Total) && maps.Equal(nodes[alike].Labels, first.Labels) {
			alike++
		}
		l.call("starting nodes", func(ctx context.Context) error {
			started, err := l.synthetic.Add(ctx, resources.NodeType{Name: first.Type, Resources: first.Total, Labels: first.Labels}, alike)
			for i := 0; i < len(started) && err == nil; i++ {
				nodes[i].ID = started[i].ID()
				l.own[nodes[i]], l.byID[nodes[i].ID] = started[i], nodes[i]
			}
			return err
		})
		nodes = nodes[alike:]
	}
}

func (l *live) drain(n *node) {
	l.call("draining "+n.Name, func(ctx context.Context) error {
		_, err := autoscalerpb.NewAutoscalerStateServiceClient(l.client.Conn()).DrainNode(ctx,
			&autoscalerpb.DrainNodeRequest{NodeId: []byte(n.ID), Reason: raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION})
		return err
	})
}

func (l *live) remove(n *node, orderly bool) {
	switch raylet := l.own[n]; {
	case !orderly:
		raylet.Kill()
	case !n.draining: // or else it leaves by itself
		l.call("stopping "+n.Name, raylet.Stop)
	}
	l.killed, l.lostNode = append(l.killed, n.ID), l.lostNode || !orderly
	for i := range l.items {
		if it := &l.items[i]; slices.Contains(it.nodes, n) {
			l.movedTo(it, nodeIDs(it.nodes)...)
		}
	}
}

// movedTo is [play.moved] for nodes' ids. What is on a dead node is nowhere.
func (l *live) movedTo(it *item, ids ...id.Node) {
	nodes := make([]*node, len(ids))
	for i, nodeID := range ids {
		if n := l.byID[nodeID]; n == nil && nodeID != "" {
			l.abort(fmt.Errorf("%s was placed on node %s, which joined during the run and is not the scenario's", it, id.Short(nodeID)))
		} else if n != nil && n.up() {
			nodes[i] = n
		}
	}
	l.moved(it, nodes)
}

// followLosses asks which deaths the daemon has noticed, and what it did about them.
func (l *live) followLosses() {
	if len(l.killed) > 0 {
		l.call("listing the nodes", func(ctx context.Context) error {
			nodes, err := l.client.Nodes(ctx)
			l.killed = slices.DeleteFunc(l.killed, func(killed id.Node) bool {
				return !slices.ContainsFunc(nodes, func(n *raypb.GcsNodeInfo) bool {
					return id.Node(n.NodeId) == killed && n.State == raypb.GcsNodeInfo_ALIVE
				})
			})
			return err
		})
	}
	for i := 0; i < len(l.items) && l.lostNode; i++ {
		if it := &l.items[i]; it.started != never && !it.over() {
			l.locate(it)
		}
	}
}

func (l *live) room(n *node) *resources.Pool {
	pool := resources.NewPool(n.Total)
	if raylet := l.own[n]; raylet != nil {
		pool.TakeUpTo(raylet.Inventory().View.Used)
	} else {
		pool.TakeUpTo(n.Total) // or the work that waits would be there
	}
	return pool
}
