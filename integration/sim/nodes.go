package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// fleet is every node that a run has had, and the drivers on them.
type fleet struct {
	nodes []*node
	named map[string]*node
	types []*nodeType
	jobs  []scenario.Job
}

// nodeType is a type, and the tally of its nodes.
type nodeType struct {
	resources.NodeType
	// up nodes have joined and not left; of those, some are draining. coming are
	// booting, and promised are those that faults have yet to add.
	up, draining, coming, promised int
	numbered, peak                 int
}

type node struct {
	scheduler.Node
	nodeType *nodeType
	index    int32
	// alone and names are the lists of all that is on just this node.
	alone []*node
	names []string

	// launched is when it began to cost; left is never while it is up.
	launched, joined, left time.Duration
	draining               bool
	// pinned nodes, such as a driver's, are never released.
	pinned     bool
	tenants    int
	idleSince  time.Duration
	size, used load
}

func (n *node) up() bool { return n.left == never }

// startNodes brings up the cluster that the scenario begins with.
func (p *play) startNodes() {
	types := map[string]*nodeType{}
	for _, t := range p.Types {
		t.Complete = true // its nodes have only what it declares
		types[t.Name] = &nodeType{NodeType: t}
		p.types = append(p.types, types[t.Name])
		p.scaler.on = p.scaler.on || t.Scales()
	}
	for _, fault := range p.Faults {
		if fault.Action == scenario.AddNodes {
			types[fault.Name].promised += fault.Count
		}
	}
	p.named = map[string]*node{}
	for _, info := range p.FirstNodes() {
		if types[info.Type] == nil {
			types[info.Type] = &nodeType{NodeType: resources.NodeType{Name: info.Type}}
			p.types = append(p.types, types[info.Type])
		}
		p.newNode(info, types[info.Type], 0)
	}
	head := p.head()
	for i := range p.jobs {
		job := &p.jobs[i]
		if job.Node = cmp.Or(job.Node, head); job.Node != "" {
			p.named[job.Node].pinned = true
		}
	}
	p.stage.join(p.nodes)
}

// head returns the name of the head node, if there is one that no fault strikes.
func (p *play) head() string {
	for _, n := range p.nodes {
		if n.nodeType.Head && !slices.ContainsFunc(p.Faults, func(f scenario.Fault) bool { return f.Name == n.Name }) {
			return n.Name
		}
	}
	return ""
}

func (p *play) newNode(info scheduler.Node, t *nodeType, launched time.Duration) {
	n := &node{
		Node: info, nodeType: t, index: int32(len(p.nodes)), names: []string{info.Name},
		launched: launched, joined: p.now, left: never, idleSince: p.now, size: loadOf(info.Total),
	}
	n.alone = []*node{n}
	p.nodes, p.named[n.Name] = append(p.nodes, n), n
	t.up++
	t.peak = max(t.peak, t.up)
	p.meter.count(p.now, n, +1)
	p.nodesChanged()
}

func (p *play) nodesChanged() {
	p.changedAt = p.now
	p.wakeScaler(p.now)
}

// addNodes joins nodes of a type, under the next names that are free.
func (p *play) addNodes(t *nodeType, count int, launched time.Duration) {
	first, labels := len(p.nodes), t.NodeLabels()
	for range count {
		for p.named[t.NodeName(t.numbered)] != nil {
			t.numbered++
		}
		p.newNode(scheduler.Node{Name: t.NodeName(t.numbered), Type: t.Name, Total: t.Resources, Labels: labels}, t, launched)
	}
	p.stage.join(p.nodes[first:])
}

func (p *play) removeNode(n *node, orderly bool) {
	if !n.up() {
		return
	}
	p.meter.count(p.now, n, -1)
	n.left = p.now
	if n.nodeType.up--; n.draining {
		n.nodeType.draining--
	}
	p.nodesChanged()
	p.stage.remove(n, orderly)
}

func (p *play) strike(fault scenario.Fault) {
	p.changed()
	switch n := p.named[fault.Name]; {
	case fault.Action == scenario.AddNodes:
		for _, t := range p.types {
			if t.Name == fault.Name {
				t.promised -= fault.Count
				p.addNodes(t, fault.Count, p.now)
			}
		}
	case n == nil || !n.up():
		p.notice(fmt.Sprintf("The fault on node %s did nothing, as that node was not up.", resources.Printable(fault.Name)))
	case fault.Action == scenario.KillNode:
		p.removeNode(n, false)
	case !n.draining:
		n.draining = true
		n.nodeType.draining++
		p.stage.drain(n)
		p.leaveIfDrained(n)
	}
}

func (p *play) leaveIfDrained(n *node) {
	leave := event{at: p.now, kind: leaveEvent, subject: n.index}
	if n.draining && n.tenants == 0 {
		p.agenda.add(leave)
	} else if n.draining {
		p.agenda.remove(leave)
	}
}

// occupy books an item on its nodes, and vacate undoes that.
func (p *play) occupy(it *item) {
	it.since = p.now
	p.book(it, +1)
}

func (p *play) vacate(it *item) {
	p.book(it, -1)
	if p.Timeline {
		p.recordSpans(it)
	}
}

func (p *play) book(it *item, sign int) {
	for i, n := range it.nodes {
		if n == nil {
			continue
		}
		if n.tenants += sign; n.tenants == 0 {
			n.idleSince = p.now
		}
		p.leaveIfDrained(n)
		if it.group == nil { // or else its bundle is counted
			p.meter.use(p.now, n, it.holds(i), float64(sign))
		}
	}
}

// holds returns what an item, or one of its bundles, keeps from other work.
func (it *item) holds(bundle int) load {
	if it.isGroup() {
		return loadOf(it.Group.Bundles[bundle].Resources)
	}
	held := loadOf(it.Request.Resources)
	if it.lends() {
		held[cpus] = 0
	}
	return held
}
