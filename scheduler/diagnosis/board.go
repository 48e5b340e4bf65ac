package diagnosis

import (
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// board is a [policy.Board] whose first nodes are the snapshot's, in its order.
type board struct {
	*policy.Board
	nodes []*placer.Node
}

func (b *board) add(node id.Node, total resources.Vector, labels resources.Labels, free *resources.Pool) *placer.Node {
	n := &placer.Node{ID: node, Total: total, Labels: labels, Free: free}
	b.Add(n)
	return n
}

// place returns the node for a task or an actor, or for each bundle that needs
// one. An error means that no node ever will do.
func (b *board) place(q *query, avoid *placer.NodeSet) ([]placer.Assignment, placer.Outcome, error) {
	if q.isGroup() {
		return b.Solve(policy.Group{GroupRequest: q.group, Namespace: q.namespace, Placed: q.placed, Avoid: avoid})
	}
	work := policy.Work{Request: q.one, Namespace: q.namespace, Avoid: avoid}
	work.Spread, work.Preferred = true, nil // any node will do, and this policy weighs none
	choice, err := b.Pick(work)
	if choice.Node == nil {
		return nil, placer.Impossible, err
	}
	return []placer.Assignment{{Node: choice.Node}}, placer.Solved, nil
}

func (b *board) fits(q *query) bool {
	_, outcome, _ := b.place(q, nil)
	return outcome == placer.Solved
}

// enter puts a tenant on a board.
func (b *board) enter(t *tenant) {
	for i := range t.stakes {
		s := &t.stakes[i]
		b.nodes[s.node].Free.Claim(s.taken())
		b.Changed(b.nodes[s.node])
		b.Enter(b.nodes[s.node], t.Namespace, s.where)
	}
}

// leave undoes [board.enter].
func (b *board) leave(t *tenant) {
	for i := range t.stakes {
		s := &t.stakes[i]
		b.nodes[s.node].Free.Give(s.taken())
		b.Changed(b.nodes[s.node])
		b.Leave(b.nodes[s.node], t.Namespace, s.where)
	}
}

// setLifted frees the room that waiting groups hold on a node, or takes it again.
func (b *board) setLifted(node int, holds []scheduler.Held, lifted bool) {
	for _, held := range holds {
		if lifted {
			b.nodes[node].Free.Give(held.Grant)
		} else {
			b.nodes[node].Free.Claim(held.Grant)
		}
		b.Changed(b.nodes[node])
	}
}

// newBoard returns a board of the snapshot's nodes, each with the pool that free
// gives it.
func (a *Analysis) newBoard(free func(*scheduler.NodeState) *resources.Pool) *board {
	nodes, entries := make([]*placer.Node, len(a.Nodes)), make([]placer.Node, len(a.Nodes))
	for i, n := range a.Nodes {
		entries[i] = placer.Node{ID: n.ID, Total: n.Total, Labels: n.Labels, Free: free(n)}
		nodes[i] = &entries[i]
	}
	b := &board{policy.NewBoardOf(a.Policy, nodes), nodes}
	for i, n := range a.Nodes {
		if n.Draining {
			b.Drain(nodes[i])
		}
	}
	return b
}

func emptied(n *scheduler.NodeState) *resources.Pool { return resources.NewPool(n.Total) }

func (a *Analysis) liveBoard() *board {
	b := a.newBoard(func(n *scheduler.NodeState) *resources.Pool { return n.Free.Clone() })
	for i, stakes := range a.tenancy.get().onNode {
		if a.Nodes[i].Closed {
			b.SetClosed(b.nodes[i], true)
		}
		for _, s := range stakes {
			b.Enter(b.nodes[i], s.Namespace, s.where)
		}
	}
	return b
}

// calmFor returns the calm board, once it knows all that a query asks for.
func (a *Analysis) calmFor(q *query) *board {
	if !a.byAddress && q.asksByAddress() {
		a.byAddress, a.calm.make = true, a.calmBoard
	}
	return a.calm.get()
}

func (a *Analysis) calmBoard() *board {
	var total resources.Vector
	b := a.newBoard(func(n *scheduler.NodeState) *resources.Pool {
		if total = append(total[:0], n.Total...); !a.byAddress {
			total = slices.DeleteFunc(total, namesNode)
		}
		return resources.NewPool(total)
	})
	for i, stakes := range a.tenancy.get().onNode {
		for _, s := range stakes {
			if s.lasting {
				b.nodes[i].Free.Claim(s.taken())
				b.Enter(b.nodes[i], s.Namespace, s.where)
			}
		}
	}
	return b
}
