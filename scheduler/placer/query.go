package placer

import (
	"iter"
	"slices"

	"github.com/raysched/raysched/resources"
)

// query finds the open nodes that admit an ask and have room, a block at a
// time and only as far as it is read. A cluster has one, which is set up in two
// steps: [query.admit] and then, any number of times, [query.require].
type query struct {
	cluster *Cluster

	hardware resources.Hardware
	avoid    []*NodeSet
	labels   []labelTerm

	scope   scope
	amounts []amountTerm
	// blocks are the only ones that can have a match: those of the rarest term.
	blocks []int

	// answers[b] is block b's, if its round is the query's.
	answers []answer
	round   uint64
}

type labelTerm struct {
	nodes   *postings
	negated bool
}

type amountTerm struct {
	column *column
	amount resources.Quantity
}

type answer struct{ round, nodes uint64 }

// scope narrows a query to the nodes that a policy wants to try.
type scope struct {
	hardware resources.Hardware
	only     *NodeSet // nil for all
	except   *NodeSet
}

var (
	anywhere         = scope{}
	plainNodes       = scope{hardware: resources.WithoutAccelerators}
	acceleratorNodes = scope{hardware: resources.WithAccelerators}
)

// admit starts a query on all of an ask but its Need.
func (c *Cluster) admit(ask Ask) *query {
	q := &c.query
	q.hardware, q.avoid, q.labels = ask.Hardware, ask.Avoid, q.labels[:0]
	for _, want := range ask.Selector {
		term := labelTerm{negated: want.Operator == resources.NotIn || want.Operator == resources.DoesNotExist}
		if want.Operator == resources.In || want.Operator == resources.NotIn {
			term.nodes = c.labelledAny(want.Key, want.Values)
		} else {
			term.nodes = c.carriers(want.Key)
		}
		q.labels = append(q.labels, term)
	}
	return q
}

// within confines the query to some nodes, if they are not nil.
func (q *query) within(nodes *postings) *query {
	if nodes != nil {
		q.labels = append(q.labels, labelTerm{nodes: nodes})
	}
	return q
}

// require sets what must be free, and where. The query then holds until a pool
// changes.
func (q *query) require(need resources.Vector, s scope) *query {
	c := q.cluster
	c.refresh()
	for len(q.answers) < len(c.blocks) {
		q.answers = append(q.answers, answer{})
	}
	q.round++
	q.scope, q.amounts, q.blocks = s, q.amounts[:0], c.blocks
	if !c.hasHardware(s.hardware) || !c.hasHardware(q.hardware) || s.only != nil && s.only.count == 0 {
		q.blocks = nil
		return q
	}
	for _, term := range q.labels {
		if !term.negated {
			q.narrow(term.nodes.blocks)
		}
	}
	for _, a := range need {
		q.requireAmount(measure{name: a.Name}, a.Quantity)
	}
	return q
}

func (c *Cluster) hasHardware(h resources.Hardware) bool {
	switch h {
	case resources.WithAccelerators:
		return c.accelerated.count > 0
	case resources.WithoutAccelerators:
		return c.accelerated.count < c.size()
	}
	return true
}

func (c *Cluster) size() int { return len(c.nodes) - len(c.vacant) }

func (q *query) requireAmount(m measure, amount resources.Quantity) {
	col := q.cluster.columns[m]
	undeclaredIsEnough := amount <= resources.One && resources.IsImplicit(m.name)
	switch {
	case col != nil:
		q.amounts = append(q.amounts, amountTerm{col, amount})
		if !undeclaredIsEnough {
			q.narrow(col.blocks)
		}
	case !undeclaredIsEnough:
		q.blocks = nil
	}
}

func (q *query) narrow(blocks []int) {
	if len(blocks) < len(q.blocks) {
		q.blocks = blocks
	}
}

// among returns which of some nodes of a block match.
func (q *query) among(block int, nodes uint64) uint64 {
	if nodes == 0 {
		return 0
	}
	return nodes & q.matches(block)
}

// matches returns the nodes of a block that match.
func (q *query) matches(block int) uint64 {
	a := &q.answers[block]
	if a.round != q.round {
		*a = answer{q.round, q.evaluate(block)}
	}
	return a.nodes
}

// inScope returns the open nodes of a block that the scope leaves.
func (q *query) inScope(block int) uint64 {
	nodes := q.cluster.open.word(block) &^ q.scope.except.word(block)
	if q.scope.only != nil {
		nodes &= q.scope.only.word(block)
	}
	return nodes & q.cluster.withHardware(block, q.scope.hardware)
}

func (q *query) evaluate(block int) uint64 {
	nodes := q.inScope(block) & q.cluster.withHardware(block, q.hardware)
	for _, avoided := range q.avoid {
		nodes &^= avoided.word(block)
	}
	for i := 0; i < len(q.labels) && nodes != 0; i++ {
		if term := q.labels[i]; term.negated {
			nodes &^= term.nodes.get(block)
		} else {
			nodes &= term.nodes.get(block)
		}
	}
	for i := 0; i < len(q.amounts) && nodes != 0; i++ {
		nodes &= q.amounts[i].column.holding(block, q.amounts[i].amount)
	}
	return nodes
}

func (c *Cluster) withHardware(block int, h resources.Hardware) uint64 {
	switch h {
	case resources.WithAccelerators:
		return c.accelerated.word(block)
	case resources.WithoutAccelerators:
		return ^c.accelerated.word(block)
	}
	return ^uint64(0)
}

// has reports whether one node of the cluster matches.
func (q *query) has(n *Node) bool { return len(q.blocks) > 0 && q.among(n.block, n.bit) != 0 }

// all yields the matches in slot order.
func (q *query) all() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, block := range q.blocks {
			for n := range q.cluster.members(block, q.matches(block)) {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// first returns the match in the lowest slot, or nil.
func (q *query) first() *Node { return q.from(0) }

// from returns the first match at or after a slot, or nil.
func (q *query) from(slot int) *Node {
	start, _ := slices.BinarySearch(q.blocks, slot/blockSize)
	for _, block := range q.blocks[start:] {
		if nodes := q.among(block, ^uint64(0)<<max(slot-block*blockSize, 0)); nodes != 0 {
			return q.cluster.nodes[nthSlot(block, nodes, 0)]
		}
	}
	return nil
}

// lead returns the column by which a fit is called tight: an accelerator's if
// one is required, else the first by name, which is usually CPU. It may be nil.
func (q *query) lead() (lead *column) {
	for _, term := range q.amounts {
		if col := term.column; !col.implicit && (lead == nil || resources.IsAccelerator(col.name)) {
			lead = col
		}
	}
	return lead
}
