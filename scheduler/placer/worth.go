package placer

import (
	"github.com/raysched/raysched/resources"
)

// What is expected besides the mix that was observed, whose weight is 1.
var (
	// fairShareWeight is for work that wants a device with its share of the host.
	fairShareWeight = 0.05
	// wholeNodeWeight is for work that wants all of a node's devices.
	wholeNodeWeight = 0.05
	nextW           = 1.0
	fillW           = 1.0
)

// appraisal remembers what a node is worth under one edition of the mix.
type appraisal struct {
	edition int
	admits  uint64 // a bit for each of the mix's audiences
	worth   float64
	current bool // the pool has not changed since worth was set
}

// currentWorth is [Cluster.worthAfter] with nothing taken.
func (c *Cluster) currentWorth(n *Node) float64 {
	a := &n.appraisal
	if a.edition != c.mix.edition {
		*a = appraisal{edition: c.mix.edition, admits: c.mix.audiencesOf(n)}
	}
	if !a.current {
		a.worth, a.current = c.worthAfter(n, nil, host{}), true
	}
	return a.worth
}

// worthAfter returns how much use the work to come could make of a node's
// accelerators once need is taken. What is free but of no use is waste.
func (c *Cluster) worthAfter(n *Node, need resources.Vector, taken host) (worth float64) {
	left := n.left.minus(taken)
	for _, total := range n.accelerators {
		devices := n.Free.AppendDevicesAfter(c.scratch.devices[:0], resources.Amount{Name: total.Name, Quantity: need.Get(total.Name)})
		c.scratch.devices = devices
		free := freeOf(devices)
		worth += free.priorWorth(total.Quantity.Float(), left.shareOf(n.size))
		for i := range c.mix.sizes {
			if size := &c.mix.sizes[i]; size.Name == total.Name {
				worth += size.worth(free, left, n.appraisal.admits)
			}
		}
	}
	return worth
}

// deviceRoom is what is free of one accelerator on one node.
type deviceRoom struct {
	whole   int
	slivers []resources.Quantity
}

// freeOf sums up a list of devices, and overwrites it.
func freeOf(devices []resources.Quantity) deviceRoom {
	room := deviceRoom{slivers: devices[:0]}
	for _, free := range devices {
		if free >= resources.One {
			room.whole++
		} else if free > 0 {
			room.slivers = append(room.slivers, free)
		}
	}
	return room
}

// priorWorth is what holds whatever the mix: devices need CPUs and memory
// beside them, and whole nodes are hard to come by.
func (r deviceRoom) priorWorth(total, hostShare float64) float64 {
	whole := float64(r.whole)
	worth := fairShareWeight * min(whole, total*hostShare)
	if whole == total {
		worth += wholeNodeWeight * whole
	}
	return worth
}

// worth adds up, for each shape of this size that fits, two amounts of device:
// that which one more such request could be given, and that which as many as
// fit would take.
func (s *size) worth(room deviceRoom, left host, admits uint64) (worth float64) {
	usable, copies := float64(room.whole), room.whole*s.perDevice/s.devices
	for _, free := range room.slivers {
		if free >= s.Quantity {
			usable += free.Float()
			copies += int(uint32(free) / uint32(s.Quantity))
		}
	}
	if copies == 0 {
		return 0
	}
	units := s.Quantity.Float()
	for i := range s.shapes {
		shape := &s.shapes[i]
		if admits&shape.audience == 0 {
			continue
		}
		if fit := min(copies, timesIn(left.cpu, shape.inverse.cpu), timesIn(left.memory, shape.inverse.memory)); fit > 0 {
			worth += shape.weight * (nextW*usable + fillW*float64(fit)*units)
		}
	}
	return worth
}

// timesIn returns how often an amount, given by its inverse, fits in what is
// left. An inverse of zero stands for no need at all.
func timesIn(left, inverse float64) int {
	const plenty, rounding = 1 << 30, 1e-9
	if inverse == 0 {
		return plenty
	}
	return int(left*inverse + rounding)
}
