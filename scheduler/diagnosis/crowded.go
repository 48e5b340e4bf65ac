package diagnosis

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/policy"
)

// This file explains work that would fit, were it not for other work.

// scarcity is how one resource stands on the nodes that suit some work. Sums are in
// units, since a cluster's memory overflows a quantity.
type scarcity struct {
	name                string
	needed, total, left float64
	// most is the largest amount that one node, or one request, can have.
	most float64
	// short counts the nodes that lack the resource, and slivered those of them
	// that have enough in sum.
	short, slivered int
}

// scarcest returns the resource that keeps the work off the most of some nodes.
func (e *explainer) scarcest(nodes []int, w *want, free func(node int) *resources.Pool) scarcity {
	var worst scarcity
	var largest []resources.Amount
	for i, needed := range e.query.sum() {
		s := scarcity{name: needed.Name, needed: needed.Quantity.Float()}
		each := resources.Amount{Name: s.name, Quantity: w.Resources.Get(s.name)}
		for _, node := range nodes {
			pool := free(node)
			s.total += capacity(e.Nodes[node].Total, s.name).Float()
			s.left += max(pool.Free(s.name), 0).Float()
			largest = pool.AppendLargest(largest[:0])
			s.most = max(s.most, resources.Vector(largest).Get(s.name).Float())
			if each.Quantity > 0 && !pool.Has(each) {
				if s.short++; pool.Free(s.name) >= each.Quantity {
					s.slivered++
				}
			}
		}
		if exhausted := trueFirst(s.exhausted(), worst.exhausted()); i == 0 || exhausted < 0 || exhausted == 0 && s.outranks(worst) {
			worst = s
		}
	}
	return worst
}

func (s scarcity) exhausted() bool { return s.left < s.needed-1e-6 }

func (s scarcity) outranks(other scarcity) bool {
	return s.short > other.short || s.short == other.short && s.needed*other.left >= other.needed*s.left
}

// share returns "all 28" or "26 of 28", with the resource's name if named is false.
func (s scarcity) share(named bool) string {
	total := units(s.name, s.total)
	if !named {
		total = resources.Format(s.name, s.total)
	}
	switch {
	case s.left > 0:
		return fmt.Sprintf("%s of %s", units(s.name, s.total-s.left), total)
	case s.total == 1:
		return "the only " + resources.Printable(s.name)
	}
	return "all " + total
}

// crowding returns who has a scarce resource, and how much of it they have.
func (e *explainer) crowding(nodes []int, s scarcity, holders []Holder, one, many string) string {
	text := e.holdersDo(holders, one, many) + " " + s.share(len(e.query.sum()) == 1 && !e.query.isGroup())
	_, bound := e.boundTo()
	switch {
	case bound:
		return text + " there"
	case e.hasElsewhere(s):
		return text + " on the " + agree(len(nodes), "one node", count(len(nodes), "node")) + " that could take it"
	}
	return text
}

// hasElsewhere reports whether nodes that do not suit the work have a resource too.
func (e *explainer) hasElsewhere(s scarcity) bool {
	var total float64
	for _, n := range e.Nodes {
		total += capacity(n.Total, s.name).Float()
	}
	return total > s.total
}

func (s scarcity) only() resources.Vector { return resources.Vector{{Name: s.name, Quantity: 1}} }

func (e *explainer) busy(needs string) {
	nodes := e.suitable()
	s := e.scarcest(nodes, e.hardest(), func(node int) *resources.Pool { return e.Nodes[node].Free })
	tasks := e.stakesOn(nodes, func(st *stake) bool { return !st.lasting && st.taken().Amounts.Get(s.name) > 0 })
	doing := "running tasks are using"
	if holders := e.noteHolders(tasks, s.only(), nil); len(holders) > 0 {
		doing = e.holdersDo(holders, "is using", "are using")
	}
	e.say(Busy, "%s and waits its turn: %s the %s. It starts when enough of them end", needs, doing, resources.Printable(s.name))
}

