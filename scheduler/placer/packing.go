package placer

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/raysched/raysched/resources"
)

// breadth bounds the nodes that one decision compares.
type breadth struct {
	perShelf int
	slivers  int // with a partly used device that holds the request
	busy     int // further busy ones
	idle     int
}

var (
	fullBreadth = breadth{perShelf: 8, slivers: 24, busy: 32, idle: kindShelves}
	// narrowBreadth is for each of the many bundles of a large gang.
	narrowBreadth = breadth{perShelf: 1, slivers: 1, busy: 2, idle: 1}
)

// contest finds the node on which a request does the least harm.
type contest struct {
	*query
	need    resources.Vector
	host    host
	devices float64
	start   int // where in the query's blocks each shelf is first looked at
	best    *Node
	score   score
}

// score orders nodes: by the worth that they lose, then by best fit.
type score struct{ loss, devices, cpu float64 }

func (s score) less(other score) bool {
	const noise = 1e-9
	if math.Abs(s.loss-other.loss) > noise {
		return s.loss < other.loss
	}
	return cmp.Or(cmp.Compare(s.devices, other.devices), cmp.Compare(s.cpu, other.cpu)) < 0
}

// leastWaste returns the match whose accelerators lose the least worth by
// taking need, of some from each shelf. The query must admit only nodes with
// accelerators.
func (c *Cluster) leastWaste(q *query, need resources.Vector, b breadth) *Node {
	if q.first() == nil {
		return nil
	}
	c.scratch.seen.clear()
	devices := need.Accelerators()
	t := contest{query: q, need: need, host: hostOf(need.Get), devices: devices.Float(), start: c.random.IntN(len(q.blocks))}
	if devices > 0 && devices < resources.One {
		t.visit(sliverShelf(devices), firstWholeShelf, b.perShelf, b.slivers)
	}
	t.visit(firstWholeShelf, firstKindShelf, b.perShelf, b.busy)
	t.start = 0 // idle nodes are used in order
	t.visit(firstKindShelf, shelfCount, 1, b.idle)
	return t.best
}

// visit judges matches on a range of shelves.
func (t *contest) visit(from, to, perShelf, total int) {
	for shelf := from; shelf < to && total > 0; shelf++ {
		if set := &t.cluster.shelves.sets[shelf]; set.count > 0 {
			total -= t.sample(set, min(perShelf, total))
		}
	}
}

// sample judges up to limit new matches of one shelf, and says how many.
func (t *contest) sample(shelf *NodeSet, limit int) (judged int) {
	c := t.cluster
	for _, blocks := range [...][]int{t.blocks[t.start:], t.blocks[:t.start]} {
		for _, block := range blocks {
			nodes := t.among(block, shelf.word(block)&^c.scratch.seen.word(block))
			for ; nodes != 0; nodes &= nodes - 1 {
				t.judge(c.nodes[block*blockSize+bits.TrailingZeros64(nodes)])
				if judged++; judged == limit {
					return judged
				}
			}
		}
	}
	return judged
}

func (t *contest) judge(n *Node) {
	c := t.cluster
	c.scratch.seen.Add(n)
	s := score{c.currentWorth(n) - c.worthAfter(n, t.need, t.host), n.freeDevices(), n.left.cpu}
	if t.best == nil || s.less(t.score) {
		t.best, t.score = n, s
	}
}
