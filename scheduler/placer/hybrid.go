package placer

import (
	"math/bits"

	"github.com/raysched/raysched/resources"
)

const (
	fullLoad = 100
	// blindDraws bounds the draws that are made before all matches are ranked.
	blindDraws = 4
)

// loadOf returns Ray's score for a node: its highest utilisation of CPU, memory
// and object store, in whole percent, or zero below the spread threshold.
func (c *Cluster) loadOf(n *Node) int {
	store := share(n.Free.Free(resources.ObjectStoreMemory).Float(), n.objectStore)
	const rounding = 1e-9 // 1 - 0.9 is a little less than 0.1
	used := 1 - min(n.left.shareOf(n.size), store) + rounding
	if used < c.config.SpreadThreshold {
		return 0
	}
	return int(used * fullLoad)
}

// hybrid is Ray's default policy: the preferred node if no match has less load,
// or else one drawn from the k matches with the least.
//
// A match among the k least loaded of all nodes is also among the k least
// loaded matches, so a draw that ignores the query usually settles it.
func (c *Cluster) hybrid(q *query, near *Node) *Node {
	if len(q.blocks) == 0 {
		return nil
	}
	if !c.has(near) || !q.has(near) {
		near = nil
	} else if near.load == c.leastLoad() {
		return near
	}
	k := max(1, c.config.TopKAbsolute, int(float64(c.size())*c.config.TopKFraction))
	for range blindDraws {
		if n := c.byRank(c.random.IntN(k)); n != nil && q.has(n) && (near == nil || n.load < near.load) {
			return n
		}
	}
	return c.drawFromMatches(q, k, near)
}

func (c *Cluster) leastLoad() (load int) {
	for c.byLoad[load].count == 0 {
		load++
	}
	return load
}

// byRank returns the node that has rank others before it in order of load, or
// nil if there are too few.
func (c *Cluster) byRank(rank int) *Node {
	for load := range c.byLoad {
		set := &c.byLoad[load]
		if rank < set.count {
			return c.nodes[set.slotAt(rank)]
		}
		rank -= set.count
	}
	return nil
}

// found is the matches of one block.
type found struct {
	block int
	nodes uint64
}

func (c *Cluster) drawFromMatches(q *query, k int, near *Node) *Node {
	matches, count := c.scratch.found[:0], 0
	for _, block := range q.blocks {
		if nodes := q.matches(block); nodes != 0 {
			matches = append(matches, found{block, nodes})
			count += bits.OnesCount64(nodes)
		}
	}
	c.scratch.found = matches
	switch {
	case count == 0:
		return nil
	case near != nil && near.load == c.byRankAmong(matches, 0).load:
		return near
	}
	return c.byRankAmong(matches, c.random.IntN(min(k, count)))
}

// byRankAmong is [Cluster.byRank] among some nodes.
func (c *Cluster) byRankAmong(matches []found, rank int) *Node {
	for load := range c.byLoad {
		set := &c.byLoad[load]
		for i := 0; i < len(matches) && set.count > 0; i++ {
			m := matches[i]
			nodes := m.nodes & set.word(m.block)
			if rank < bits.OnesCount64(nodes) {
				return c.nodes[nthSlot(m.block, nodes, rank)]
			}
			rank -= bits.OnesCount64(nodes)
		}
	}
	return nil
}
