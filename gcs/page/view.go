package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// How much of each list a view has. A search reaches the rest.
const (
	gaugesShown       = 8
	explanationsShown = 8
	nodesShown        = 24
	devicesShown      = 32
	groupsShown       = 10
	bundlesShown      = 16
	tenantsShown      = 4
	happeningsShown   = 40
)

// view is what the page shows. The script reads its fields under their Go names.
type view struct {
	Counts struct{ Nodes, Groups, Actors int }
	Usage  []gauge

	Verdicts     map[diagnosis.Verdict]int
	Explanations some[explanation]
	// Map is left out while there is a card for each node.
	Map     []*band
	Nodes   some[nodeCard]
	Groups  some[groupCard]
	History some[leader.Happening]
}

// some is the start of a list, and how much follows.
type some[T any] struct {
	Shown []T
	More  int
}

// first shows up to limit items.
func first[T, Shown any](items []T, limit int, show func(T) Shown) some[Shown] {
	limit = min(limit, len(items))
	list := some[Shown]{Shown: make([]Shown, limit), More: len(items) - limit}
	for i := range limit {
		list.Shown[i] = show(items[i])
	}
	return list
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (s *survey) view(wanted search) *view {
	v := &view{Usage: gauges(s.usage, nil)}
	v.Counts.Nodes, v.Counts.Groups, v.Counts.Actors = len(s.nodes), len(s.groups), s.actors

	summary := s.SummaryOf(wanted.work, explanationsShown)
	v.Verdicts, v.Explanations = summary.Counts, first(summary.Diagnoses, explanationsShown, s.explain)
	v.Explanations.More = summary.Omitted

	nodes := filter(s.nodes, func(n *node) bool { return n.matches(wanted) })
	if v.Nodes = first(nodes, nodesShown, func(n *node) nodeCard { return n.card(wanted) }); v.Nodes.More > 0 {
		v.Map, v.Nodes = bands(nodes), some[nodeCard]{Shown: []nodeCard{}}
	}
	groups := filter(s.groups, func(g *group) bool {
		return slices.ContainsFunc(g.bundles, func(b bundle) bool { return b.matches(wanted) })
	})
	v.Groups = first(groups, groupsShown, func(g *group) groupCard { return s.groupCard(g, wanted) })

	history := filter(s.history, func(h leader.Happening) bool { return wanted.prose(h.Text) })
	v.History = first(history, happeningsShown, func(h leader.Happening) leader.Happening { return h })
	return v
}

// gauge is a resource in three parts: used, reserved but idle, and free.
type gauge struct {
	Resource, Total string
	Parts           [3]float64
	Words           [3]string
	Devices         [][3]float64 `json:",omitempty"`
}

// gauges shows the resources that matter most, and given their node, its devices.
func gauges(usage []*apipb.Usage, n *node) []gauge {
	return first(ranked(usage), gaugesShown, func(u *apipb.Usage) gauge {
		g := gauge{
			Resource: resources.Printable(u.Resource), Total: resources.FormatUnits(u.Resource, u.Total),
			Parts: [3]float64{u.Used, u.ReservedIdle, u.Free},
		}
		for i, part := range g.Parts {
			g.Words[i] = resources.FormatUnits(u.Resource, part)
		}
		if n != nil && len(u.FreeByDevice) <= devicesShown {
			g.Devices = n.devices(u)
		}
		return g
	}).Shown
}

// ranked puts CPUs, accelerators and memory first, and leaves out the object store,
// which work does not ask for.
func ranked(usage []*apipb.Usage) []*apipb.Usage {
	rank := func(u *apipb.Usage) int {
		return slices.Index([]bool{u.Resource == resources.CPU, resources.IsAccelerator(u.Resource), u.Resource == resources.Memory, true}, true)
	}
	usage = filter(usage, func(u *apipb.Usage) bool { return u.Resource != resources.ObjectStoreMemory })
	slices.SortStableFunc(usage, func(a, b *apipb.Usage) int { return cmp.Compare(rank(a), rank(b)) })
	return usage
}

// mention is Count pieces of work by one name, and what they have or ask for.
type mention struct {
	Kind, Name, Job string
	Count           int
	Amounts         string
}

func mentionOf(w *scheduler.Work, count int, amounts string) mention {
	return mention{w.Kind.String(), w.Title(), w.Job.String(), count, amounts}
}

// mentionTenants puts those that the search is for first.
func mentionTenants(tenants []tenant, wanted search) some[mention] {
	matching := filter(tenants, func(t tenant) bool { return wanted.work(t.Work) })
	others := filter(tenants, func(t tenant) bool { return !wanted.work(t.Work) })
	return first(append(matching, others...), tenantsShown, func(t tenant) mention { return mentionOf(t.Work, 1, t.holds.String()) })
}

type explanation struct {
	Work             mention
	Verdict          diagnosis.Verdict
	Reason           diagnosis.Reason
	Age, Cause, Fate string
	Nodes            []diagnosis.Tally
	Holders          some[mention]
	Changes          []string
}

func (s *survey) explain(d diagnosis.Diagnosis) explanation {
	e := explanation{
		Work: mentionOf(d.Work, d.Count, d.Asks), Verdict: d.Verdict, Reason: d.Reason, Age: s.age(d.Since),
		Cause: d.Cause, Fate: d.Fate, Nodes: d.Nodes,
		Holders: first(d.Holders, len(d.Holders), func(h diagnosis.Holder) mention {
			m := mentionOf(h.Work, h.Count, h.Holds.String())
			m.Name = h.Title()
			return m
		}),
	}
	e.Holders.More = d.OtherHolders
	for _, change := range d.Changes {
		e.Changes = append(e.Changes, change.Text)
	}
	return e
}

func (s *survey) age(since time.Time) string {
	return diagnosis.Span(s.Now.Sub(cmp.Or(since, s.Now)).Truncate(time.Second))
}

type nodeCard struct {
	Name, Type, State string
	Usage             []gauge
	Bundles           some[bundleRow]
	Outside           some[mention]
}

func (n *node) card(wanted search) nodeCard {
	bundles := filter(n.bundles, func(b *bundle) bool { return b.matches(wanted) })
	card := nodeCard{
		Name: n.Name, Type: resources.Printable(n.Type), State: n.State, Usage: gauges(n.Resources, n),
		Bundles: first(bundles, tenantsShown, func(b *bundle) bundleRow { return b.row(wanted) }),
		Outside: mentionTenants(n.outside, wanted),
	}
	card.Bundles.More = len(n.bundles) - len(card.Bundles.Shown)
	return card
}

type groupCard struct {
	Work                 mention
	State, Strategy, Age string
	Bundles              some[bundleRow]
}

func (s *survey) groupCard(g *group, wanted search) groupCard {
	bundles := filter(g.bundles, func(b bundle) bool { return b.matches(wanted) })
	card := groupCard{
		Work: mentionOf(g.Work, 1, g.Asked.Sum().String()), State: g.State.String(), Strategy: g.Asked.Strategy.String(), Age: s.age(g.Arrived),
		Bundles: first(bundles, bundlesShown, func(b bundle) bundleRow { return b.row(wanted) }),
	}
	card.Bundles.More = len(g.bundles) - len(card.Bundles.Shown)
	return card
}

type bundleRow struct {
	Group, Node, Amounts string
	Index                int
	Tenants              some[mention]
}

func (b *bundle) row(wanted search) bundleRow {
	row := bundleRow{
		Group: b.group.Title(), Index: b.index, Amounts: b.group.Asked.Bundles[b.index].Resources.String(),
		Tenants: mentionTenants(b.tenants, wanted),
	}
	if b.node != nil {
		row.Node = b.node.Name
	}
	return row
}
