package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// annex is nodes of one kind that are on a board for the length of a question.
type annex struct {
	*board
	kind  *resources.NodeType
	added []*placer.Node
}

func (x *annex) resize(n int) {
	for len(x.added) < n {
		node := id.Node("new " + strconv.Itoa(len(x.added)))
		x.added = append(x.added, x.add(node, x.kind.Resources, policy.NodeLabels(node, x.kind.Labels), resources.NewPool(x.kind.Resources)))
	}
	for ; len(x.added) > n; x.added = x.added[:len(x.added)-1] {
		x.Remove(x.added[len(x.added)-1])
	}
}

// suggestNodes finds how many new nodes would make room for blocked work, or make
// infeasible work feasible.
func (e *explainer) suggestNodes() {
	kind, possible := e.nodeForWants()
	if _, bound := e.boundTo(); bound || !possible {
		return
	}
	calm := &annex{board: e.calm.get(), kind: &kind}
	defer calm.resize(0)
	grow, fits := calm, calm.fits
	if e.verdict == Infeasible {
		grow, fits = &annex{board: e.futures.get().board, kind: &kind}, e.feasible
		defer grow.resize(0)
	}
	kind.Count, possible = fewest(len(e.query.shape()), func(n int) bool {
		grow.resize(n)
		return fits(&e.query)
	})
	if !possible {
		return
	}
	brief := "add " + agree(kind.Count, "a node", count(kind.Count, "node"))
	has := words(kind.Resources)
	for _, key := range slices.Sorted(maps.Keys(kind.Labels)) {
		has = append(has, "the label "+resources.Printable(key+"="+kind.Labels[key]))
	}
	text := fmt.Sprintf("%s with %s", brief, list(has, "and"))
	if e.verdict == Infeasible && !e.query.isGroup() {
		brief = "add such a node"
	}
	calm.resize(kind.Count)
	e.suggest(Change{Brief: brief, Text: text, Add: &kind, Partial: !calm.fits(&e.query)})
}

// nodeForWants returns the smallest node that could take any one part of the work.
func (e *explainer) nodeForWants() (kind resources.NodeType, possible bool) {
	kind.Labels = resources.Labels{}
	for _, w := range e.wants {
		for _, a := range w.Resources {
			if resources.IsImplicit(a.Name) {
				continue
			}
			if namesNode(a) {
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
				kind.Labels[c.Key] = e.domainToGrow(c.Key, w.Where)
			}
		}
	}
	return kind, len(kind.Resources) > 0
}

// domainToGrow returns the value that new nodes should have of a topology's label:
// the commonest, unless the work must keep apart from what is there.
func (e *explainer) domainToGrow(key string, where resources.Where) string {
	best, counts := "new", map[string]int{}
	for _, node := range e.suitable() {
		value := e.Nodes[node].Labels[key]
		if counts[value]++; value != "" && where.Apart == "" && counts[value] > counts[best] {
			best = value
		}
	}
	return best
}
