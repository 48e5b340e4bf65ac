package placer

import (
	"cmp"
	"math"
	"slices"

	"github.com/raysched/raysched/resources"
)

// breadth bounds the nodes that one decision compares.
type breadth struct {
	perShelf int
	slivers  int // with a partly used device that holds the request
	busy     int // further busy ones
	idle     int
	misses   int // blocks without a match, after which a shelf is given up
}

var (
	fullBreadth = breadth{perShelf: 4, slivers: 32, busy: 24, idle: kindShelves, misses: 16}
	// narrowBreadth is for each of the many bundles of a large gang.
	narrowBreadth = breadth{perShelf: 1, slivers: 1, busy: 1, idle: 1, misses: 4}
)

// contestsPerBlock is how slowly the start of the samples moves. It must move,
// or nodes that suit nothing would fill every sample; but nodes that were judged
// a moment ago are much cheaper to judge again.
const contestsPerBlock = 16

// contest finds the node on which a request does the least harm.
type contest struct {
	*query
	claim  claim
	misses int
	start  int // the block at which each shelf is first looked at
	best   *Node
	score  score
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
	if len(q.blocks) == 0 {
		return nil
	}
	c.scratch.seen.clear()
	c.contests++
	t := contest{query: q, claim: c.claimOf(need), misses: b.misses, start: c.contests / contestsPerBlock % len(c.blocks)}
	devices := t.claim.devices
	if devices > 0 && devices < resources.One {
		t.visit(sliverShelf(devices), firstWholeShelf, b.perShelf, b.slivers)
	}
	t.visit(wholeShelf(int((devices+resources.One-1)/resources.One)), firstKindShelf, b.perShelf, b.busy)
	t.start = 0 // idle nodes are used in order
	t.visit(firstKindShelf, shelfCount, 1, b.idle)
	if t.best == nil {
		return q.first()
	}
	return t.best
}

// visit judges matches on a range of shelves.
func (t *contest) visit(from, to, perShelf, total int) {
	for shelf := from; shelf < to && total > 0; shelf++ {
		if nodes := &t.cluster.shelves.sets[shelf]; len(nodes.blocks) > 0 {
			total -= t.sample(nodes, min(perShelf, total))
		}
	}
}

// sample judges up to limit new matches of one shelf, and says how many.
func (t *contest) sample(shelf *postings, limit int) (judged int) {
	c, blocks, misses := t.cluster, shelf.blocks, 0
	if len(t.blocks) < len(blocks) {
		blocks = t.blocks
	}
	start, _ := slices.BinarySearch(blocks, t.start)
	for i := 0; i < len(blocks) && misses < t.misses; i++ {
		block := blocks[(start+i)%len(blocks)]
		shelved := shelf.get(block) &^ c.scratch.seen.word(block) & t.inScope(block)
		nodes := t.among(block, shelved)
		if nodes == 0 && shelved != 0 {
			misses++
		}
		for n := range c.members(block, nodes) {
			t.judge(n)
			if judged++; judged == limit {
				return judged
			}
		}
	}
	return judged
}

func (t *contest) judge(n *Node) {
	c := t.cluster
	c.scratch.seen.Add(n)
	s := score{c.loss(n, t.claim), n.freeDevices(), n.left.cpu}
	if t.best == nil || s.less(t.score) {
		t.best, t.score = n, s
	}
}
