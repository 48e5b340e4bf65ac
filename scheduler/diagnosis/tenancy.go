package diagnosis

import (
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/policy"
)

// tenant is work that has room.
type tenant struct {
	*scheduler.Work
	since  time.Time
	stakes []stake
	// lasting is true of groups and actors, which need never end.
	lasting bool
}

// stake is a tenant's room on one node, or in one bundle.
type stake struct {
	*tenant
	node int // in the snapshot
	// bundle is the index of the bundle that the stake is in.
	bundle int
	grant  resources.Grant
	where  resources.Where
}

// tenancy is who has room where.
type tenancy struct {
	index  map[id.Node]int
	onNode [][]*stake
	inside map[id.Group][]*stake
	groups map[*scheduler.Work]*tenant
}

func (a *Analysis) survey() *tenancy {
	t := &tenancy{
		index: make(map[id.Node]int, len(a.Nodes)), onNode: make([][]*stake, len(a.Nodes)),
		inside: map[id.Group][]*stake{}, groups: map[*scheduler.Work]*tenant{},
	}
	for i, n := range a.Nodes {
		t.index[n.ID] = i
	}
	for _, g := range a.Groups {
		if len(g.Legs) > 0 && g.State != placementgroup.Removed {
			t.addGroup(g)
		}
	}
	for _, l := range a.Leases {
		lasting := l.Work.Kind == scheduler.ActorKind && l.Phase != scheduler.Releasing
		t.addOne(&tenant{Work: l.Work, since: l.Since, lasting: lasting}, l.Node, stake{bundle: l.Bundle, grant: l.Grant, where: l.Where})
	}
	for _, task := range a.Running {
		s := stake{bundle: task.Request.Bundle, grant: resources.Grant{Amounts: task.Request.Resources}}
		t.addOne(&tenant{Work: task.Work, since: task.Since}, task.Node, s)
	}
	return t
}

func (t *tenancy) addGroup(g *scheduler.Group) {
	holder := &tenant{Work: g.Work, since: g.Ready, lasting: true}
	if holder.since.IsZero() {
		holder.since = g.Arrived
	}
	topology := g.Asked.Topology()
	for _, leg := range g.Legs {
		node, known := t.index[leg.Node]
		if !known || leg.Phase == placementgroup.Cancelling {
			continue
		}
		for _, h := range leg.Holdings {
			where := policy.Tenancy(g.Asked.Bundles[h.Bundle], topology)
			holder.stakes = append(holder.stakes, stake{tenant: holder, node: node, grant: h.Grant, where: where})
		}
	}
	t.groups[g.Work] = holder
	t.file(holder)
}

func (t *tenancy) addOne(holder *tenant, node id.Node, s stake) {
	var known bool
	if s.node, known = t.index[node]; known {
		s.tenant = holder
		holder.stakes = []stake{s}
		t.file(holder)
	}
}

func (t *tenancy) file(holder *tenant) {
	for i := range holder.stakes {
		s := &holder.stakes[i]
		t.onNode[s.node] = append(t.onNode[s.node], s)
		if group := holder.Request.Group; group != "" {
			t.inside[group] = append(t.inside[group], s)
		}
	}
}

// taken returns what the stake takes of its node, which is nothing if it is part of
// a bundle.
func (s *stake) taken() resources.Grant {
	if s.Request.Group != "" {
		return resources.Grant{}
	}
	return s.grant
}
