package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// LostNodeMemory is how long a lost node is expected to be replaced.
const LostNodeMemory = 15 * time.Minute

type node struct {
	Node
	ledger
	seq   uint64
	entry placer.Node

	legs   map[*placementgroup.Leg]*stay
	leases set[*lease]
	owners set[id.Worker]
	jobs   set[*job] // whose drivers are here
	claims []*claim  // of holds, in their order

	bundles map[resources.BundleID]resources.BundleUsage // by the last view
	audit   audit

	// Each of these stops the node from taking work for a while.
	unreachable, sweeping, shunned bool
	refusals                       int // in a row
	lost                           bool
}

// stay is a group's leg on a node.
type stay struct {
	group     *group
	firm      bool
	committed time.Time
}

func (n *node) order() uint64 { return n.seq }

// membership is how the set of nodes has changed.
type membership struct {
	changed time.Time
	version uint64
	lost    []LostNode
	coming  bool
}

func (s *Scheduler) membershipChanged() {
	s.membership.changed = s.now
	s.membership.version++
	expired := func(lost LostNode) bool { return s.now.Sub(lost.At) > LostNodeMemory }
	for len(s.membership.lost) > 0 && expired(s.membership.lost[0]) {
		s.membership.lost = s.membership.lost[1:]
	}
}

// ExpectNodes says whether an autoscaler has nodes on their way.
func (s *Scheduler) ExpectNodes(coming bool) { s.membership.coming = coming }

// AddNode admits a node. One that is known already is left as it is.
func (s *Scheduler) AddNode(info Node) {
	if s.nodes[info.ID] != nil {
		return
	}
	info.Labels = policy.NodeLabels(info.ID, info.Labels)
	n := &node{
		Node: info, ledger: newLedger(info.Total), seq: s.nextSeq(),
		legs: map[*placementgroup.Leg]*stay{}, leases: set[*lease]{}, owners: set[id.Worker]{}, jobs: set[*job]{},
	}
	n.entry = placer.Node{ID: n.ID, Total: n.Total, Labels: n.Labels, Free: n.pool}
	s.nodes[n.ID] = n
	s.board.Add(&n.entry)
	s.membershipChanged()
	s.gained(n)
}

// RemoveNode deals with a node's death. cause says how it came about, for the
// actors that die of it.
func (s *Scheduler) RemoveNode(nodeID id.Node, cause string, detail any) {
	n := s.nodes[nodeID]
	if n == nil {
		return
	}
	n.lost = true
	s.dropHoldsOn(n)
	for _, owner := range slices.Sorted(maps.Keys(n.owners)) {
		s.ownerDied(owner, "its node died")
	}
	for _, j := range inOrder(n.jobs) {
		s.finishJob(j)
	}
	death := Death{NodeDied, fmt.Sprintf("The worker is gone because its node has died: %s (node %s).", cause, n.ID), detail}
	for _, l := range inOrder(n.leases) {
		s.workerLost(l, death, true)
	}
	for _, g := range n.groups() {
		s.groupLostNode(g, n)
	}
	delete(s.nodes, n.ID)
	s.board.Remove(&n.entry)
	s.published.staleNodes.add(n)
	s.membership.lost = append(s.membership.lost, LostNode{n.Node, s.now})
	s.membershipChanged()
	s.queue.signal(n.ID)
}

func (n *node) groups() []*group {
	groups := set[*group]{}
	for _, stay := range n.legs {
		groups.add(stay.group)
	}
	return inOrder(groups)
}

// DrainNode stops a node from taking new work. If it is being preempted, the
// restarts that its death causes do not count against its actors' limits.
func (s *Scheduler) DrainNode(nodeID id.Node, preempted bool) {
	n := s.nodes[nodeID]
	if n == nil {
		return
	}
	if !s.board.Draining(&n.entry) {
		s.board.Drain(&n.entry)
		s.dropHoldsOn(n)
		// A draining raylet refuses a request for itself, but queues one for a bundle.
		s.withdrawRequests(n, func(l *lease) bool { return l.books != &n.ledger })
		s.published.staleNodes.add(n)
		s.membershipChanged()
		s.queue.signal(n.ID)
	}
	for l := range n.leases {
		if a := l.tenant.actor; preempted && a != nil && a.State == ActorAlive {
			a.Preempted = true
			s.changed(a)
		}
	}
}

