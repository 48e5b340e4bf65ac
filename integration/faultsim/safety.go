package faultsim

import (
	"slices"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file has the checks that hold at every moment.

// occupant is a bundle or a lease that the stored records put on a node.
type occupant struct {
	*scheduler.Work
	node  *node
	where resources.Where
	grant resources.Grant // empty inside a group
}

func (w *world) occupants() []occupant {
	var all []occupant
	for _, g := range w.journal.groups {
		for _, leg := range g.Legs {
			for _, h := range leg.Holdings {
				n, bundle := w.node(leg.Node), resources.BundleID{Group: id.Group(g.ID), Index: h.Bundle}
				// Of a removed group's cancels, only the end of the last is logged.
				if _, held := n.find(bundle); g.State != placementgroup.Removed || held && !w.tainted[bundle.Group] {
					all = append(all, occupant{g.Work, n, g.Asked.Bundles[h.Bundle].Where, h.Grant})
				}
			}
		}
	}
	for _, l := range w.journal.leases {
		o := occupant{Work: l.Work, node: w.node(l.Node), where: l.Where}
		if l.Bundle == resources.AnyBundle {
			o.grant = l.Grant
		}
		all = append(all, o)
	}
	return slices.DeleteFunc(all, func(o occupant) bool { return !o.node.alive })
}

func (n *node) find(bundle resources.BundleID) (books.HeldBundle, bool) {
	for _, held := range n.books.Bundles() {
		if held.ID == bundle {
			return held, true
		}
	}
	return books.HeldBundle{}, false
}

func (o occupant) beside(other occupant, topology string) bool {
	return o.node == other.node || topology != "" && o.node.Labels[zoneLabel] == other.node.Labels[zoneLabel]
}

func (o occupant) offends(other occupant) bool {
	return o.where.Apart != "" && o.where.Apart == other.where.Apart && o.Namespace == other.Namespace && o.ID != other.ID &&
		o.beside(other, o.where.Topology+other.where.Topology)
}

// checkRoom holds what is stored about a node against its size and its work's
// selectors.
func (w *world) checkRoom(n *node) {
	all, pool := w.occupants(), resources.NewPool(n.Total)
	for _, o := range all {
		if o.node != n {
			continue
		}
		if !o.where.Admits(n.Total, n.Labels) {
			w.fail("%s is on node %s against its selector %s", o.Work, n.Title(), o.where)
		}
		if at := slices.IndexFunc(all, o.offends); at >= 0 {
			w.fail("%s and %s are not kept apart", o.Work, all[at].Work)
		}
		if o.Kind == scheduler.TaskKind { // whose CPU may seem to be lent
			o.grant.Amounts = o.grant.Amounts.Beyond(amounts(resources.MaxUnits, 0))
		}
		pool.Claim(o.grant)
	}
	if pool.Free(resources.CPU) < 0 || slices.ContainsFunc(pool.Devices(resources.GPU), func(free resources.Quantity) bool { return free < 0 }) {
		w.fail("node %s is over-committed", n.Title())
	}
}

// storedPhase returns that of the leg which puts a bundle on a node, or zero.
func (w *world) storedPhase(bundle resources.BundleID, n *node) placementgroup.Phase {
	if g := w.journal.groups[bundle.Group]; g != nil {
		for _, leg := range g.Legs {
			if leg.Node == n.ID && slices.Contains(bundlesOf(bundle.Group, leg), bundle) {
				return leg.Phase
			}
		}
	}
	return 0
}

// checkNoLeak requires a group's record to account for all that raylets hold of it.
func (w *world) checkNoLeak(group id.Group) {
	for _, n := range w.nodes {
		for _, held := range n.books.Bundles() {
			if held.ID.Group == group && n.alive && !w.tainted[group] && w.storedPhase(held.ID, n) == 0 {
				w.fail("bundle %d of group %s has leaked on node %s", held.ID.Index, id.Short(group), n.Title())
			}
		}
	}
}

// checkWhole requires a group that is called ready to be so.
func (w *world) checkWhole(g *scheduler.Group) {
	if g.State != placementgroup.Created {
		return
	}
	var nodes []*node
	for i, nodeID := range g.BundleNodes() {
		n, bundle := w.node(nodeID), resources.BundleID{Group: id.Group(g.ID), Index: i}
		if held, _ := n.find(bundle); !held.Committed && !w.tainted[bundle.Group] {
			w.fail("%s is ready without its bundle %d", g.Work, i)
		}
		nodes = append(nodes, n)
	}
	if !lawful(g.Asked, nodes) {
		w.fail("%s breaks its strategy or its topology", g.Work)
	}
}

// lawful reports whether a group's bundles may lie on these nodes.
func lawful(g resources.GroupRequest, nodes []*node) bool {
	for i, n := range nodes {
		if g.Strategy == resources.StrictPack && n != nodes[0] ||
			g.Strategy == resources.StrictSpread && slices.Contains(nodes[:i], n) ||
			g.Topology() != "" && n.Labels[zoneLabel] != nodes[0].Labels[zoneLabel] {
			return false
		}
	}
	return true
}

// watchCurrentCall requires a call that is not stale to take only what is stored,
// and to destroy nothing that is wanted.
func (w *world) watchCurrentCall(n *node, serve func()) {
	before, refused := n.books.Bundles(), n.books.Refusals().Prepares
	serve()
	n.settle()
	after := n.books.Bundles()
	for _, held := range missingFrom(before, after) {
		w.checkNoLeak(held.ID.Group)
	}
	for _, held := range missingFrom(after, before) {
		switch phase := w.storedPhase(held.ID, n); {
		case n.books.Refusals().Prepares > refused:
			// A repeated prepare was refused, which undoes only a part of the first.
			w.tainted[held.ID.Group] = true
		case (phase == placementgroup.Committing || phase == placementgroup.Committed) && !w.tainted[held.ID.Group]:
			w.fail("bundle %d of group %s was destroyed on node %s, though wanted", held.ID.Index, id.Short(held.ID.Group), n.Title())
		}
	}
}

func (w *world) watchStaleCall(n *node, serve func()) {
	before := n.books.Bundles()
	serve()
	n.settle()
	after := n.books.Bundles()
	for _, held := range append(missingFrom(before, after), missingFrom(after, before)...) {
		w.tainted[held.ID.Group] = true
	}
}

func missingFrom(list, bundles []books.HeldBundle) []books.HeldBundle {
	return slices.DeleteFunc(slices.Clone(bundles), func(held books.HeldBundle) bool {
		return slices.ContainsFunc(list, func(listed books.HeldBundle) bool { return listed.ID == held.ID })
	})
}

func (w *world) checkAliveOnce(actor id.Actor) {
	lives := 0
	for _, n := range w.nodes {
		for _, lease := range n.books.Leases() {
			if n.alive && lease.Actor == actor && lease.Constructed {
				lives++
			}
		}
	}
	if lives > 1 {
		w.fail("actor %s is alive twice", id.Short(actor))
	}
}

// checkNothingLost holds what is stored against all that users have been told.
func (w *world) checkNothingLost() {
	j, u := w.journal, &w.users
	check := func(work *scheduler.Work, stored, ended bool) {
		if !stored && !j.forgotten[work.ID] {
			w.fail("%s was acknowledged, but is lost", work)
		}
		if stored && !ended && u.ended[work.ID] {
			w.fail("the end of %s was acknowledged, but is lost", work)
		}
	}
	for _, told := range u.groups {
		g := j.groups[id.Group(told.ID)]
		check(told.Work, g != nil, g != nil && g.State == placementgroup.Removed)
	}
	for _, told := range u.actors {
		a := j.actors[id.Actor(told.ID)]
		check(told.Work, a != nil, a != nil && a.Released)
	}
	for _, told := range u.granted {
		l := j.leases[told.ID]
		check(told.Work, l != nil && l.Worker != "", false)
	}
}
