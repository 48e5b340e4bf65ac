package placer

import (
	"math/bits"
	"slices"

	"github.com/raysched/raysched/resources"
)

// ladder ranks one block's nodes by how much of a resource they have free. It
// has a rung for each distinct amount, highest first, so one binary search
// finds exactly the nodes that hold any request.
type ladder []rung

type rung struct {
	amount resources.Quantity
	nodes  uint64 // those with this amount or more
}

// reach counts the rungs at or above an amount.
func (l ladder) reach(amount resources.Quantity) int {
	low, high := 0, len(l)
	switch {
	case high == 0 || l[0].amount < amount:
		return 0
	case l[high-1].amount >= amount:
		return high
	}
	for low < high {
		if mid := (low + high) / 2; l[mid].amount >= amount {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// top returns the nodes on the highest n rungs.
func (l ladder) top(n int) uint64 {
	if n == 0 {
		return 0
	}
	return l[n-1].nodes
}

func (l ladder) with(bit uint64, amount resources.Quantity) ladder {
	i := l.reach(amount)
	if i > 0 && l[i-1].amount == amount {
		i--
	} else {
		l = slices.Insert(l, i, rung{amount, l.top(i)})
	}
	for ; i < len(l); i++ {
		l[i].nodes |= bit
	}
	return l
}

func (l ladder) without(bit uint64, amount resources.Quantity) ladder {
	own := l.reach(amount) - 1
	for i := own; i < len(l); i++ {
		l[i].nodes &^= bit
	}
	if l[own].nodes == l.top(own) {
		return slices.Delete(l, own, own+1)
	}
	return l
}

// lowest returns which of some nodes, all on the ladder, have the least, and
// how much that is.
func (l ladder) lowest(nodes uint64) (uint64, resources.Quantity) {
	i := len(l) - 1
	for nodes&^l.top(i) == 0 {
		i--
	}
	return nodes &^ l.top(i), l[i].amount
}

// sum returns the units that some nodes have together.
func (l ladder) sum(nodes uint64) (units float64) {
	for i, r := range l {
		units += float64(bits.OnesCount64(nodes&r.nodes&^l.top(i))) * r.amount.Float()
	}
	return units
}

// measure names what a column ranks nodes by: the largest amount of a resource
// that one request could take or, if summed, what is free on all its devices.
type measure struct {
	name   string
	summed bool
}

// column ranks the cluster's nodes by one measure.
type column struct {
	sparse[ladder]
	measure
	implicit bool
	users    int
}

// lists reports whether a node with this amount is on a ladder. Leaving out
// those with nothing keeps a resource cheap that is used up nearly everywhere;
// but absence from an implicit resource's column means a whole unit.
func (col *column) lists(amount resources.Quantity) bool { return amount > 0 || col.implicit }

// holding returns the nodes of a block that have an amount.
func (col *column) holding(block int, amount resources.Quantity) uint64 {
	l := col.get(block)
	nodes := l.top(l.reach(amount))
	if col.implicit && amount <= resources.One {
		nodes |= ^l.top(len(l))
	}
	return nodes
}

// entry is where a node stands in one column.
type entry struct {
	name   string // the column's, which is slow to reach if few nodes share it
	column *column
	amount resources.Quantity
	listed bool
}

func (e *entry) move(n *Node, amount resources.Quantity, listed bool) {
	l := e.column.get(n.block)
	if e.listed {
		l = l.without(n.bit, e.amount)
	}
	if listed {
		l = l.with(n.bit, amount)
	}
	e.column.set(n.block, l, len(l) > 0)
	e.amount, e.listed = amount, listed
}

// rank brings a node's entries up to date with its pool.
func (c *Cluster) rank(n *Node) {
	c.scratch.amounts = n.Free.AppendLargest(c.scratch.amounts[:0])
	if n.entries == nil {
		n.entries = make([]entry, 0, len(n.accelerators)+len(c.scratch.amounts))
	}
	for i, a := range n.accelerators {
		c.enter(n, i, measure{a.Name, true}, n.Free.Free(a.Name))
	}
	for i, a := range c.scratch.amounts {
		c.enter(n, len(n.accelerators)+i, measure{name: a.Name}, a.Quantity)
	}
	c.dropEntries(n, len(n.accelerators)+len(c.scratch.amounts))
}

// enter sets a node's ith entry. Entries keep their positions, except when
// implicit resources, which are last, come and go.
func (c *Cluster) enter(n *Node, i int, m measure, amount resources.Quantity) {
	if i == len(n.entries) || n.entries[i].name != m.name {
		c.dropEntries(n, i)
		col := c.columns[m]
		if col == nil {
			col = &column{measure: m, implicit: resources.IsImplicit(m.name)}
			c.columns[m] = col
		}
		col.users++
		n.entries = append(n.entries, entry{name: m.name, column: col})
	} else if n.entries[i].amount == amount {
		return
	}
	e := &n.entries[i]
	e.move(n, amount, e.column.lists(amount))
}

// dropEntries removes all but a node's first keep entries.
func (c *Cluster) dropEntries(n *Node, keep int) {
	for _, e := range n.entries[keep:] {
		e.move(n, 0, false)
		if e.column.users--; e.column.users == 0 {
			delete(c.columns, e.column.measure)
		}
	}
	n.entries = n.entries[:keep]
}
