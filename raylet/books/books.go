// Package books is the accounting of one stock raylet: its bundles, its leases
// and the view that it reports.
//
// It is pure and deterministic, with no network, clock or goroutines, so a
// simulation can drive it as well as a server. It refuses what does not fit and
// shares no logic with the scheduler that it checks. Calls that decide the fate
// of leases leave [Outcome] values, which [Books.Outcomes] hands over.
//
// A Books is not safe for concurrent use.
package books

import (
	"errors"
	"fmt"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Books holds one node's accounts.
type Books struct {
	node   id.Node
	total  resources.Vector
	labels resources.Labels

	pool     *resources.Pool
	groups   map[id.Group][]*bundle        // each sorted by index
	stale    map[id.Group]resources.Vector // see noteStale
	leases   map[id.Lease]*lease
	queue    []*lease // the leases not yet granted, oldest first
	outside  []*resources.Grant
	draining bool

	arrivals uint64
	changes  uint64
	refusals Refusals
	outcomes []Outcome
}

// Refusals counts the requests for which a node had no room.
type Refusals struct {
	Prepares, Leases int
}

// New returns the books of an empty node.
func New(node id.Node, total resources.Vector, labels resources.Labels) *Books {
	return &Books{
		node: node, total: total, labels: labels,
		pool:   resources.NewPool(total),
		groups: map[id.Group][]*bundle{},
		stale:  map[id.Group]resources.Vector{},
		leases: map[id.Lease]*lease{},
	}
}

// Refusals returns how often the node has refused so far.
func (b *Books) Refusals() Refusals { return b.refusals }

// Changes rises whenever a raylet would send a new view, even one that ends up
// equal to the last.
func (b *Books) Changes() uint64 { return b.changes }

// Idle reports whether nothing is reserved or running.
func (b *Books) Idle() bool {
	return len(b.groups) == 0 && len(b.leases) == len(b.queue) && len(b.outside) == 0
}

// Drain makes the node take no new work. What runs there carries on.
func (b *Books) Drain() {
	b.draining = true
	b.changes++
}

// Draining reports whether [Books.Drain] has been called.
func (b *Books) Draining() bool { return b.draining }

// Occupy takes resources as tasks do that raylets place among themselves, of
// which the GCS learns only through the view. It reports false if they are not
// free. Calling release again does nothing.
func (b *Books) Occupy(amounts resources.Vector) (release func(), ok bool) {
	grant, ok := b.pool.Take(amounts)
	if !ok {
		return nil, false
	}
	b.outside = append(b.outside, &grant)
	b.changes++
	return func() {
		if i := slices.Index(b.outside, &grant); i >= 0 {
			b.outside = slices.Delete(b.outside, i, i+1)
			b.pool.Give(grant)
			b.changes++
			b.dispatch()
		}
	}, true
}

// Check adds up every holding afresh, and reports a node, bundle or device that
// has given out more than it has, or whose free amounts have drifted.
func (b *Books) Check() error {
	held := map[*resources.Pool][]resources.Grant{}
	for _, grant := range b.outside {
		held[b.pool] = append(held[b.pool], *grant)
	}
	for _, l := range b.leases {
		for _, part := range l.parts {
			held[part.pool] = append(held[part.pool], part.grant)
		}
	}
	var problems []error
	for _, bundle := range b.sortedBundles() {
		held[b.pool] = append(held[b.pool], bundle.grant)
		if !bundle.committed() {
			continue
		}
		if err := balance(bundle.pool, bundle.capacity(), held[bundle.pool]); err != nil {
			problems = append(problems, fmt.Errorf("bundle %d of group %s: %w", bundle.ID.Index, bundle.ID.Group, err))
		}
	}
	return errors.Join(append(problems, balance(b.pool, b.total, held[b.pool]))...)
}

func balance(pool *resources.Pool, total resources.Vector, grants []resources.Grant) error {
	fresh := resources.NewPool(total)
	for _, grant := range grants {
		fresh.Claim(grant)
	}
	for _, a := range total {
		free, devices := fresh.Free(a.Name), fresh.Devices(a.Name)
		switch {
		case free < 0 || len(devices) > 0 && slices.Min(devices) < 0:
			return fmt.Errorf("%q is over-committed", a.Name)
		case free != pool.Free(a.Name) || !slices.Equal(devices, pool.Devices(a.Name)):
			return fmt.Errorf("%s of %q is free, but the holdings leave %s", pool.Free(a.Name), a.Name, free)
		}
	}
	return nil
}
