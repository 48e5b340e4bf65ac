package scheduler

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// Snapshot is a cluster at one moment. Nothing in it changes, so any goroutine
// may read it; clone a pool before taking from it.
type Snapshot struct {
	Now    time.Time
	Policy policy.Config
	// Version is equal for snapshots of one scheduler that differ only in Now.
	Version uint64

	Nodes []*NodeState // in order of joining
	Lost  []LostNode   // recently, oldest first
	// MembershipChanged is when a node last joined, left, drained or was resized,
	// and Membership counts those changes.
	MembershipChanged time.Time
	Membership        uint64

	Jobs map[id.Job]*Job
	// These are in order of arrival, and include recently ended groups and actors.
	Groups  []*Group
	Actors  []*Actor
	Leases  []*Lease
	Waiting []Waiter
}

// NodeState is a node and what is free on it.
type NodeState struct {
	Node
	// Free is what is left after bundles, leases, Outside and Held.
	Free *resources.Pool
	// Outside is the estimated use by tasks that raylets placed themselves.
	Outside resources.Vector
	// Held is the room that waiting groups have collected.
	Held []Held
	// Bundles is the use inside bundles, by the raylet's last view.
	Bundles map[resources.BundleID]resources.BundleUsage
	// A draining node takes no more work, and a closed one none for the moment.
	Draining, Closed bool
}

// Held is room that is kept for a waiting group.
type Held struct {
	Group *Work
	Grant resources.Grant
}

// LostNode is a node that has died.
type LostNode struct {
	Node
	At time.Time
}

// Waiter is work that needs room.
type Waiter struct {
	*Work
	Since time.Time
	// Class is equal for waiters of one job that are placed alike.
	Class string
}

// published is the records as they last left the scheduler, in trees that can be
// copied in constant time.
type published struct {
	jobs       btree.Map[id.Job, *Job]
	groups     btree.Map[uint64, *Group]
	actors     btree.Map[uint64, *Actor]
	leases     btree.Map[uint64, *Lease]
	waiting    btree.Map[uint64, Waiter]
	nodes      btree.Map[uint64, *NodeState]
	staleNodes set[*node]
	version    uint64
}

// Freeze captures the cluster as of the last step, at a cost that depends only on
// how many nodes have changed since it was last called. The returned function
// does the rest of the work, and may be called from any goroutine.
func (s *Scheduler) Freeze() func() *Snapshot {
	p := &s.published
	for n := range p.staleNodes {
		if n.lost {
			p.nodes.Delete(n.seq)
		} else {
			p.nodes.Set(n.seq, s.stateOf(n))
		}
	}
	p.version += uint64(len(p.staleNodes))
	clear(p.staleNodes)
	jobs, groups, actors := p.jobs.Copy(), p.groups.Copy(), p.actors.Copy()
	leases, waiting, nodes := p.leases.Copy(), p.waiting.Copy(), p.nodes.Copy()
	base := Snapshot{
		Now: s.now, Policy: s.config.Policy, Version: p.version, Lost: s.membership.lost,
		MembershipChanged: s.membership.changed, Membership: s.membership.version,
	}
	return func() *Snapshot {
		snapshot := base
		snapshot.Nodes, snapshot.Waiting = nodes.Values(), waiting.Values()
		snapshot.Groups, snapshot.Actors, snapshot.Leases = groups.Values(), actors.Values(), leases.Values()
		snapshot.Jobs = make(map[id.Job]*Job, jobs.Len())
		for _, j := range jobs.Values() {
			snapshot.Jobs[j.ID] = j
		}
		return &snapshot
	}
}

func (s *Scheduler) stateOf(n *node) *NodeState {
	draining := s.board.Draining(&n.entry)
	state := &NodeState{
		Node: n.Node, Free: n.pool.Clone(), Outside: n.outside, Bundles: n.bundles,
		Draining: draining, Closed: !draining && !s.board.Open(&n.entry),
	}
	for _, c := range n.claims {
		if len(c.collected.Amounts) > 0 {
			state.Held = append(state.Held, Held{c.hold.group.Work, c.collected})
		}
	}
	return state
}

// ChangedSince reports whether a new snapshot would differ from one of that version.
func (s *Scheduler) ChangedSince(version uint64) bool {
	return s.published.version != version || len(s.published.staleNodes) > 0
}

// Waiting returns how many tasks, actors and groups need room.
func (s *Scheduler) Waiting() int { return s.published.waiting.Len() }

// FailWaiting fails work that was judged, on a snapshot, never to fit. It does
// nothing if the work no longer waits or the cluster's nodes have changed since,
// and reports whether it acted.
func (s *Scheduler) FailWaiting(w *Work, membership uint64, explanation string) bool {
	if _, waits := s.published.waiting.Get(w.Seq); !waits || membership != s.membership.version {
		return false
	}
	death := Death{Reason: Unschedulable, Message: explanation}
	switch w.Kind {
	case TaskKind:
		s.endTask(s.tasks[id.Lease(w.ID)], death)
	case ActorKind:
		s.destroyActor(s.actors[id.Actor(w.ID)], death)
	case GroupKind:
		s.removeGroup(s.groups[id.Group(w.ID)], explanation)
	}
	return true
}
