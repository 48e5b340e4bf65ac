package placer

import (
	"math"

	"github.com/raysched/raysched/resources"
)

// Policy chooses among the nodes that have room.
type Policy uint8

const (
	// Default packs accelerators so as to waste the least, and places other
	// work by Ray's hybrid policy, on nodes without accelerators if it can.
	Default Policy = iota
	// RoundRobin takes the nodes in turn, those without accelerators first for
	// work that needs none.
	RoundRobin
	// First takes any node, as cheaply as possible, and draws no random number.
	First
)

// Pick returns an open node with room for the ask, or nil if there is none.
// near, which may be nil, is the hybrid policy's preferred node.
func (c *Cluster) Pick(ask Ask, policy Policy, near *Node) *Node {
	q := c.admit(ask)
	if policy == First {
		return q.require(ask.Need, anywhere).first()
	}
	if ask.Need.Accelerators() == 0 {
		if n := c.pickPlain(q.require(ask.Need, plainNodes), policy, near); n != nil {
			return n
		}
	}
	q.require(ask.Need, acceleratorNodes)
	if policy == RoundRobin || c.config.Stock {
		return c.pickPlain(q, policy, near)
	}
	return c.leastWaste(q, ask.Need, fullBreadth)
}

func (c *Cluster) pickPlain(q *query, policy Policy, near *Node) *Node {
	if policy == RoundRobin {
		return c.nextInTurn(q)
	}
	return c.hybrid(q, near)
}

// nextInTurn keeps one turn for each kind of hardware, so that work for the one
// does not make the other start over.
func (c *Cluster) nextInTurn(q *query) *Node {
	turn := &c.turns[q.scope.hardware]
	n := q.from(*turn)
	if n == nil {
		n = q.first()
	}
	if n != nil {
		*turn = n.slot() + 1
	}
	return n
}

// bestFitBlocks bounds the blocks with a match that [Cluster.bestFit] compares.
const bestFitBlocks = 4

// bestFit returns a match with little to spare, and a busy one if it can, so
// that few nodes change and idle ones stay whole.
func (c *Cluster) bestFit(q *query) *Node {
	if c.busy.count > 0 {
		if n := c.tightest(q, &c.busy); n != nil {
			return n
		}
	}
	return c.tightest(q, &c.open)
}

func (c *Cluster) tightest(q *query, set *NodeSet) (best *Node) {
	lead, least, compared := q.lead(), resources.Quantity(math.MaxInt64), 0
	for _, block := range q.blocks {
		nodes := q.among(block, set.word(block))
		if nodes == 0 {
			continue
		}
		if lead == nil {
			return c.nodes[nthSlot(block, nodes, 0)]
		}
		if nodes, amount := lead.get(block).lowest(nodes); amount < least {
			best, least = c.nodes[nthSlot(block, nodes, 0)], amount
		}
		if compared++; compared == bestFitBlocks {
			break
		}
	}
	return best
}
