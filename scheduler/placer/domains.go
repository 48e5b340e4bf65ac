package placer

import (
	"cmp"
	"iter"
	"slices"
)

// domainBatch is how many domains are compared to find a tight one.
const domainBatch = 64

// domains yields the sets of nodes to which the gang could be confined, or just
// nil if it has no Domain. Only those with room for its hardest unit are looked
// at, and those with the least room come first.
func (p *plan) domains() iter.Seq[*postings] {
	return func(yield func(*postings) bool) {
		switch {
		case p.Domain == "":
			yield(nil)
		case len(p.Survivors) > 0:
			if domain := p.survivorsDomain(); domain != nil {
				yield(domain)
			}
		default:
			var seen NodeSet
			for batch := p.nextDomains(&seen); len(batch) > 0; batch = p.nextDomains(&seen) {
				for _, domain := range batch {
					if !yield(domain.nodes) {
						return
					}
				}
			}
		}
	}
}

// survivorsDomain returns nil unless all survivors lie in one domain.
func (p *plan) survivorsDomain() *postings {
	value := p.Survivors[0].Labels[p.Domain]
	for _, n := range p.Survivors {
		if own, found := n.Labels[p.Domain]; !found || own != value {
			return nil
		}
	}
	return p.cluster.labelled(p.Domain, value)
}

type domainRoom struct {
	nodes *postings
	room  float64
}

// nextDomains returns a batch of domains that are not yet seen, tightest first.
func (p *plan) nextDomains(seen *NodeSet) (batch []domainRoom) {
	c, hardest := p.cluster, &p.classes[0].unit
	q := hardest.require(c.admit(hardest.Ask).within(c.carriers(p.Domain)), p.bounds)
	for _, block := range q.blocks {
		for len(batch) < domainBatch {
			unseen := q.among(block, ^seen.word(block))
			if unseen == 0 {
				break
			}
			domain := c.labelled(p.Domain, c.nodes[nthSlot(block, unseen, 0)].Labels[p.Domain])
			for i, b := range domain.blocks {
				seen.include(b, domain.values[i])
			}
			batch = append(batch, domainRoom{domain, q.roomIn(domain)})
		}
	}
	slices.SortStableFunc(batch, func(a, b domainRoom) int { return cmp.Compare(a.room, b.room) })
	return batch
}

// roomIn returns how much of the lead resource the matches in a domain have.
func (q *query) roomIn(domain *postings) (units float64) {
	if lead := q.lead(); lead != nil {
		for i, block := range domain.blocks {
			units += lead.get(block).sum(q.among(block, domain.values[i]))
		}
	}
	return units
}
