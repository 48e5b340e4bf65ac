package diagnosis

import (
	"slices"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// Proposal is work that somebody thinks of submitting.
type Proposal struct {
	Name      string
	Kind      scheduler.Kind
	Namespace string
	Count     int
	Request   resources.Request      // of a task or an actor
	Group     resources.GroupRequest // of a group
}

// Size returns how many nodes the proposal could use.
func (p *Proposal) Size() int { return p.Count * max(len(p.Group.Bundles), 1) }

// Prospect is what would become of a proposal.
type Prospect struct {
	// Asks is the request in words.
	Asks string
	// Nodes has an entry for each copy that fits: the node of each of its bundles.
	Nodes [][]string
	// Launched are those of the nodes that would have to be started first.
	Launched []string
	// Rest, unless nil, is why the other copies would not run.
	Rest *Diagnosis
}

// AtStart returns the facts of a cluster that has just come up, with nothing on it.
func AtStart(cluster resources.Cluster, config policy.Config) Facts {
	snapshot := &scheduler.Snapshot{Policy: config}
	for _, t := range cluster.Types {
		for n := range t.Count {
			node := (&spare{NodeType: t}).node(n)
			snapshot.Nodes = append(snapshot.Nodes, &scheduler.NodeState{Node: node, Free: resources.NewPool(node.Total)})
		}
	}
	return Facts{Snapshot: snapshot, Settings: Settings{Cluster: cluster}}
}

// planner places proposals on a copy of a cluster.
type planner struct {
	Facts
	*board
	states map[*placer.Node]*scheduler.NodeState
	// unlaunched are the nodes that the types allow and no proposal has needed yet.
	unlaunched placer.NodeSet
	heads      placer.NodeSet
	// launchable is how many more workers the cluster's bound allows.
	launchable int
	seq        uint64
}

// Plan places proposals in turn, each beside those before it, and launches nodes
// as far as the node types allow. It changes nothing.
func Plan(facts Facts, proposals []Proposal) []Prospect {
	size := 0
	for i := range proposals {
		size += proposals[i].Size()
	}
	p := newPlanner(facts, size)
	prospects := make([]Prospect, len(proposals))
	for i := range proposals {
		prospects[i] = p.plan(&proposals[i])
	}
	return prospects
}

func newPlanner(facts Facts, size int) *planner {
	a, snapshot := New(facts), *facts.Snapshot
	snapshot.Nodes, snapshot.Groups, snapshot.Leases = nil, slices.Clip(snapshot.Groups), slices.Clip(snapshot.Leases)
	p := &planner{Facts: facts, board: a.liveBoard(), states: map[*placer.Node]*scheduler.NodeState{}, launchable: size}
	p.Snapshot = &snapshot
	if len(p.Groups) > 0 {
		p.seq = p.Groups[len(p.Groups)-1].Seq
	}
	for i, n := range facts.Nodes {
		state := *n
		state.Free = p.nodes[i].Free
		p.states[p.nodes[i]], p.Nodes = &state, append(p.Nodes, &state)
	}
	workers := 0
	for _, t := range a.spareNodes() {
		if !t.Head {
			workers += t.up
		}
		for i := range min(t.room, size) {
			node := t.node(t.up + i)
			n := p.add(node.ID, node.Total, node.Labels, resources.NewPool(node.Total))
			p.states[n] = &scheduler.NodeState{Node: node, Free: n.Free}
			if p.unlaunched.Add(n); t.Head {
				p.heads.Add(n)
			}
		}
	}
	if limit := facts.Cluster.MaxWorkers; limit > 0 {
		p.launchable = limit - workers
	}
	return p
}

func (p *planner) plan(proposal *Proposal) Prospect {
	q := query{namespace: proposal.Namespace, one: proposal.Request, group: proposal.Group}
	prospect := Prospect{Asks: q.String()}
	for n := range proposal.Count {
		p.seq++
		w := &scheduler.Work{Kind: proposal.Kind, Function: proposal.Name, Namespace: q.namespace, Request: q.one, Seq: p.seq, Arrived: p.Now}
		if q.isGroup() && proposal.Count > 1 && proposal.Name != "" {
			w.Name = resources.Numbered(proposal.Name, n)
		}
		assignments := p.choose(w, &q)
		if assignments == nil {
			prospect.Rest = p.diagnose(w, &q, proposal.Count-n)
			break
		}
		nodes := make([]string, len(assignments))
		for _, assigned := range assignments {
			nodes[assigned.Bundle] = p.states[assigned.Node].Title()
			if p.launch(assigned.Node) {
				prospect.Launched = append(prospect.Launched, nodes[assigned.Bundle])
			}
		}
		p.take(w, &q, assignments)
		prospect.Nodes = append(prospect.Nodes, nodes)
	}
	return prospect
}

// choose places work as the scheduler would: on the nodes that are up if it can.
func (p *planner) choose(w *scheduler.Work, q *query) []placer.Assignment {
	for _, avoid := range []*placer.NodeSet{&p.unlaunched, nil} {
		var assignments []placer.Assignment
		if q.isGroup() {
			assignments, _, _ = p.place(q, avoid)
		} else {
			work := w.ForPolicy()
			work.Avoid = avoid
			if choice, _ := p.Pick(work); choice.Node != nil {
				assignments = []placer.Assignment{{Node: choice.Node}}
			}
		}
		workers := map[*placer.Node]bool{}
		for _, assigned := range assignments {
			if p.unlaunched.Has(assigned.Node) && !p.heads.Has(assigned.Node) {
				workers[assigned.Node] = true
			}
		}
		if len(assignments) > 0 && len(workers) <= max(p.launchable, 0) {
			return assignments
		}
	}
	return nil
}

// launch brings a node up, and reports false if it is up already.
func (p *planner) launch(n *placer.Node) bool {
	if !p.unlaunched.Has(n) {
		return false
	}
	if p.unlaunched.Remove(n); !p.heads.Has(n) {
		p.launchable--
	}
	p.Nodes = append(p.Nodes, p.states[n])
	return true
}

// take gives work its room, and records it as a holder for later diagnoses.
func (p *planner) take(w *scheduler.Work, q *query, assignments []placer.Assignment) {
	g := &scheduler.Group{Work: w, Asked: q.group, Ready: p.Now, Record: placementgroup.Record{State: placementgroup.Created}}
	topology := q.group.Topology()
	for _, assigned := range assignments {
		n, need, where := assigned.Node, q.one.Resources, q.one.Where
		if q.isGroup() {
			bundle := q.group.Bundles[assigned.Bundle]
			need, where = bundle.Resources, policy.Tenancy(bundle, topology)
		}
		grant, _ := n.Free.Take(need)
		p.Changed(n)
		p.Enter(n, q.namespace, where)
		p.Observe(need, where)
		if !q.isGroup() {
			p.Leases = append(p.Leases, &scheduler.Lease{Work: w, Node: n.ID, Grant: grant, Where: where, Since: p.Now, Phase: scheduler.Granted})
			return
		}
		holdings := []placementgroup.Holding{{Bundle: assigned.Bundle, Grant: grant}}
		g.Legs = append(g.Legs, placementgroup.LegRecord{Node: n.ID, Holdings: holdings, Phase: placementgroup.Committed})
	}
	p.Groups = append(p.Groups, g)
}

// diagnose explains work as if count copies of it were waiting.
func (p *planner) diagnose(w *scheduler.Work, q *query, count int) *Diagnosis {
	a := New(p.Facts)
	c := &class{Work: w, since: p.Now, count: count}
	if q.isGroup() {
		c.group = &scheduler.Group{Work: w, Asked: q.group}
	}
	r := a.judge(c)
	d := a.explain(c, r)
	d.Fate, d.FailsAt = "", time.Time{}
	if r.verdict == Infeasible && len(p.Cluster.Types) > 0 && !r.beyondTypes && r.incurable == nil {
		d.Fate = "The cluster file does not declare all that its nodes have, so a real node may yet hold it."
	}
	return &d
}
