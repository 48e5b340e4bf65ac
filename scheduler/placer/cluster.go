package placer

import (
	"iter"
	"math/rand/v2"

	"github.com/raysched/raysched/resources"
)

// Config holds the settings of Ray's hybrid policy, and the seed of its draws.
type Config struct {
	Seed            uint64
	SpreadThreshold float64
	TopKFraction    float64
	TopKAbsolute    int
	// Stock makes [Cluster.Pick] choose as a stock raylet does, for a model of one: by
	// the hybrid policy among nodes with accelerators too. It cannot place groups.
	Stock bool
}

// DefaultConfig has Ray's defaults.
func DefaultConfig() Config {
	return Config{SpreadThreshold: 0.5, TopKFraction: 0.2, TopKAbsolute: 1}
}

// Cluster is an index of nodes.
type Cluster struct {
	config Config
	random *rand.Rand

	nodes  []*Node // by slot
	vacant []int   // slots to use again
	blocks []int   // 0, 1, 2 and so on, one for each block
	stale  []*Node

	open        NodeSet
	accelerated NodeSet
	busy        NodeSet // those of which something is taken
	labels      map[string]*label
	columns     map[measure]*column
	byLoad      [fullLoad + 1]NodeSet // open nodes without accelerators
	shelves     shelves               // nodes with accelerators

	mix      mix
	turns    [resources.WithoutAccelerators + 1]int // the slots at which RoundRobin goes on
	contests int                                    // how many have been held
	query    query

	// scratch spares allocations; nothing in it outlives the function using it.
	scratch struct {
		amounts     []resources.Amount
		devices     []resources.Quantity
		found       []found
		union, seen NodeSet
	}
}

// New returns a cluster without nodes.
func New(config Config) *Cluster {
	c := &Cluster{
		config:  config,
		random:  rand.New(rand.NewPCG(config.Seed, 0)),
		labels:  map[string]*label{},
		columns: map[measure]*column{},
	}
	c.query.cluster = c
	return c
}

// Add makes a node a candidate. A *Node belongs to one cluster.
func (c *Cluster) Add(n *Node) {
	slot := c.claimSlot()
	c.nodes[slot] = n
	n.indexed = indexed{block: slot / blockSize, bit: 1 << (slot % blockSize), size: hostOf(n.Total.Get)}
	n.objectStore = n.Total.Get(resources.ObjectStoreMemory).Float()
	for _, a := range n.Total {
		if resources.IsAccelerator(a.Name) {
			n.accelerators = append(n.accelerators, a)
		}
	}
	if n.accelerators != nil {
		c.accelerated.Add(n)
		n.kind = c.shelves.kindOf(n)
	}
	c.putLabels(n, true)
	c.SetOpen(n, true)
}

func (c *Cluster) claimSlot() int {
	if last := len(c.vacant) - 1; last >= 0 {
		slot := c.vacant[last]
		c.vacant = c.vacant[:last]
		return slot
	}
	if len(c.nodes)%blockSize == 0 {
		c.blocks = append(c.blocks, len(c.blocks))
	}
	c.nodes = append(c.nodes, nil)
	return len(c.nodes) - 1
}

// Remove forgets a node.
func (c *Cluster) Remove(n *Node) {
	if !c.has(n) {
		return
	}
	c.refresh() // so that the list of stale nodes does not keep it
	for _, set := range [...]*NodeSet{&c.open, &c.accelerated, &c.busy, &c.byLoad[n.load]} {
		set.Remove(n)
	}
	c.shelves.move(n, 0)
	c.dropEntries(n, 0)
	c.putLabels(n, false)
	c.nodes[n.slot()] = nil
	c.vacant = append(c.vacant, n.slot())
	n.indexed = indexed{}
}

func (c *Cluster) has(n *Node) bool {
	return n != nil && n.bit != 0 && n.slot() < len(c.nodes) && c.nodes[n.slot()] == n
}

// Changed notes that n.Free has changed. It is cheap to call often.
func (c *Cluster) Changed(n *Node) {
	if !n.stale && c.has(n) {
		n.stale = true
		c.stale = append(c.stale, n)
	}
}

// SetOpen says whether a node takes new work. Nodes start open.
func (c *Cluster) SetOpen(n *Node, open bool) {
	if c.has(n) {
		c.open.put(n, open)
		c.Changed(n)
	}
}

// refresh indexes the nodes that have changed.
func (c *Cluster) refresh() {
	for _, n := range c.stale {
		n.stale, n.appraisal.current = false, false
		n.left = hostOf(n.Free.Free)
		c.rank(n)
		c.busy.put(n, n.left != n.size || n.freeDevices() < n.accelerators.Accelerators().Float())
		if n.accelerators != nil && !c.config.Stock {
			c.shelves.move(n, c.shelvesFor(n))
			continue
		}
		c.byLoad[n.load].Remove(n)
		n.load = c.loadOf(n)
		c.byLoad[n.load].put(n, c.open.Has(n))
	}
	clear(c.stale)
	c.stale = c.stale[:0]
}

// members yields some nodes of one block.
func (c *Cluster) members(block int, nodes uint64) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for nodes != 0 && yield(c.nodes[nthSlot(block, nodes, 0)]) {
			nodes &= nodes - 1
		}
	}
}
