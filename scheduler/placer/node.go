package placer

import (
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Node is one member of a cluster. Its fields are fixed once it is added; the
// contents of Free change, each time followed by [Cluster.Changed].
type Node struct {
	ID     id.Node
	Total  resources.Vector
	Labels resources.Labels
	Free   *resources.Pool

	indexed
}

// indexed is what a cluster knows of its node. It is zero outside a cluster.
type indexed struct {
	block   int
	bit     uint64
	stale   bool // Free has changed since the fields below were set
	entries []entry

	size, left   host    // in total, and free
	objectStore  float64 // in total
	accelerators resources.Vector
	load         int    // see [Cluster.loadOf]
	kind         int    // see [shelves.kindOf]
	shelves      uint64 // a bit for each shelf that it is on
	appraisal    appraisal
}

func (n *Node) slot() int { return nthSlot(n.block, n.bit, 0) }

// host is what work needs of the machine around an accelerator, in units.
type host struct{ cpu, memory float64 }

// hostOf reads a host from a vector's Get or a pool's Free.
func hostOf(amount func(name string) resources.Quantity) host {
	return host{amount(resources.CPU).Float(), amount(resources.Memory).Float()}
}

func (h host) minus(other host) host { return host{h.cpu - other.cpu, h.memory - other.memory} }

// shareOf returns the smaller of h's shares of a whole.
func (h host) shareOf(whole host) float64 {
	return min(share(h.cpu, whole.cpu), share(h.memory, whole.memory))
}

// share returns part/whole within 0 to 1. Of nothing, all is left.
func share(part, whole float64) float64 {
	if part >= whole || whole == 0 {
		return 1
	}
	return max(part, 0) / whole
}

// freeDevices returns what is free on all of a node's accelerators, in units.
func (n *Node) freeDevices() (units float64) {
	for _, e := range n.entries[:len(n.accelerators)] {
		units += max(e.amount, 0).Float()
	}
	return units
}

// Ask is what one task, actor or bundle needs of its node.
type Ask struct {
	Need     resources.Vector
	Selector resources.Selector
	Hardware resources.Hardware
	Avoid    []*NodeSet
}

// Admits reports whether n meets all of the ask but its Need.
func (a Ask) Admits(n *Node) bool {
	for _, avoided := range a.Avoid {
		if avoided.Has(n) {
			return false
		}
	}
	return a.Hardware.Admits(n.Total) && a.Selector.Matches(n.Labels)
}
