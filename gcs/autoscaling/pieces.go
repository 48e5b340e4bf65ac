package autoscaling

import (
	"iter"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/policy"
)

// piece is equal parts of a need, each of which lies on one node.
type piece struct {
	amounts resources.Vector
	// selectors are alternatives, of which there is at least one.
	selectors []resources.Selector
	// alone, if set, is a mark that keeps the part off a node, and that it leaves on its own.
	alone   string
	count   int
	cpuOnly bool
}

func (p piece) admits(labels resources.Labels) bool {
	return slices.ContainsFunc(p.selectors, func(s resources.Selector) bool { return s.Matches(labels) })
}

func (p piece) key() string {
	key := p.amounts.AppendKey([]byte(p.alone))
	for _, s := range p.selectors {
		key = s.AppendKey(key)
	}
	return string(key)
}

// marks are labels without a value that say who is on a node. Ray calls them dynamic.
type marks map[id.Node]resources.Labels

// joinedMark is on every live node, so that a request can ask for a new one.
const joinedMark = resources.RulePrefix + "joined"

func groupMark(g *scheduler.Group) string { return "_PG_" + id.Group(g.ID).String() }

func ruleMark(rule, namespace, name string) string { return rule + "/" + name + "/" + namespace }

func without(mark string) resources.Constraint {
	return resources.Constraint{Key: mark, Operator: resources.NotIn, Values: []string{""}}
}

// layout is where work stands, as far as that bears on where more may go.
type layout struct {
	policy.Config
	marks marks
	// anchored are the raysched/together names that have a node.
	anchored map[string]bool
}

func newLayout(s *scheduler.Snapshot) layout {
	l := layout{s.Policy, marks{}, map[string]bool{}}
	for _, n := range s.Nodes {
		l.marks[n.ID] = resources.Labels{joinedMark: ""}
	}
	for t := range tenants(s) {
		if t.group != nil {
			l.mark(t.node, groupMark(t.group))
		}
		if t.where.Apart != "" {
			l.mark(t.node, ruleMark(resources.RuleApart, t.namespace, t.where.Apart))
		}
		if t.where.Together != "" {
			l.anchored[ruleMark(resources.RuleTogether, t.namespace, t.where.Together)] = true
		}
	}
	return l
}

func (l layout) mark(node id.Node, mark string) {
	if labels := l.marks[node]; labels != nil {
		labels[mark] = ""
	}
}

// tenant is a task, an actor or a group's bundle that has a node.
type tenant struct {
	node      id.Node
	namespace string
	where     resources.Where
	group     *scheduler.Group
}

func tenants(s *scheduler.Snapshot) iter.Seq[tenant] {
	return func(yield func(tenant) bool) {
		for _, lease := range s.Leases {
			if !yield(tenant{lease.Node, lease.Work.Namespace, lease.Where, nil}) {
				return
			}
		}
		for _, g := range s.Groups {
			topology := g.Asked.Topology()
			for i, node := range g.BundleNodes() {
				if node != "" && !yield(tenant{node, g.Namespace, policy.Tenancy(g.Asked.Bundles[i], topology), g}) {
					return
				}
			}
		}
	}
}

// pieces returns nothing for a need that no new node could help.
//
// A topology is left out, as the autoscaler cannot choose a node's zone. Such work is
// given one set of nodes, which it then keeps whether or not they suit it.
func (l layout) pieces(n *need) []piece {
	if n.group != nil {
		return l.groupPieces(n)
	}
	r := n.first.Request
	if _, pinned := policy.Pin(r); r.Group != "" || pinned && !r.Affinity.Soft || l.tied(n, r.Where, r.Where.Topology) {
		return nil
	}
	p := l.piece(r.Need(), r.Need().Accelerators(), r.Choices()...)
	if p.count = n.count; r.Where.Apart != "" {
		p.alone = ruleMark(resources.RuleApart, n.first.Namespace, r.Where.Apart)
	}
	return []piece{p}
}

// tied reports whether work must go on a node that is up already.
func (l layout) tied(n *need, where resources.Where, topology string) bool {
	return topology == "" && l.anchored[ruleMark(resources.RuleTogether, n.first.Namespace, where.Together)]
}

func (l layout) piece(amounts resources.Vector, accelerators resources.Quantity, choices ...resources.Where) piece {
	p := piece{amounts: amounts, count: 1, cpuOnly: true}
	for _, where := range choices {
		p.selectors = append(p.selectors, where.Selector)
		p.cpuOnly = p.cpuOnly && l.Hardware(where, accelerators) == resources.WithoutAccelerators
	}
	if len(choices) == 1 && choices[0].Hardware == resources.WithAccelerators && amounts.Accelerators() == 0 {
		p.amounts = amounts.Plus(resources.Of(resources.Amount{Name: resources.GPU, Quantity: 1}))
	}
	return p
}

func (l layout) groupPieces(n *need) []piece {
	asked := n.group.Asked
	accelerators, topology := asked.Sum().Accelerators(), asked.Topology()
	var pieces []piece
	var last string
	for _, bundle := range n.lacking() {
		where := bundle.Where
		if l.tied(n, where, topology) {
			return nil
		}
		if where.Apart != "" {
			where.Selector = where.Selector.And(without(ruleMark(resources.RuleApart, n.first.Namespace, where.Apart)))
		}
		p := l.piece(bundle.Resources, accelerators, where)
		if asked.Strategy == resources.StrictSpread {
			p.alone = groupMark(n.group)
		}
		switch key := p.key(); {
		case pieces != nil && asked.Strategy == resources.StrictPack:
			pieces[0].absorb(p)
		case key == last && p.cpuOnly == pieces[len(pieces)-1].cpuOnly:
			pieces[len(pieces)-1].count++
		default:
			pieces, last = append(pieces, p), key
		}
	}
	return pieces
}

// absorb adds a bundle that must share a node with p.
func (p *piece) absorb(bundle piece) {
	p.amounts, p.cpuOnly = p.amounts.Plus(bundle.amounts), p.cpuOnly || bundle.cpuOnly
	for _, c := range bundle.selectors[0] {
		if !slices.ContainsFunc(p.selectors[0], func(had resources.Constraint) bool { return had.String() == c.String() }) {
			p.selectors[0] = p.selectors[0].And(c)
		}
	}
}
