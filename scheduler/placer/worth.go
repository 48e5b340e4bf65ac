package placer

import "github.com/raysched/raysched/resources"

// A node's worth is how much of its accelerators, in devices, the work to come
// could use; what is free but of no use is waste. These weigh its parts against
// the first: what the next request of the mix could be given.
const (
	// fillWeight is for what requests of one shape would take, as many as fit.
	fillWeight = 0.2
	// fairShareWeight is for the untouched devices that still have their share of
	// CPUs and memory, which counts even before anything is observed.
	fairShareWeight = 0.05
	// lastIdleWeight is for each device left over when the last idle node of a
	// kind is broken into. With more such nodes it is less in proportion.
	lastIdleWeight = 0.5
)

// appraisal remembers what a node is worth under one edition of the mix.
type appraisal struct {
	edition int
	admits  uint64 // a bit for each of the mix's audiences
	worth   float64
	current bool // the pool has not changed since worth was set
}

// claim is a need, read once for all the nodes that it is tried on.
type claim struct {
	need    resources.Vector
	host    host
	devices resources.Quantity
	peers   *size // the mix's shapes that want as many devices, or nil
}

func (c *Cluster) claimOf(need resources.Vector) claim {
	cl := claim{need: need, host: hostOf(need.Get), devices: need.Accelerators()}
	for i := range c.mix.sizes {
		if s := &c.mix.sizes[i]; s.Quantity == cl.devices && need.Get(s.Name) == cl.devices {
			cl.peers = s
		}
	}
	return cl
}

// loss returns the worth that a claim would cost a node.
//
// What the next of the claim's peers could be given is left out. Whichever of
// them takes a node's last room wipes that out, so counting it would only have
// each put off filling a node, and break into an idle one.
func (c *Cluster) loss(n *Node, cl claim) float64 {
	loss := c.currentWorth(n) - c.worthAfter(n, cl)
	if cl.peers != nil {
		next, _ := cl.peers.worth(c.roomAfter(n, cl.peers.Name, 0), n.left, n.appraisal.admits)
		loss -= next
	}
	if cl.devices > 0 && !c.busy.Has(n) {
		loss += lastIdleWeight * (n.freeDevices() - cl.devices.Float()) / float64(c.shelves.counts[firstKindShelf+n.kind])
	}
	return loss
}

func (c *Cluster) currentWorth(n *Node) float64 {
	a := &n.appraisal
	if a.edition != c.mix.edition {
		*a = appraisal{edition: c.mix.edition, admits: c.mix.audiencesOf(n)}
	}
	if !a.current {
		a.worth, a.current = c.worthAfter(n, claim{}), true
	}
	return a.worth
}

func (c *Cluster) worthAfter(n *Node, cl claim) (worth float64) {
	left := n.left.minus(cl.host)
	for _, total := range n.accelerators {
		room := c.roomAfter(n, total.Name, cl.need.Get(total.Name))
		worth += fairShareWeight * min(float64(room.whole), total.Quantity.Float()*left.shareOf(n.size))
		for i := range c.mix.sizes {
			s := &c.mix.sizes[i]
			if s.Name != total.Name {
				continue
			}
			next, fill := s.worth(room, left, n.appraisal.admits)
			if worth += fillWeight * fill; s != cl.peers {
				worth += next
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

// roomAfter returns what would be left of an accelerator. The result holds until
// the next call.
func (c *Cluster) roomAfter(n *Node, accelerator string, taken resources.Quantity) deviceRoom {
	c.scratch.devices = n.Free.AppendDevicesAfter(c.scratch.devices[:0], resources.Amount{Name: accelerator, Quantity: taken})
	room := deviceRoom{slivers: c.scratch.devices[:0]}
	for _, free := range c.scratch.devices {
		if free >= resources.One {
			room.whole++
		} else if free > 0 {
			room.slivers = append(room.slivers, free)
		}
	}
	return room
}

// worth weighs two amounts of device over the shapes of one size that fit: that
// which the next such request could be given, and that which as many as fit
// would take.
func (s *size) worth(room deviceRoom, left host, admits uint64) (next, fill float64) {
	usable, copies := float64(room.whole), room.whole*s.perDevice/s.devices
	for _, free := range room.slivers {
		if free >= s.Quantity {
			usable += free.Float()
			copies += int(free / s.Quantity)
		}
	}
	if copies == 0 {
		return 0, 0
	}
	for i := range s.shapes {
		shape := &s.shapes[i]
		fit := min(copies, timesIn(left.cpu, shape.inverse.cpu), timesIn(left.memory, shape.inverse.memory))
		if fit > 0 && admits&shape.audience != 0 {
			next += shape.weight
			fill += shape.weight * float64(fit)
		}
	}
	return next * usable, fill * s.Quantity.Float()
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
