package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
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
			brief = "run it inside " + g.Work.String()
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
	var end []*scheduler.Work
	for i, t := range slices.Backward(candidates[:enough]) {
		if enough-i <= mostParts {
			if calm.enter(t); calm.fits(&e.query) {
				continue
			}
			calm.leave(t)
		}
		needed, end = append(needed, t), append(end, t.Work)
	}
	for _, t := range needed {
		calm.enter(t)
	}
	text := "end " + titles(end)
	if !slices.ContainsFunc(end, func(w *scheduler.Work) bool { return w.Kind != scheduler.GroupKind }) {
		text = "remove " + titles(end)
	}
	if brief != "" && !slices.ContainsFunc(e.d.Holders, func(h Holder) bool { return h.Leftover }) {
		e.suggest(Change{Brief: brief, Text: brief + ": " + text, End: end})
		return
	}
	e.suggest(Change{Brief: text, End: end})
}

// inTheWay orders the tenants that take what the work needs: node by node, from
// that with the fewest, and on each the leftovers and then the youngest first.
func (e *explainer) inTheWay(circle []*stake, nodes []int) []*tenant {
	need := e.query.sum()
	competes := func(s *stake) bool {
		taken := s.taken().Amounts
		return s.lasting && s.Work != e.Work && slices.ContainsFunc(need, func(a resources.Amount) bool { return taken.Get(a.Name) > 0 })
	}
	leftover := func(s *stake) bool { return e.Jobs[s.Job] != nil && e.Jobs[s.Job].Finished }
	var byNode [][]*stake
	for i := range nodes {
		if stakes := e.stakesOn(nodes[i:i+1], competes); len(stakes) > 0 {
			slices.SortFunc(stakes, func(a, b *stake) int { return cmp.Or(before(leftover(a), leftover(b)), cmp.Compare(b.Seq, a.Seq)) })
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

// suggestNodes finds how many new nodes, each enough for any part of the work,
// would make room.
func (e *explainer) suggestNodes() {
	kind, possible := e.nodeForWants()
	if _, bound := e.boundTo(); bound || !possible {
		return
	}
	calm := e.calm.get()
	var added []*placer.Node
	fitsWith := func(n int) bool {
		for len(added) < n {
			node := id.Node("new " + strconv.Itoa(len(added)))
			added = append(added, calm.add(node, kind.Resources, policy.NodeLabels(node, kind.Labels), resources.NewPool(kind.Resources)))
		}
		for ; len(added) > n; added = added[:len(added)-1] {
			calm.Remove(added[len(added)-1])
		}
		return n > 0 && calm.fits(&e.query)
	}
	defer fitsWith(0)
	if kind.Count, possible = fewest(len(e.query.shape()), fitsWith); !possible {
		return
	}
	brief := "add " + agree(kind.Count, "a node", count(kind.Count, "node"))
	has := []string{kind.Resources.String()}
	for _, key := range slices.Sorted(maps.Keys(kind.Labels)) {
		has = append(has, resources.Printable(key+"="+kind.Labels[key]))
	}
	text := fmt.Sprintf("%s with %s", brief, strings.Join(has, ", "))
	if e.verdict == Infeasible {
		brief = text
	}
	e.suggest(Change{Brief: brief, Text: text, Add: &kind})
}

// nodeForWants returns the smallest node that could take any one part of the work.
func (e *explainer) nodeForWants() (kind resources.NodeType, possible bool) {
	kind.Labels = resources.Labels{}
	for _, w := range e.wants {
		for _, a := range w.Resources {
			if resources.IsImplicit(a.Name) {
				continue
			}
			if strings.HasPrefix(a.Name, "node:") {
				return kind, false
			}
			whole := (a.Quantity + resources.One - 1) / resources.One * resources.One
			kind.Resources = kind.Resources.Max(resources.Vector{{Name: a.Name, Quantity: whole}})
		}
		if w.hardware == resources.WithAccelerators && kind.Resources.Accelerators() == 0 {
			kind.Resources = withAmount(kind.Resources, resources.GPU, resources.One)
		}
		for _, c := range w.ask.Selector {
			switch {
			case c.Key == resources.LabelNodeID:
			case c.Operator == resources.In && len(c.Values) > 0:
				kind.Labels[c.Key] = c.Values[0]
			case c.Operator == resources.Exists && kind.Labels[c.Key] == "":
				kind.Labels[c.Key] = "new"
			}
		}
	}
	return kind, len(kind.Resources) > 0
}
