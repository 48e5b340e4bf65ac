package scheduler

import (
	"fmt"
	"strings"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// This file places work inside groups.

// Unfit returns why a request can never run in this group, or nil. A nil group
// is one that has been removed and forgotten.
func (g *Group) Unfit(r resources.Request) error {
	switch {
	case g == nil:
		return fmt.Errorf("its placement group %s was removed", id.Short(r.Group))
	case g.State == placementgroup.Removed && g.Failure != "":
		return fmt.Errorf("its placement group failed and was removed: %s", strings.TrimSuffix(g.Failure, "."))
	case g.State == placementgroup.Removed:
		return fmt.Errorf("its placement %s was removed", g.Work)
	case r.Bundle >= len(g.Asked.Bundles):
		return fmt.Errorf("it asks for bundle %d, but %s has only bundles 0 to %d", r.Bundle, g.Work, len(g.Asked.Bundles)-1)
	case r.Bundle != resources.AnyBundle:
		if has := g.Asked.Bundles[r.Bundle].Resources; !resources.NewPool(has).Fits(r.Need()) {
			return fmt.Errorf("it needs %s, but bundle %d of %s has only %s", r.Need(), r.Bundle, g.Work, has)
		}
		return nil
	}
	var largest resources.Vector
	for i, b := range g.Asked.Bundles {
		if i > 0 && b.Resources.Equal(g.Asked.Bundles[i-1].Resources) {
			continue
		}
		if resources.NewPool(b.Resources).Fits(r.Need()) {
			return nil
		}
		largest = largest.Max(b.Resources)
	}
	return fmt.Errorf("it needs %s in one bundle, but no bundle of %s has that (at most %s)", r.Need(), g.Work, largest)
}

// Unfit returns why a request for a place in a group can never run, or nil.
func (s *Scheduler) Unfit(r resources.Request) error {
	if g := s.groups[r.Group]; g != nil {
		return g.Unfit(r)
	}
	return (*Group)(nil).Unfit(r)
}

func (s *Scheduler) chooseBundle(t *tenant) (spot, error) {
	r := t.work.Request
	if err := s.Unfit(r); err != nil {
		return spot{}, err
	}
	g := s.groups[r.Group]
	first, count := r.Bundle, 1
	if r.Bundle == resources.AnyBundle {
		first, count = g.nextBundle, len(g.Asked.Bundles)
	}
	for _, where := range r.Choices() {
		ask, err := s.board.Ask(t.work.Namespace, r.Need(), where)
		if err != nil {
			return spot{}, err
		}
		if avoided := t.avoided(); avoided != nil {
			ask.Avoid = append(ask.Avoid, avoided)
		}
		for i := range count {
			index := (first + i) % len(g.Asked.Bundles)
			if at, ok := s.spotIn(g, index, ask); ok {
				g.nextBundle, at.where = (index+1)%len(g.Asked.Bundles), where
				return at, nil
			}
		}
	}
	return spot{}, errNoRoom
}

func (s *Scheduler) spotIn(g *group, bundle int, ask placer.Ask) (spot, bool) {
	leg := g.reservation.LegOf(bundle)
	if leg == nil || leg.Phase != placementgroup.Committed {
		return spot{}, false
	}
	n := s.nodes[leg.Node]
	if !s.board.Open(&n.entry) || !ask.Admits(&n.entry) {
		return spot{}, false
	}
	books := s.booksOf(g, bundle, n)
	return spot{node: n, books: books, bundle: bundle}, books.pool.Fits(ask.Need)
}

// booksOf returns the ledger of a bundle on n. Most groups never need one.
func (s *Scheduler) booksOf(g *group, bundle int, n *node) *ledger {
	books := g.books[bundle]
	if books == nil {
		if g.books == nil {
			g.books = map[int]*ledger{}
		}
		books = new(newLedger(g.Asked.Bundles[bundle].Resources))
		books.observe(s.now, n.bundles[resources.BundleID{Group: id.Group(g.ID), Index: bundle}].Used)
		books.overlay()
		g.books[bundle] = books
	}
	return books
}

// observeBundles takes in what a node's new view says of the use of its bundles.
func (s *Scheduler) observeBundles(n *node) {
	for leg, stay := range n.legs {
		if leg.Phase != placementgroup.Committed {
			continue
		}
		for _, h := range leg.Holdings {
			bundle := resources.BundleID{Group: id.Group(stay.group.ID), Index: h.Bundle}
			used := n.bundles[bundle].Used
			if len(used) > 0 {
				s.markUsed(stay.group)
			}
			if books := stay.group.books[h.Bundle]; books != nil && books.observe(s.now, used) {
				s.bundleGained(bundle, books)
			}
		}
	}
}

func (s *Scheduler) bundleGained(bundle resources.BundleID, books *ledger) {
	books.overlay()
	s.queue.signal(bundle)
	s.queue.signal(resources.BundleID{Group: bundle.Group, Index: resources.AnyBundle})
}

// closeBundle ends the books of a bundle that is leaving n. The raylet kills and
// reports the workers inside, but a request that reached it after the cancel
// would wait there for ever, so those are withdrawn.
func (s *Scheduler) closeBundle(g *group, bundle int, n *node) {
	books := g.books[bundle]
	if books == nil {
		return
	}
	delete(g.books, bundle)
	s.withdrawRequests(n, func(l *lease) bool { return l.books == books })
}
