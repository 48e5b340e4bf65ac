package page

import (
	"cmp"
	"slices"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// survey is one snapshot, arranged by what is where.
type survey struct {
	*diagnosis.Analysis
	history []leader.Happening
	usage   []*apipb.Usage
	nodes   []*node  // by type and name
	groups  []*group // those that hold room, oldest first
	actors  int
}

type node struct {
	*apipb.NodeStatus
	state   *scheduler.NodeState
	bundles []*bundle
	outside []tenant // in no bundle
}

type group struct {
	*scheduler.Group
	bundles []bundle
}

type bundle struct {
	group   *group
	index   int
	node    *node // nil if it has none
	grant   resources.Grant
	tenants []tenant
}

// tenant is a task or an actor that has room.
type tenant struct {
	*scheduler.Work
	holds resources.Vector
}

func newSurvey(facts diagnosis.Facts, history []leader.Happening) *survey {
	statuses, usage := api.DescribeNodes(facts.Snapshot, 0)
	s := &survey{Analysis: diagnosis.New(facts), history: history, usage: usage}
	nodes := make(map[id.Node]*node, len(statuses))
	for i, status := range statuses {
		n := &node{NodeStatus: status, state: facts.Nodes[i]}
		s.nodes, nodes[n.state.ID] = append(s.nodes, n), n
	}
	slices.SortStableFunc(s.nodes, func(a, b *node) int {
		// Shorter names come first so that gpu-9 is before gpu-10.
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	groups := map[id.Group]*group{}
	for _, g := range facts.Groups {
		if g.State != placementgroup.Removed && len(g.Legs) > 0 {
			groups[id.Group(g.ID)] = s.addGroup(g, nodes)
		}
	}
	for _, l := range facts.Leases {
		if n := nodes[l.Node]; n != nil && l.Phase != scheduler.Releasing {
			n.house(tenant{l.Work, l.Grant.Amounts}, groups[l.Work.Request.Group], l.Bundle)
			if l.Work.Kind == scheduler.ActorKind {
				s.actors++
			}
		}
	}
	for _, task := range facts.Running {
		if n := nodes[task.Node]; n != nil {
			n.house(tenant{task.Work, task.Request.Resources}, groups[task.Request.Group], task.Request.Bundle)
		}
	}
	return s
}

func (s *survey) addGroup(record *scheduler.Group, nodes map[id.Node]*node) *group {
	g := &group{Group: record, bundles: make([]bundle, len(record.Asked.Bundles))}
	for i := range g.bundles {
		g.bundles[i] = bundle{group: g, index: i}
	}
	for _, leg := range record.Legs {
		if n := nodes[leg.Node]; n != nil && leg.Phase != placementgroup.Cancelling {
			for _, h := range leg.Holdings {
				b := &g.bundles[h.Bundle]
				b.node, b.grant, n.bundles = n, h.Grant, append(n.bundles, b)
			}
		}
	}
	s.groups = append(s.groups, g)
	return g
}

// house files a tenant under its bundle. Of a task that a raylet put in any bundle
// of a group, only the node is known, so it goes under the group's first there.
func (n *node) house(t tenant, g *group, index int) {
	if g != nil && index >= 0 && index < len(g.bundles) {
		g.bundles[index].tenants = append(g.bundles[index].tenants, t)
	} else if at := slices.IndexFunc(n.bundles, func(b *bundle) bool { return b.group == g }); at >= 0 {
		n.bundles[at].tenants = append(n.bundles[at].tenants, t)
	} else {
		n.outside = append(n.outside, t)
	}
}

// devices divides each of a node's accelerators into used, reserved but idle, and
// free. A raylet reports a bundle's use as a sum, which is laid on its first devices.
func (n *node) devices(usage *apipb.Usage) [][3]float64 {
	idle := make([]resources.Quantity, len(usage.FreeByDevice))
	reserve := func(grant resources.Grant, used resources.Quantity) {
		for _, share := range grant.Devices {
			if share.Name == usage.Resource && share.Device < len(idle) {
				taken := min(used, share.Quantity)
				idle[share.Device], used = idle[share.Device]+share.Quantity-taken, used-taken
			}
		}
	}
	for _, b := range n.bundles {
		reserve(b.grant, n.state.Bundles[resources.BundleID{Group: id.Group(b.group.ID), Index: b.index}].Used.Get(usage.Resource))
	}
	for _, held := range n.state.Held {
		reserve(held.Grant, 0)
	}
	var devices [][3]float64
	for i, free := range usage.FreeByDevice {
		devices = append(devices, [3]float64{max(1-free-idle[i].Float(), 0), idle[i].Float(), free})
	}
	return devices
}

func housesAny(tenants []tenant, wanted search) bool {
	return slices.ContainsFunc(tenants, func(t tenant) bool { return wanted.work(t.Work) })
}

func (b *bundle) hosts(wanted search) bool {
	return wanted.work(b.group.Work) || housesAny(b.tenants, wanted)
}

func (b *bundle) matches(wanted search) bool {
	return b.hosts(wanted) || b.node != nil && wanted.node(b.node)
}

func (n *node) matches(wanted search) bool {
	return wanted.node(n) || housesAny(n.outside, wanted) || slices.ContainsFunc(n.bundles, func(b *bundle) bool { return b.hosts(wanted) })
}
