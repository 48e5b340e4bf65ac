package faultsim

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// vacancy is the room that raylets have, found without any of the scheduler's logic.
type vacancy struct {
	*world
	open      []*node
	free      map[*node]*resources.Pool
	occupants []occupant
}

// nothingFits reports work that waits though there is room for it.
func (w *world) nothingFits(snapshot *scheduler.Snapshot) error {
	v := vacancy{world: w, free: map[*node]*resources.Pool{}, occupants: w.occupants()}
	for _, n := range w.nodes {
		if free := n.free(); n.alive && !n.books.Draining() {
			if n.splitsDevices() {
				free = free.Beyond(amounts(0, resources.MaxDevices))
			}
			v.open, v.free[n] = append(v.open, n), resources.NewPool(free)
		}
	}
	for _, waiter := range snapshot.Waiting {
		if v.fits(waiter.Work) {
			return fmt.Errorf("%s waits, though it fits", waiter.Work)
		}
	}
	return nil
}

func (v *vacancy) fits(work *scheduler.Work) bool {
	if work.Kind == scheduler.GroupKind {
		return v.fitsGroup(v.journal.groups[id.Group(work.ID)], nil)
	}
	r := work.Request
	return slices.ContainsFunc(v.open, func(n *node) bool {
		if r.Group != "" {
			return v.fitsBundle(r, n)
		}
		return (r.Affinity.Node == "" || r.Affinity.Soft || r.Affinity.Node == n.ID) && v.free[n].Fits(r.Need()) &&
			slices.ContainsFunc(r.Choices(), func(where resources.Where) bool { return v.admits(occupant{Work: work, node: n, where: where}) })
	})
}

func (v *vacancy) fitsBundle(r resources.Request, n *node) bool {
	for _, held := range n.books.Bundles() {
		one := resources.Request{Resources: r.Resources, Group: r.Group, Bundle: held.ID.Index}
		if (r.Bundle == resources.AnyBundle || r.Bundle == one.Bundle) && n.books.Available(one) && !n.splitsDevices() {
			return true
		}
	}
	return false
}

func (v *vacancy) admits(o occupant) bool {
	friends := slices.DeleteFunc(slices.Clone(v.occupants), func(other occupant) bool {
		return o.where.Together == "" || other.where.Together != o.where.Together || other.Namespace != o.Namespace
	})
	return o.where.Admits(o.node.Total, o.node.Labels) && !slices.ContainsFunc(v.occupants, o.offends) &&
		(len(friends) == 0 || slices.ContainsFunc(friends, func(friend occupant) bool { return o.beside(friend, o.where.Topology) }))
}

// fitsGroup tries every node for the next bundle, given those of the ones before.
func (v *vacancy) fitsGroup(g *scheduler.Group, chosen []*node) bool {
	next := len(chosen)
	if next == len(g.Asked.Bundles) || !lawful(g.Asked, chosen) {
		return lawful(g.Asked, chosen)
	}
	bundle := g.Asked.Bundles[next]
	strays := func(n *node) bool {
		return bundle.Where.Together != "" && g.Asked.Topology() == "" && next > 0 && n != chosen[0]
	}
	if survivor := g.BundleNodes()[next]; survivor != "" {
		return !strays(v.node(survivor)) && v.fitsGroup(g, append(chosen, v.node(survivor)))
	}
	return slices.ContainsFunc(v.open, func(n *node) bool {
		if strays(n) || !v.admits(occupant{Work: g.Work, node: n, where: bundle.Where}) {
			return false
		}
		grant, fits := v.free[n].Take(bundle.Resources)
		defer v.free[n].Give(grant)
		return fits && v.fitsGroup(g, append(chosen, n))
	})
}