// SetReachable says whether a node answers. One that does not takes no new work,
// and keeps what it has until it is removed.
func (s *Scheduler) SetReachable(nodeID id.Node, reachable bool) {
	if n := s.nodes[nodeID]; n != nil && n.unreachable == reachable {
		n.unreachable = !reachable
		s.reopen(n)
	}
}

// reopen applies a change in the reasons for which a node is closed.
func (s *Scheduler) reopen(n *node) {
	if n.lost {
		return
	}
	closed := n.unreachable || n.sweeping || n.shunned
	s.board.SetClosed(&n.entry, closed)
	s.published.staleNodes.add(n)
	if !closed {
		s.gained(n)
		for _, g := range n.groups() {
			s.queue.signal(id.Group(g.ID))
		}
	}
}

// ObserveNode takes in a raylet's view of itself.
func (s *Scheduler) ObserveNode(nodeID id.Node, view resources.View) {
	if n := s.nodes[nodeID]; n != nil {
		n.audit.views, n.audit.unsure = n.audit.views+1, false
		s.takeView(n, view)
	}
}

func (s *Scheduler) takeView(n *node, view resources.View) {
	if len(view.Total) > 0 && !view.Total.Equal(n.Total) {
		s.resize(n, view.Total)
	}
	if view.Draining {
		s.DrainNode(n.ID, false)
	}
	if n.observe(s.now, view.Used) {
		s.gained(n)
	}
	n.bundles = view.Bundles
	s.observeBundles(n)
	s.published.staleNodes.add(n)
	s.scheduleAudit(n)
}

func (s *Scheduler) resize(n *node, total resources.Vector) {
	s.dropHoldsOn(n)
	n.Total, n.total, n.overlaid, n.lending = total, total, resources.Grant{}, resources.Grant{}
	*n.pool = *resources.NewPool(total)
	for leg := range n.legs {
		for _, h := range leg.Holdings {
			n.pool.Claim(h.Grant)
		}
	}
	for l := range n.leases {
		if l.books == &n.ledger {
			n.pool.Claim(l.Grant)
		}
	}
	s.board.Resize(&n.entry, total)
	s.membershipChanged()
	s.queue.signal(n.ID)
	s.gained(n)
}

// enter puts work on the board, which may give its friends more nodes to go to.
func (s *Scheduler) enter(n *node, namespace string, where resources.Where) {
	s.board.Enter(&n.entry, namespace, where)
	if where.Together != "" && where.Topology != "" {
		s.queue.signal(policy.Circle{Namespace: namespace, Name: where.Together})
	}
}

// leave takes work off the board, and wakes whatever it stood in the way of.
func (s *Scheduler) leave(n *node, namespace string, where resources.Where) {
	s.board.Leave(&n.entry, namespace, where)
	for _, circle := range policy.Circles(namespace, where) {
		s.queue.signal(circle)
	}
}

// taken notes that a node's pool has changed, with no gain to anyone.
func (s *Scheduler) taken(n *node) {
	s.board.Changed(&n.entry)
	s.published.staleNodes.add(n)
	s.scheduleAudit(n)
}

// gained notes that a node may have more room. Outside use and holds have first
// call on it, in that order; the queue is offered the rest.
func (s *Scheduler) gained(n *node) {
	if n.lost {
		return
	}
	s.overlay(n)
	if s.board.Open(&n.entry) {
		s.queue.offer(n)
	}
}

func (s *Scheduler) overlay(n *node) {
	for _, c := range n.claims {
		n.pool.Give(c.collected)
	}
	n.overlay()
	for _, c := range n.claims {
		s.collect(c)
	}
	s.taken(n)
}

// refused notes that a node turned down what our ledger says it has room for.
func (s *Scheduler) refused(n *node) {
	const shunAfter, shunFor, shunAtMost = 3, 50 * time.Millisecond, time.Second
	s.inspect(n)
	if n.refusals++; n.refusals < shunAfter || n.shunned {
		return
	}
	n.shunned = true
	s.reopen(n)
	s.after(backoff(shunFor, n.refusals-shunAfter, shunAtMost), func() {
		n.shunned = false
		s.reopen(n)
	})
}
