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

// shelves sorts the open nodes with accelerators so that those on one shelf are
// alike. A few from each shelf then stand for the whole cluster.
type shelves struct {
	sets   [shelfCount]postings
	counts [shelfCount]int
	kinds  []uint64
}

// kindOf returns a number that nodes with about the same hardware share. Past
// kindShelves kinds, different ones share numbers too.
func (s *shelves) kindOf(n *Node) int {
	hash := fnv.New64a()
	hash.Write(appendOutline(make([]byte, 0, 64), n.Total))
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

func wholeShelf(devices int) int { return firstWholeShelf + min(devices, wholeShelves-1) }

// shelvesFor returns a bit for each shelf that a node belongs on.
func (c *Cluster) shelvesFor(n *Node) (on uint64) {
	if !c.open.Has(n) {
		return 0
	}
	if !c.busy.Has(n) {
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
	return on | 1<<wholeShelf(whole)
}

func (s *shelves) move(n *Node, to uint64) {
	for shelf := range ones(n.shelves ^ to) {
		s.sets[shelf].put(n, to&(1<<shelf) != 0)
		s.counts[shelf] += int(to>>shelf&1) - int(n.shelves>>shelf&1)
	}
	n.shelves = to
}
