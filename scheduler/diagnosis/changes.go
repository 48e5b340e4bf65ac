package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
)

// This file finds changes that would let work run. None is suggested untried.

// suggestAsking suggests another request, if that would fare better.
func (e *explainer) suggestAsking(q *query, brief, text string) {
	if q.placed != nil || q.isGroup() && q.group.Check() != nil {
		return // a group that has been placed cannot be asked for anew
	}
	change := Change{Brief: brief, Text: text, Request: &q.one, Partial: !e.calm.get().fits(q)}
	if q.isGroup() {
		change.Request, change.Group = nil, &q.group
	}
	if !change.Partial || e.verdict == Infeasible && e.attainable(q) {
		e.suggest(change)
	}
}

// attainable reports whether a query fits the cluster at its largest.
func (e *explainer) attainable(q *query) bool {
	_, outcome := e.foresee(e.class, q, grown)
	return outcome == placer.Solved
}

func (e *explainer) suggestLess(resource string, most resources.Quantity) {
	if e.query.group.Strategy == resources.StrictPack && len(e.query.group.Bundles) > 1 {
		return
	}
	less := e.query.edited(func(b *resources.Bundle) {
		b.Resources = withAmount(b.Resources, resource, min(b.Resources.Get(resource), most))
	})
	brief := fmt.Sprintf("ask for at most %s", resources.Amount{Name: resource, Quantity: most})
	if less.isGroup() {
		brief += " in a bundle"
	}
	e.suggestAsking(less, brief, "")
}

func (q *query) withoutTopology() *query {
	return q.edited(func(b *resources.Bundle) { b.Where.Topology = "" })
}

// suggestLoosening tries the work without a strict strategy, a topology or a pin.
func (e *explainer) suggestLoosening() {
	loose := e.query
	switch loose.group.Strategy {
	case resources.StrictPack:
		loose.group.Strategy = resources.Pack
	case resources.StrictSpread:
		loose.group.Strategy = resources.Spread
	}
	if loose.group.Strategy != e.query.group.Strategy {
		e.suggestAsking(&loose, fmt.Sprintf("use %s instead of %s", loose.group.Strategy, e.query.group.Strategy), "")
	}
	if e.wants[0].Where.Topology != "" {
		e.suggestAsking(e.query.withoutTopology(), "drop "+resources.RuleTopology, "")
	}
	if e.query.one.Affinity.Node != "" {
		unpinned := e.query
		unpinned.one.Affinity = resources.Affinity{}
		e.suggestAsking(&unpinned, "let it run on another node", "")
	}
}

func (e *explainer) suggestFewerBundles() {
	bundles := e.query.group.Bundles
	first := func(n int) *query {
		q := e.query
		q.group.Bundles = bundles[:n]
		return &q
	}
	if len(bundles) < 2 || e.query.placed != nil {
		return
	}
	most := sort.Search(len(bundles)-1, func(n int) bool { return !e.attainable(first(n + 1)) })
	switch {
	case most == 0:
	case len(e.wants) == 1:
		e.suggestAsking(first(most), "ask for at most "+count(most, "bundle"), "")
	default:
		e.suggestAsking(first(most), "leave out its last "+agree(len(bundles)-most, "bundle", count(len(bundles)-most, "bundle")), "")
	}
}

// suggestJoining suggests running the work inside a group of its job that is in its way.
func (e *explainer) suggestJoining(holders []Holder) {
	for _, h := range holders[:min(len(holders), listedHolders)] {
		if e.query.isGroup() || h.Work.Kind != scheduler.GroupKind || h.Work.Job != e.Job && e.Job != "" || e.Request.Affinity.Node != "" {
			continue
		}
		g, inside := e.groupOf(h.Work), e.query.one
		inside.Group, inside.Bundle = id.Group(g.ID), resources.AnyBundle
		if best, _ := e.bestBerth(g, e.Namespace, inside); best != roomy || g.State != placementgroup.Created {
			continue
		}
		brief := "run it inside the group"
		if len(holders) > 1 {
			brief = "run it inside " + title(g.Work)
		}
		text := fmt.Sprintf("run it inside %s: scheduling_strategy=PlacementGroupSchedulingStrategy(group)", g.Work)
		e.suggest(Change{Brief: brief, Text: text, Request: &inside})
		return
	}
}

