package sim

import (
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
	"github.com/raysched/raysched/scheduler/scaling"
)

// quiet is longer than any pause after which the scheduler acts by itself.
const quiet = 20 * time.Minute

// scaler is the state of the autoscaler.
type scaler struct {
	on       bool
	pacer    pacer
	due      time.Duration // of its event; never if it has none
	launches []launch
}

// launch is nodes that boot together.
type launch struct {
	nodeType *nodeType
	count    int
	at       time.Duration
}

func (p *play) policy() policy.Config {
	config := policy.DefaultConfig()
	config.ReserveGPUNodes, config.Placer.Seed = p.ReserveGPUNodes, p.Seed
	return config
}

// wakeScaler makes sure of a round at a time, or as soon after as it may have one.
func (p *play) wakeScaler(at time.Duration) {
	s := &p.scaler
	if at = max(at, s.pacer.next()); s.on && at < s.due {
		p.agenda.remove(event{at: s.due, kind: scaleEvent})
		s.due = at
		p.agenda.add(event{at: at, kind: scaleEvent})
	}
}

// scale is one round of the autoscaler.
func (p *play) scale() {
	cluster := p.supply()
	board, demands, idle := policy.NewBoard(p.policy()), p.demands(), p.idleNodes()
	visits := len(p.entries) + len(p.nodes)/16
	if len(demands) > 0 && (len(idle) > 0 || mayGrow(cluster)) {
		p.fillBoard(board)
		visits += len(p.nodes)
	} else {
		demands = nil
	}
	plan := cluster.Plan(board, demands)
	p.scaler.due = never
	p.scaler.pacer.charge(p, visits)
	for i, count := range plan.Launch {
		// Launches that have long been of no use would only go round in circles.
		if t := p.types[i]; count > 0 && p.now-p.progressAt <= quiet+2*t.Boot {
			p.launch(t, count)
		}
	}
	released := map[id.Node]bool{}
	for _, n := range cluster.Release(plan, idle) {
		released[n] = true
	}
	for _, n := range p.nodes {
		if expires := n.idleSince + n.nodeType.IdleTimeout; released[n.ID] {
			p.removeNode(n, true)
		} else if n.idle() && expires > p.now {
			p.wakeScaler(expires)
		}
	}
}

func (n *node) idle() bool {
	return n.up() && n.tenants == 0 && n.nodeType.Scales() && !n.draining && !n.pinned
}

func (p *play) launch(t *nodeType, count int) {
	s := &p.scaler
	t.coming += count
	p.agenda.add(event{at: p.now + t.Boot, kind: bootEvent, subject: int32(len(s.launches))})
	s.launches = append(s.launches, launch{t, count, p.now})
}

func (p *play) booted(index int32) {
	l := p.scaler.launches[index]
	l.nodeType.coming -= l.count
	p.addNodes(l.nodeType, l.count, l.at)
}

func (p *play) coming() (nodes int) {
	for _, t := range p.types {
		nodes += t.coming
	}
	return nodes
}

// supply returns the types as the planner takes them. Those that do not scale have
// the nodes that they have.
func (p *play) supply() scaling.Cluster {
	cluster := scaling.Cluster{MaxWorkers: p.MaxWorkers}
	for _, t := range p.types {
		supply := scaling.Supply{NodeType: t.NodeType, Up: t.up - t.draining, Coming: t.coming}
		if !t.Scales() {
			supply.Min, supply.Max = supply.Up, supply.Up
		}
		cluster.Types = append(cluster.Types, supply)
	}
	return cluster
}

func mayGrow(cluster scaling.Cluster) bool {
	for _, t := range cluster.Types {
		if t.Up+t.Coming < t.Max {
			return true
		}
	}
	return false
}

func (p *play) idleNodes() (idle []scaling.Idle) {
	index := make(map[*nodeType]int, len(p.types))
	for i, t := range p.types {
		index[t] = i
	}
	for _, n := range p.nodes {
		if n.idle() && p.now-n.idleSince >= n.nodeType.IdleTimeout {
			idle = append(idle, scaling.Idle{Node: n.ID, Type: index[n.nodeType], For: p.now - n.idleSince})
		}
	}
	return idle
}

// namespace scopes a job's raysched/apart and raysched/together names.
func namespace(job string) string { return "job " + job }

// demands returns the work that waits for a node.
func (p *play) demands() (demands []scaling.Demand) {
	for _, e := range p.entries {
		if e.queued == 0 || e.items[0].group != nil {
			continue
		}
		d := scaling.Demand{
			Count: e.queued,
			Work:  policy.Work{Request: e.Request, Namespace: namespace(e.Job)},
			Group: policy.Group{GroupRequest: e.Group, Namespace: namespace(e.Job)},
		}
		for i := 0; i < len(e.items) && e.items[i].isGroup(); i++ {
			if it := &e.items[i]; it.phase == queued && it.nodes != nil {
				repair := scaling.Demand{Count: 1, Group: d.Group}
				repair.Group.Placed = nodeIDs(it.nodes)
				demands, d.Count = append(demands, repair), d.Count-1
			}
		}
		demands = append(demands, d)
	}
	return demands
}

func nodeIDs(nodes []*node) []id.Node {
	ids := make([]id.Node, len(nodes))
	for i, n := range nodes {
		if n != nil {
			ids[i] = n.ID
		}
	}
	return ids
}

// fillBoard puts the cluster on a board, with the work that others keep near or away.
func (p *play) fillBoard(board *policy.Board) {
	for _, n := range p.nodes {
		if !n.up() {
			continue
		}
		board.Add(&placer.Node{ID: n.ID, Total: n.Total, Labels: policy.NodeLabels(n.ID, n.Labels), Free: p.stage.room(n)})
		if n.draining {
			board.Drain(board.Node(n.ID))
		}
	}
	for _, e := range p.entries {
		for bundle, where := range e.tenancies() {
			for i := 0; i < len(e.items) && where.Apart+where.Together != ""; i++ {
				if it := &e.items[i]; !it.over() && it.nodes != nil && it.nodes[bundle] != nil {
					board.Enter(board.Node(it.nodes[bundle].ID), namespace(e.Job), where)
				}
			}
		}
	}
}

func (e *entry) tenancies() []resources.Where {
	if len(e.Group.Bundles) == 0 {
		return []resources.Where{e.Request.Where}
	}
	wheres, topology := make([]resources.Where, len(e.Group.Bundles)), e.Group.Topology()
	for i, b := range e.Group.Bundles {
		wheres[i] = policy.Tenancy(b, topology)
	}
	return wheres
}