func (e *explainer) blocked() {
	w, nodes := e.hardest(), e.suitable()
	e.countNodes(w)
	alone := e.query.edited(func(b *resources.Bundle) { b.Where.Apart, b.Where.Together = "", "" })
	if circle := e.circleMembers(); len(circle) > 0 && e.calm.get().fits(alone) {
		e.keptOff(circle)
		e.suggestEnding(circle, nodes, "")
		e.suggestNodes()
		e.suggestAsking(alone, "drop that selector", "drop the selector "+circleRule(circle[0].where))
		return
	}
	s := e.scarcest(nodes, w, func(node int) *resources.Pool { return e.calm.get().nodes[node].Free })
	stakes := e.stakesOn(nodes, func(st *stake) bool { return st.lasting && st.taken().Amounts.Get(s.name) > 0 })
	parent := e.parentGroup()
	holders := e.noteHolders(stakes, s.only(), parent)
	e.outOfRoom(nodes, w, s, holders, parent)

	free := ""
	if !e.query.isGroup() && s.most < s.needed && s.slivered == 0 {
		free = "free " + resources.Format(s.name, s.needed-max(s.most, 0))
	}
	e.suggestEnding(e.circleMembers(), nodes, free)
	e.suggestNodes()
	e.suggestJoining(holders)
	e.suggestLoosening()
}

// outOfRoom says who holds a scarce resource, and why the rest is of no use.
func (e *explainer) outOfRoom(nodes []int, w *want, s scarcity, holders []Holder, parent *scheduler.Work) {
	reason, one, many := Reserved, "holds", "hold"
	isGroup := func(h Holder) bool { return h.Work.Kind == scheduler.GroupKind }
	if len(holders) > 0 && !slices.ContainsFunc(holders, func(h Holder) bool { return !isGroup(h) }) {
		one, many = "reserves", "reserve"
	}
	var rest, aside string
	switch {
	case s.left == 0:
	case s.slivered > 0 && e.query.group.Strategy != resources.StrictPack:
		reason, rest = Slivers, ", and what is left is slivers of different devices, which do not add up"
	case !e.query.isGroup() && s.most < s.needed && len(nodes) > 1:
		rest = fmt.Sprintf(", and no node has more than %s left", units(s.name, s.most))
	case !e.query.isGroup() && s.most >= s.needed:
		rest = ", and the nodes with enough left lack something else"
	case e.query.isGroup() && !s.exhausted():
		rest = ", and what is left does not lie so that the bundles fit"
		if room := e.roomFor(w); room < w.count && w.count > 1 {
			rest = fmt.Sprintf(", and what is left has room for only %d of them", room)
		}
	}
	switch {
	case len(holders) == 0 || reason == Slivers || holders[0].Work == e.Work:
	case holders[0].Work == parent && e.query.isGroup():
		reason = NestedGroup
		aside = fmt.Sprintf(". It was created from inside %s, whose room it cannot use: reserve less there, or run the work in those bundles", parent)
	case isGroup(holders[0]) && holders[0].Leftover:
		reason = LeftoverGroup
	case isGroup(holders[0]) && holders[0].Work.Job == e.Job:
		reason = OwnGroup
	}
	e.say(reason, "%s needs %s, but %s%s%s", e.subject(), e.needs(), e.crowding(nodes, s, holders, one, many), rest, aside)
}

// parentGroup returns the group in which the work's creator runs, if any.
func (e *explainer) parentGroup() *scheduler.Work {
	for _, l := range e.Leases {
		created := e.group != nil && e.group.Creator != "" && id.Actor(l.Work.ID) == e.group.Creator
		if l.Work.Request.Group != "" && (created || l.Worker != "" && l.Worker == e.Owner.Worker) {
			if g := e.groups.get()[l.Work.Request.Group]; g != nil {
				return g.Work
			}
		}
	}
	return nil
}

// circleMembers returns the lasting work that the work must keep away from, or be near.
func (e *explainer) circleMembers() []*stake {
	var circles []policy.Circle
	for _, p := range tallyBundles(e.query.shape()) {
		circles = append(circles, policy.Circles(e.Namespace, p.Where)...)
	}
	if len(circles) == 0 {
		return nil
	}
	var members []*stake
	for _, stakes := range e.tenancy.get().onNode {
		for _, s := range stakes {
			shared := slices.ContainsFunc(policy.Circles(s.Namespace, s.where), func(c policy.Circle) bool { return slices.Contains(circles, c) })
			if shared && s.lasting && s.Work != e.Work {
				members = append(members, s)
			}
		}
	}
	return members
}

func (e *explainer) keptOff(circle []*stake) {
	holders := e.noteHolders(circle, e.query.sum(), nil)
	if circleReason(circle[0].where) == Together {
		e.say(Together, "%s needs %s, but there is no room for it where %s", e.subject(), e.needs(), e.holdersDo(holders, "runs", "run"))
		return
	}
	e.say(Apart, "%s needs %s, but %s that name wherever there is room", e.subject(), e.needs(), e.holdersDo(holders, "carries", "carry"))
}
