package placer

import (
	"hash/fnv"
	"slices"

	"github.com/raysched/raysched/resources"
)

// The shelves, in order from the tightest fit to the loosest.
const (
	sliverShelves = 20 // busy nodes, by the size of each partly used device
	wholeShelves  = 12 // busy nodes, by how many devices are untouched
	kindShelves   = 32 // idle nodes, by kind

	firstWholeShelf = sliverShelves
	firstKindShelf  = firstWholeShelf + wholeShelves
	shelfCount      = firstKindShelf + kindShelves
)

// shelves sorts the nodes with accelerators so that those on one shelf are
// alike. A few from each shelf then stand for the whole cluster.
type shelves struct {
	sets  [shelfCount]NodeSet
	kinds []uint64
}

// kindOf returns a number that nodes with about the same hardware share. Past
// kindShelves kinds, different ones share numbers too.
func (s *shelves) kindOf(n *Node) int {
	hash := fnv.New64a()
	hash.Write(coarse(n.Total).AppendKey(make([]byte, 0, 64)))
	hash.Write([]byte(n.Labels[resources.LabelAcceleratorType]))
	kind := hash.Sum64()
	if known := slices.Index(s.kinds, kind); known >= 0 {
		return known
	}
	if len(s.kinds) == kindShelves {
		return int(kind % kindShelves)
	}
	s.kinds = append(s.kinds, kind)
	return len(s.kinds) - 1
}

func sliverShelf(free resources.Quantity) int { return int(free * sliverShelves / resources.One) }

// shelvesFor returns a bit for each shelf that a node belongs on.
func shelvesFor(n *Node, busy bool) (on uint64) {
	if !busy {
		return 1 << (firstKindShelf + n.kind)
	}
	whole := 0
	for _, a := range n.accelerators {
		for _, free := range n.Free.Devices(a.Name) {
			if free >= resources.One {
				whole++
			} else if free > 0 {
				on |= 1 << sliverShelf(free)
			}
		}
	}
	return on | 1<<(firstWholeShelf+min(whole, wholeShelves-1))
}

func (s *shelves) move(n *Node, to uint64) {
	for shelf := range ones(n.shelves ^ to) {
		s.sets[shelf].put(n, to&(1<<shelf) != 0)
	}
	n.shelves = to
}
