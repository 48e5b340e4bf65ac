package api

import (
	"cmp"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Describe returns what facts say of the cluster, with at most limit entries
// in each list; zero is no limit.
func Describe(facts diagnosis.Facts, limit int) *apipb.StatusReply {
	d := newDescription(facts.Snapshot, limit)
	d.describeGroups()
	d.describeLeases()
	d.describeNodes()
	d.describeQueue(facts)
	return d.reply
}

// DescribeNodes is the part of [Describe] that is about nodes, which it lists in the
// snapshot's order, and the sum of their resources.
func DescribeNodes(snapshot *scheduler.Snapshot, limit int) ([]*apipb.NodeStatus, []*apipb.Usage) {
	d := newDescription(snapshot, limit)
	d.describeNodes()
	return d.reply.Nodes, d.reply.Resources
}

func newDescription(snapshot *scheduler.Snapshot, limit int) *description {
	d := &description{
		Snapshot: snapshot, limit: cmp.Or(limit, math.MaxInt), reply: &apipb.StatusReply{Counts: &apipb.Counts{}},
		nodeNames: map[id.Node]string{}, groups: map[id.Group]*scheduler.Group{}, idle: map[id.Node]map[string]resources.Quantity{},
	}
	for _, n := range snapshot.Nodes {
		d.nodeNames[n.ID] = n.Title()
	}
	for _, job := range snapshot.Jobs {
		if !job.Finished {
			d.reply.Counts.Jobs++
		}
	}
	return d
}

type description struct {
	*scheduler.Snapshot
	limit     int
	reply     *apipb.StatusReply
	nodeNames map[id.Node]string
	groups    map[id.Group]*scheduler.Group
	// idle is what is in each node's bundles, until their use is taken off.
	idle map[id.Node]map[string]resources.Quantity
}

func (d *description) ref(w *scheduler.Work) *apipb.WorkRef { return workRef(w, d.Now.Sub(w.Arrived)) }

func workRef(w *scheduler.Work, age time.Duration) *apipb.WorkRef {
	return &apipb.WorkRef{
		Kind: w.Kind.String(), Id: hex.EncodeToString([]byte(w.ID)), Name: w.Title(), Job: w.Job.String(),
		AgeSeconds: math.Round(age.Seconds()*1000) / 1000,
	}
}

func (d *description) addIdle(node id.Node, amounts resources.Vector, sign resources.Quantity) {
	if d.idle[node] == nil {
		d.idle[node] = map[string]resources.Quantity{}
	}
	for _, a := range amounts {
		d.idle[node][a.Name] += sign * a.Quantity
	}
}

func (d *description) describeGroups() {
	for _, g := range d.Groups {
		if g.State == placementgroup.Removed || len(g.Legs) == 0 {
			continue
		}
		d.groups[id.Group(g.ID)] = g
		if d.reply.Counts.Groups++; len(d.reply.Groups) >= d.limit {
			continue
		}
		group := &apipb.GroupStatus{Work: d.ref(g.Work), State: g.State.String(), Strategy: g.Asked.Strategy.String()}
		for i, node := range g.BundleNodes() {
			group.Bundles = append(group.Bundles, &apipb.BundleStatus{Resources: units(g.Asked.Bundles[i].Resources), Node: d.nodeNames[node]})
		}
		d.reply.Groups = append(d.reply.Groups, group)
	}
}

func (d *description) describeLeases() {
	for _, l := range d.Leases {
		if l.Phase == scheduler.Releasing {
			continue
		}
		if l.Work.Kind == scheduler.ActorKind {
			d.reply.Counts.Actors++
		} else {
			d.reply.Counts.Tasks++
		}
		if len(d.reply.Running) >= d.limit {
			continue
		}
		placement := &apipb.Placement{Work: d.ref(l.Work), Node: d.nodeNames[l.Node], Resources: units(l.Grant.Amounts), Bundle: int32(l.Bundle)}
		if g := d.groups[l.Work.Request.Group]; g != nil {
			placement.Group = d.ref(g.Work)
		}
		d.reply.Running = append(d.reply.Running, placement)
	}
}

func (d *description) describeNodes() {
	for _, g := range d.Groups {
		for _, leg := range g.Legs {
			for _, h := range leg.Holdings {
				d.addIdle(leg.Node, h.Grant.Amounts, +1)
			}
		}
	}
	sums := map[string]*apipb.Usage{}
	for _, n := range d.Nodes {
		for _, bundle := range n.Bundles {
			d.addIdle(n.ID, bundle.Used, -1)
		}
		for _, held := range n.Held {
			d.addIdle(n.ID, held.Grant.Amounts, +1)
		}
		node := &apipb.NodeStatus{Id: n.ID.String(), Name: d.nodeNames[n.ID], Type: n.Type, State: stateOf(n), Labels: n.Labels}
		for _, a := range n.Total {
			if strings.HasPrefix(a.Name, "node:") { // one for each node, and of no interest
				continue
			}
			usage := usageOf(n, a, d.idle[n.ID][a.Name])
			node.Resources = append(node.Resources, usage)
			sum := cmp.Or(sums[a.Name], &apipb.Usage{Resource: a.Name})
			sum.Total, sum.Used, sum.ReservedIdle, sum.Free = sum.Total+usage.Total, sum.Used+usage.Used, sum.ReservedIdle+usage.ReservedIdle, sum.Free+usage.Free
			sums[a.Name] = sum
		}
		if d.reply.Counts.Nodes++; len(d.reply.Nodes) < d.limit {
			d.reply.Nodes = append(d.reply.Nodes, node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		d.reply.Resources = append(d.reply.Resources, sums[name])
	}
}

func usageOf(n *scheduler.NodeState, total resources.Amount, idle resources.Quantity) *apipb.Usage {
	free := min(max(n.Free.Free(total.Name), 0), total.Quantity)
	idle = min(max(idle, 0), total.Quantity-free)
	usage := &apipb.Usage{
		Resource: total.Name, Total: total.Quantity.Float(),
		Used: (total.Quantity - free - idle).Float(), ReservedIdle: idle.Float(), Free: free.Float(),
	}
	for _, device := range n.Free.Devices(total.Name) {
		usage.FreeByDevice = append(usage.FreeByDevice, max(device, 0).Float())
	}
	return usage
}

func stateOf(n *scheduler.NodeState) string {
	switch {
	case n.Draining:
		return "draining"
	case n.Closed:
		return "paused"
	}
	return "ready"
}

func (d *description) describeQueue(facts diagnosis.Facts) {
	analysis := diagnosis.New(facts)
	d.reply.Counts.Queued = uint32(analysis.QueueLength())
	d.reply.NodesNeeded = nodesNeeded(analysis)
	for s := range analysis.Queue() {
		if len(d.reply.Queue) == d.limit {
			return
		}
		d.reply.Queue = append(d.reply.Queue, &apipb.Queued{Work: d.ref(s.Work), Count: uint32(s.Count), Asks: s.Asks, Verdict: string(s.Verdict)})
	}
}

func units(amounts resources.Vector) map[string]float64 {
	plain := make(map[string]float64, len(amounts))
	for _, a := range amounts {
		plain[a.Name] = a.Quantity.Float()
	}
	return plain
}
