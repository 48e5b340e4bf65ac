package diagnosis

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file is about tasks and actors that are aimed at a group.

// interior is the bundles of a group, once the tasks in them have ended.
type interior struct {
	nodes []id.Node
	pools []*resources.Pool
}

func (a *Analysis) interiorOf(g *scheduler.Group) *interior {
	in := a.interiors[g]
	if in != nil {
		return in
	}
	in = &interior{nodes: g.BundleNodes(), pools: make([]*resources.Pool, len(g.Asked.Bundles))}
	for i, b := range g.Asked.Bundles {
		in.pools[i] = resources.NewPool(b.Resources)
	}
	for _, s := range a.tenancy.get().inside[id.Group(g.ID)] {
		if s.lasting && s.bundle >= 0 && s.bundle < len(in.pools) {
			in.pools[s.bundle].Claim(s.grant)
		}
	}
	a.interiors[g] = in
	return in
}

// berth is how near a bundle comes to taking some work, the nearest last.
type berth int

const (
	tooSmall berth = iota
	unmatched
	avoided
	full
	unplaced
	onClosedNode
	roomy
)

func (a *Analysis) berthIn(g *scheduler.Group, bundle int, namespace string, r resources.Request) berth {
	in, calm := a.interiorOf(g), a.calm.get()
	if _, short := lacks(g.Asked.Bundles[bundle].Resources, r.Need()); short || r.Bundle != resources.AnyBundle && r.Bundle != bundle {
		return tooSmall
	}
	n := calm.Node(in.nodes[bundle])
	if n == nil {
		return unplaced
	}
	best := unmatched
	for _, where := range r.Choices() {
		switch ask, err := calm.Ask(namespace, r.Need(), where); {
		case err != nil || !where.Admits(n.Total, n.Labels):
		case !ask.Admits(n):
			best = max(best, avoided)
		case !in.pools[bundle].Fits(r.Need()):
			best = max(best, full)
		case calm.Draining(n) || a.Nodes[a.tenancy.get().index[n.ID]].Closed:
			best = max(best, onClosedNode)
		default:
			return roomy
		}
	}
	return best
}

// bestBerth returns the bundle that comes nearest to taking some work.
func (a *Analysis) bestBerth(g *scheduler.Group, namespace string, r resources.Request) (best berth, bundle int) {
	if r.Bundle != resources.AnyBundle {
		return a.berthIn(g, r.Bundle, namespace, r), r.Bundle
	}
	for i := 0; i < len(g.Asked.Bundles) && best != roomy; i++ {
		if b := a.berthIn(g, i, namespace, r); b > best {
			best, bundle = b, i
		}
	}
	return best, bundle
}

func (a *Analysis) judgeInside(c *class) ruling {
	g := a.groups.get()[c.Request.Group]
	if err := g.Unfit(c.Request); err != nil {
		if g == nil || g.State == placementgroup.Removed {
			return ruling{verdict: Infeasible, reason: GroupRemoved, incurable: err}
		}
		return ruling{verdict: Infeasible, reason: LargerThanBundle, incurable: err}
	}
	switch best, _ := a.bestBerth(g, c.Namespace, c.Request); best {
	case roomy:
		return ruling{verdict: Waiting, reason: BundleBusy}
	case onClosedNode:
		return ruling{verdict: Waiting, reason: NodeUnreachable}
	case unplaced:
		return ruling{verdict: a.judgeGroup(g).verdict, reason: GroupNotReady}
	case full:
		return ruling{verdict: Blocked, reason: BundleFull}
	case avoided:
		return ruling{verdict: Blocked, reason: circleReason(c.Request.Where)}
	}
	return ruling{verdict: Infeasible, reason: Label}
}

// classOfGroup returns the class of one group that is not whole.
func (a *Analysis) classOfGroup(g *scheduler.Group) *class {
	var key classKey
	if unansweredLeg(g) != nil {
		key.stage = Starting
	}
	c := a.newClass(key, scheduler.Waiter{Work: g.Work, Since: latest(g.Arrived, g.Damaged)})
	c.count = 1
	return &c
}

