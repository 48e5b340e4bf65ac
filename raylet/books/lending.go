package books

import (
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Block frees a granted lease's CPUs, as a raylet does while the task waits for
// another's result. It keeps all else.
func (b *Books) Block(key id.Lease) {
	for _, p := range b.partsOf(key) {
		if cpus := p.grant.Amounts.Get(resources.CPU); cpus > 0 {
			p.lent = resources.Vector{{Name: resources.CPU, Quantity: cpus}}
			p.grant.Amounts = p.grant.Amounts.Beyond(p.lent)
			p.pool.Give(resources.Grant{Amounts: p.lent})
			b.changes++
		}
	}
	b.dispatch()
}

// Unblock takes the CPUs back at once. If others have them, the node is
// over-committed until some work ends.
func (b *Books) Unblock(key id.Lease) {
	for _, p := range b.partsOf(key) {
		if p.lent != nil {
			p.pool.Claim(resources.Grant{Amounts: p.lent})
			p.grant.Amounts, p.lent = p.grant.Amounts.Plus(p.lent), nil
			b.changes++
		}
	}
}

func (b *Books) partsOf(key id.Lease) (parts []*part) {
	if l := b.leases[key]; l != nil {
		for i := range l.parts {
			parts = append(parts, &l.parts[i])
		}
	}
	return parts
}
