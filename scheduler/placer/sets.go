package placer

import (
	"iter"
	"math/bits"
	"slices"
)

// blockSize is how many slots one word of a set stands for.
const blockSize = 64

// NodeSet is a set of nodes of one cluster. The zero value is empty, and a nil
// *NodeSet reads as empty. Take a node out of its sets before removing it.
type NodeSet struct {
	words []uint64
	count int
}

// Add puts a node, which must be in its cluster, into the set.
func (s *NodeSet) Add(n *Node) { s.put(n, true) }

// Remove takes a node out of the set.
func (s *NodeSet) Remove(n *Node) { s.put(n, false) }

// Has reports whether a node is in the set.
func (s *NodeSet) Has(n *Node) bool { return s.word(n.block)&n.bit != 0 }

func (s *NodeSet) put(n *Node, member bool) {
	switch {
	case s.Has(n) == member:
	case member:
		s.include(n.block, n.bit)
	default:
		s.words[n.block] &^= n.bit
		s.count--
	}
}

// include adds some nodes of one block.
func (s *NodeSet) include(block int, nodes uint64) {
	for len(s.words) <= block {
		s.words = append(s.words, 0)
	}
	s.count += bits.OnesCount64(nodes &^ s.words[block])
	s.words[block] |= nodes
}

func (s *NodeSet) word(block int) uint64 {
	if s == nil || block >= len(s.words) {
		return 0
	}
	return s.words[block]
}

func (s *NodeSet) clear() { s.words, s.count = s.words[:0], 0 }

// slotAt returns the slot of the member with rank members before it, or -1.
func (s *NodeSet) slotAt(rank int) int {
	for block, nodes := range s.words {
		members := bits.OnesCount64(nodes)
		if rank < members {
			return nthSlot(block, nodes, rank)
		}
		rank -= members
	}
	return -1
}

// nthSlot returns the slot of the nth of a block's nodes, counted from zero.
func nthSlot(block int, nodes uint64, n int) int {
	for range n {
		nodes &= nodes - 1
	}
	return block*blockSize + bits.TrailingZeros64(nodes)
}

// ones yields the positions of a word's set bits, lowest first.
func ones(word uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for word != 0 && yield(bits.TrailingZeros64(word)) {
			word &= word - 1
		}
	}
}

// sparse holds a value for only some blocks, so that what few nodes have, such
// as a node's own id, takes little memory.
type sparse[T any] struct {
	blocks []int // ascending
	values []T
}

func (s *sparse[T]) find(block int) (int, bool) {
	if block < len(s.blocks) && s.blocks[block] == block {
		return block, true
	}
	return slices.BinarySearch(s.blocks, block)
}

// get returns a block's value, or the zero value.
func (s *sparse[T]) get(block int) (value T) {
	if i, found := s.find(block); found {
		value = s.values[i]
	}
	return value
}

// set stores a block's value, or forgets the block if keep is false.
func (s *sparse[T]) set(block int, value T, keep bool) {
	switch i, found := s.find(block); {
	case found && keep:
		s.values[i] = value
	case found:
		s.blocks, s.values = slices.Delete(s.blocks, i, i+1), slices.Delete(s.values, i, i+1)
	case keep:
		s.blocks, s.values = slices.Insert(s.blocks, i, block), slices.Insert(s.values, i, value)
	}
}