func (a *Analysis) judgeGroup(g *scheduler.Group) ruling {
	r, known := a.rulings[g]
	if !known {
		r = a.judge(a.classOfGroup(g))
		a.rulings[g] = r
	}
	return r
}

func (e *explainer) inside() {
	g := e.groups.get()[e.Request.Group]
	best, bundle := e.bestBerth(g, e.Namespace, e.Request)
	place := fmt.Sprintf("bundle %d of %s", bundle, g.Work)
	if e.Request.Bundle == resources.AnyBundle {
		place = "a bundle of " + title(g.Work)
	}
	e.d.Asks += " in " + place
	need := amounts(e.Request.Need())
	switch best {
	case unplaced:
		group := e.explain(e.classOfGroup(g), e.judgeGroup(g))
		e.say(GroupNotReady, "%s is waiting for its group: %s", e.subject(), group.Headline())
		e.d.Nodes, e.d.Holders, e.d.OtherHolders = group.Nodes, group.Holders, group.OtherHolders
	case onClosedNode:
		e.say(NodeUnreachable, "%s needs %s in %s, but its node, %s, is draining or not answering",
			e.subject(), need, place, e.nodeTitle(e.interiorOf(g).nodes[bundle]))
	case roomy, full:
		e.crowdedBundle(g, best, fmt.Sprintf("%s needs %s in %s", e.subject(), need, place))
		if best == full {
			e.suggestRoomInside(g, bundle)
		}
	case avoided:
		e.say(e.reason, "%s needs %s, but %s keeps it off that bundle's node", e.subject(), place, circleRule(e.Request.Where))
	default:
		e.say(Label, "%s needs %s in %s, but no node that has such a bundle matches its selector %s", e.subject(), need, place, e.Request.Where)
	}
}

// crowdedBundle names the work that is in the bundles which some work could use.
func (e *explainer) crowdedBundle(g *scheduler.Group, best berth, needs string) {
	stakes := slices.DeleteFunc(slices.Clone(e.tenancy.get().inside[e.Request.Group]), func(s *stake) bool {
		elsewhere := s.bundle >= 0 && s.bundle < len(g.Asked.Bundles) && e.berthIn(g, s.bundle, e.Namespace, e.Request) != best
		return elsewhere || s.lasting != (best == full) || len(s.grant.Amounts.Min(e.Request.Need())) == 0
	})
	holders := e.noteHolders(stakes, e.Request.Need(), nil)
	switch {
	case best == full:
		e.say(BundleFull, "%s, but %s the room there", needs, e.holdersDo(holders, "holds", "hold"))
	case len(holders) > 0:
		e.say(BundleBusy, "%s, and waits its turn: %s the room there", needs, e.holdersDo(holders, "is using", "are using"))
	default:
		e.say(BundleBusy, "%s, and starts as soon as the tasks there leave room", needs)
	}
}

func (e *explainer) suggestRoomInside(g *scheduler.Group, bundle int) {
	pool := e.interiorOf(g).pools[bundle].Clone()
	var end []*tenant
	for _, s := range slices.Backward(e.tenancy.get().inside[e.Request.Group]) {
		if s.lasting && s.bundle == bundle && !pool.Fits(e.Request.Need()) && len(s.grant.Amounts.Min(e.Request.Need())) > 0 {
			pool.Give(s.grant)
			end = append(end, s.tenant)
		}
	}
	if len(end) > 0 {
		e.suggest(e.ending(end))
	}

	other := e.query
	if other.one.Bundle = resources.AnyBundle; e.Request.Bundle != resources.AnyBundle {
		if best, _ := e.bestBerth(g, e.Namespace, other.one); best == roomy {
			e.suggest(Change{Brief: "let it use any bundle", Text: "let it use any bundle: placement_group_bundle_index=-1", Request: &other.one})
		}
	}
	outside := e.query
	outside.one.Group, outside.one.Bundle = "", resources.AnyBundle
	e.suggestAsking(&outside, "run it outside the group", "")
}
