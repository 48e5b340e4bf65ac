package scheduler

import "github.com/raysched/raysched/resources"

// supposition changes the board for the length of a question.
type supposition struct {
	s     *Scheduler
	real  map[*node]resources.Pool
	ended []*group
}

func (s *Scheduler) suppose() *supposition {
	return &supposition{s: s, real: map[*node]resources.Pool{}}
}

// replace supposes that a node has another pool.
func (p *supposition) replace(n *node, pool *resources.Pool) {
	if _, replaced := p.real[n]; !replaced {
		p.real[n] = *n.pool
	}
	*n.pool = *pool
	p.s.board.Changed(&n.entry)
}

// give supposes that a grant is free.
func (p *supposition) give(n *node, grant resources.Grant) {
	if _, replaced := p.real[n]; !replaced {
		p.replace(n, n.pool.Clone())
	}
	n.pool.Give(grant)
}

// end supposes that a group has given up its bundles.
func (p *supposition) end(g *group) {
	p.ended = append(p.ended, g)
	for n, h := range p.s.holdings(g) {
		p.give(n, h.Grant)
		p.s.board.Leave(&n.entry, g.Namespace, g.tenancy(h.Bundle))
	}
}

// endTasks supposes that all tasks outside groups have ended.
func (p *supposition) endTasks() {
	for _, n := range p.s.nodes {
		p.give(n, n.overlaid)
		for l := range n.leases {
			if l.Work.Kind == TaskKind && l.books == &n.ledger {
				p.give(n, l.Grant)
			}
		}
	}
}

func (p *supposition) undo() {
	for _, n := range inOrder(p.real) {
		*n.pool = p.real[n]
		p.s.board.Changed(&n.entry)
	}
	for _, g := range p.ended {
		for n, h := range p.s.holdings(g) {
			p.s.board.Enter(&n.entry, g.Namespace, g.tenancy(h.Bundle))
		}
	}
}
