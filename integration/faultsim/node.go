package faultsim

import (
	"slices"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/policy"
)

const (
	topology  = "availability-zone"
	zoneLabel = "ray.io/" + topology
)

// node is a raylet: its books, its workers and its stream of views.
type node struct {
	scheduler.Node
	world *world
	books *books.Books

	alive, registered, cutOff bool
	stockTasks                int

	workers map[id.Lease]*process
	callers map[id.Lease][]func(*grant) // that wait for a lease's fate

	viewed   uint64 // the books' changes, as of the last view
	viewDue  bool
	lastView time.Time // when it arrives; views keep their order
}

// grant is a raylet's answer to a lease. It has no worker if the lease was refused.
type grant struct {
	worker  id.Worker
	devices []resources.Share
}

func (w *world) addNode(total resources.Vector) {
	n := &node{world: w, alive: true, workers: map[id.Lease]*process{}, callers: map[id.Lease][]func(*grant){}}
	n.ID, n.Total = newID[id.Node](w, id.NodeSize), total
	n.Labels = policy.NodeLabels(n.ID, resources.Labels{zoneLabel: oneOf(w, "east", "west")})
	n.books = books.New(n.ID, n.Total, n.Labels)
	w.log("node joined", id.Short(n.ID), n.Total, n.Labels[zoneLabel])
	w.nodes = append(w.nodes, n)
	w.ask(func(l *leader) { l.addNode(n) }, func() {
		n.registered = true
		n.sendView()
	})
}

func (w *world) node(nodeID id.Node) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.ID == nodeID })]
}

// onRaylets delivers news to every live node.
func (w *world) onRaylets(hear func(*node)) {
	for _, n := range w.nodes {
		if n.alive {
			hear(n)
			n.settle()
		}
	}
}

// settle acts on all that the books have decided.
func (n *node) settle() {
	w := n.world
	for _, outcome := range n.books.Outcomes() {
		var answer grant
		switch {
		case outcome.Killed:
			n.bury(outcome.Lease)
		case outcome.Fate == books.Granted:
			n.workers[outcome.Lease] = w.newProcess(n)
			answer.devices = slices.DeleteFunc(n.books.Mapping(outcome.Lease), func(s resources.Share) bool { return s.Name != resources.GPU })
			fallthrough
		case outcome.Fate == books.Repeated:
			answer.worker = n.workers[outcome.Lease].Worker
		}
		for _, caller := range n.callers[outcome.Lease] {
			caller(&answer)
		}
		delete(n.callers, outcome.Lease)
	}
	if n.books.Changes() != n.viewed && !n.viewDue {
		n.viewDue = true
		w.after(w.upTo(100*time.Millisecond), n.sendView)
	}
}

func (n *node) sendView() {
	w, l := n.world, n.world.leader
	n.viewed, n.viewDue = n.books.Changes(), false
	if l == nil || !n.alive {
		return
	}
	delay := w.latency()
	if w.chance(w.weather.lateView) {
		w.see("late view", id.Short(n.ID))
		delay = w.upTo(2 * time.Second)
	}
	delay = max(delay, n.lastView.Sub(w.now))
	n.lastView = w.now.Add(delay)
	view := n.books.View()
	w.after(delay, func() { l.post(func() { l.core.ObserveNode(n.ID, view) }) })
}

func (n *node) request(lease books.Lease, answer func(*grant)) {
	if owner := n.world.users.byWorker[lease.Owner]; owner.buried && !lease.Detached {
		answer(&grant{})
		return
	}
	n.callers[lease.ID] = append(n.callers[lease.ID], answer)
	n.books.Request(lease)
}

// discard ends a granted lease and its worker.
func (n *node) discard(lease id.Lease) {
	if n.books.Return(lease) {
		n.bury(lease)
	}
}

func (n *node) bury(lease id.Lease) {
	if worker := n.workers[lease]; worker != nil {
		delete(n.workers, lease)
		n.world.reportDeath(worker)
	}
}

// serves reports whether a lease's worker is alive.
func (n *node) serves(lease *scheduler.Lease) bool {
	worker := n.workers[lease.ID]
	return worker != nil && worker.Worker == lease.Worker
}

func (n *node) info(state raypb.GcsNodeInfo_GcsNodeState) *raypb.GcsNodeInfo {
	return &raypb.GcsNodeInfo{
		NodeId: []byte(n.ID), ResourcesTotal: n.Total.Units(), Labels: n.Labels,
		State: state, EndTimeMs: uint64(n.world.now.UnixMilli()),
	}
}