// suggestEnding finds few groups and actors whose end would make room: those in the
// work's circles, and those on the nodes that suit it. brief may be empty.
func (e *explainer) suggestEnding(circle []*stake, nodes []int, brief string) {
	calm, candidates := e.calm.get(), e.inTheWay(circle, nodes)
	gone := 0
	fitsWithout := func(n int) bool {
		for ; gone < n; gone++ {
			calm.leave(candidates[gone])
		}
		for ; gone > n; gone-- {
			calm.enter(candidates[gone-1])
		}
		return calm.fits(&e.query)
	}
	enough, found := fewest(len(candidates), fitsWithout)
	if !found {
		fitsWithout(0)
		return
	}
	var needed []*tenant
	for i, t := range slices.Backward(candidates[:enough]) {
		if enough-i <= mostParts {
			if calm.enter(t); calm.fits(&e.query) {
				continue
			}
			calm.leave(t)
		}
		needed = append(needed, t)
	}
	for _, t := range needed {
		calm.enter(t)
	}
	change := e.ending(needed)
	if brief != "" && !slices.ContainsFunc(e.d.Holders, func(h Holder) bool { return h.Leftover }) {
		change.Brief, change.Text = brief, brief+": "+change.Text
	}
	e.suggest(change)
}

// ending returns the change that ends some groups and actors.
func (e *explainer) ending(tenants []*tenant) Change {
	var change Change
	var precisely []string
	verb, alike := "remove ", true
	for _, t := range tenants {
		name := title(t.Work)
		if t.Kind == scheduler.ActorKind {
			verb, name = "end ", name+" on node "+e.Nodes[t.stakes[0].node].Title()
		}
		change.End, precisely = append(change.End, t.Work), append(precisely, name)
		alike = alike && t.Kind == scheduler.ActorKind && t.Name == "" && t.Function == tenants[0].Function
	}
	change.Brief, change.Text = verb+titles(change.End), verb+some(precisely, len(tenants))
	if alike {
		change.Brief = verb + count(len(tenants), strings.TrimSpace(resources.Printable(tenants[0].Function)+" actor"))
	}
	return change
}

// inTheWay orders the tenants that take what the work needs: node by node, from
// that with the fewest, and on each the leftovers and then the youngest first.
func (e *explainer) inTheWay(circle []*stake, nodes []int) []*tenant {
	need, parent := e.query.sum(), e.parentGroup()
	competes := func(s *stake) bool {
		taken := s.taken().Amounts
		// Removing the group that the work's creator runs in would end the work too.
		return s.lasting && s.Work != e.Work && s.Work != parent && slices.ContainsFunc(need, func(a resources.Amount) bool { return taken.Get(a.Name) > 0 })
	}
	leftover := func(s *stake) bool { return e.Jobs[s.Job] != nil && e.Jobs[s.Job].Finished }
	var byNode [][]*stake
	for i := range nodes {
		if stakes := e.stakesOn(nodes[i:i+1], competes); len(stakes) > 0 {
			slices.SortFunc(stakes, func(a, b *stake) int { return cmp.Or(trueFirst(leftover(a), leftover(b)), cmp.Compare(b.Seq, a.Seq)) })
			byNode = append(byNode, stakes)
		}
	}
	slices.SortStableFunc(byNode, func(a, b []*stake) int { return cmp.Compare(len(a), len(b)) })
	var tenants []*tenant
	seen := map[*tenant]bool{}
	for _, stakes := range append([][]*stake{circle}, byNode...) {
		for _, s := range stakes {
			if !seen[s.tenant] {
				seen[s.tenant], tenants = true, append(tenants, s.tenant)
			}
		}
	}
	return tenants
}

// fewest returns a small n from 1 to most for which enough is true, and has called
// it with that n last. It tries small numbers first, as they cost least.
func fewest(most int, enough func(n int) bool) (int, bool) {
	low, high := 0, min(1, most)
	for !enough(high) {
		if high == most {
			return 0, false
		}
		low, high = high, min(2*high, most)
	}
	n := low + 1 + sort.Search(high-low-1, func(i int) bool { return enough(low + 1 + i) })
	return n, most > 0 && enough(n)
}
