package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/raysched/raysched/resources"
)

// This file explains work that would not fit even an empty cluster.

// specimen stands for count nodes that are up, or that a node type allows.
type specimen struct {
	total  resources.Vector
	labels resources.Labels
	count  int
}

func (e *explainer) specimens() []specimen {
	all := make([]specimen, 0, len(e.Nodes))
	for _, n := range e.Nodes {
		if !n.Draining {
			all = append(all, specimen{n.Total, n.Labels, 1})
		}
	}
	for _, t := range e.futures.get().spare {
		if t.room > 0 {
			all = append(all, specimen{t.Resources, t.NodeLabels(), t.room})
		}
	}
	return all
}

// noNode returns how to speak of the absence of a specimen.
func (e *explainer) noNode() string {
	if len(e.Cluster.Types) > 0 {
		return "no node or node type"
	}
	return "no node"
}

func (e *explainer) infeasible() {
	all := e.specimens()
	at := slices.IndexFunc(e.wants, func(w want) bool {
		return !slices.ContainsFunc(all, func(s specimen) bool { return w.suits(s.total, s.labels) })
	})
	w := e.hardest()
	if at >= 0 {
		w = &e.wants[at]
	}
	e.countNodes(w)
	var draining []string
	for _, n := range e.Nodes {
		if n.Draining && w.suits(n.Total, n.Labels) {
			draining = append(draining, n.Title())
		}
	}
	reason, but := Reason(""), ""
	switch {
	case !slices.ContainsFunc(all, func(s specimen) bool { return computes(s.total) }) && len(draining) == 0:
		reason, but = NoNodes, "the cluster has no node with CPUs or accelerators"
	case at >= 0 && len(draining) > 0:
		reason, but = Draining, fmt.Sprintf("only %s could take that, and %s draining", some(draining, len(draining)), agree(len(draining), "it is", "they are"))
	case at >= 0:
		reason, but = e.noNodeSuits(w, all)
	default:
		reason, but = e.tooFewNodes(all)
	}
	e.say(reason, "%s needs %s, but %s", e.subject(), e.needs(), but)
	e.suggestLoosening()
	if !e.beyondTypes && !e.misspelt || len(e.d.Changes) == 0 {
		e.suggestNodes()
	}
}

// condition is one thing that a want demands of its node.
type condition struct {
	// text completes "the nodes with".
	text  string
	holds func(specimen) bool
	// unmet explains that none of some nodes meets the condition, and suggests changes.
	unmet func(nodes []specimen, noNode string) (Reason, string)
}

// noNodeSuits finds the condition that no node meets or, failing that, the first
// that none meets together with those before it.
func (e *explainer) noNodeSuits(w *want, all []specimen) (Reason, string) {
	conditions := e.conditions(w)
	for _, c := range conditions {
		if !slices.ContainsFunc(all, c.holds) {
			return c.unmet(all, e.noNode())
		}
	}
	var met []string
	for _, c := range conditions {
		left := slices.DeleteFunc(slices.Clone(all), func(s specimen) bool { return !c.holds(s) })
		if len(left) == 0 {
			reason, but := c.unmet(all, fmt.Sprintf("%s with %s", e.noNode(), list(met, "and")))
			if reason != GPUNodesReserved {
				reason = Combination
			}
			return reason, but
		}
		if len(left) < len(all) {
			met = append(met, c.text)
		}
		all = left
	}
	return Combination, e.noNode() + " has all of that"
}

// conditions lists what a want demands, from what is hardest to change.
func (e *explainer) conditions(w *want) []condition {
	var conditions []condition
	for _, c := range w.selector {
		conditions = append(conditions, condition{
			c.String(), func(s specimen) bool { return c.Matches(s.labels) },
			func(nodes []specimen, noNode string) (Reason, string) { return e.labelUnmet(c, nodes, noNode) },
		})
	}
	needs := slices.Clone(w.Resources)
	slices.SortStableFunc(needs, func(a, b resources.Amount) int {
		return trueFirst(!slices.Contains(ample, a.Name), !slices.Contains(ample, b.Name))
	})
	for _, need := range needs {
		conditions = append(conditions, condition{
			need.String(), func(s specimen) bool { return capacity(s.total, need.Name) >= need.Quantity },
			func(nodes []specimen, noNode string) (Reason, string) { return e.amountUnmet(need, nodes, noNode) },
		})
	}
	return append(conditions, condition{
		holds: func(s specimen) bool { return w.hardware.Admits(s.total) },
		unmet: func(_ []specimen, noNode string) (Reason, string) { return e.hardwareUnmet(w, noNode) },
	})
}

func (e *explainer) amountUnmet(need resources.Amount, nodes []specimen, noNode string) (Reason, string) {
	var most resources.Quantity
	for _, s := range nodes {
		most = max(most, capacity(s.total, need.Name))
	}
	name := resources.Printable(need.Name)
	if most > 0 {
		e.suggestLess(need.Name, most)
		return TooLarge, fmt.Sprintf("%s has more than %s", noNode, resources.Amount{Name: need.Name, Quantity: most})
	}
	known := map[string]bool{}
	for _, s := range nodes {
		for _, a := range s.total {
			known[a.Name] = true
		}
	}
	but := fmt.Sprintf("%s has any %s", noNode, name)
	if near, found := resources.Nearest(need.Name, slices.Collect(maps.Keys(known))); found {
		e.suggestAsking(e.query.edited(func(b *resources.Bundle) {
			if q := b.Resources.Get(need.Name); q > 0 {
				b.Resources = withAmount(withAmount(b.Resources, need.Name, 0), near, max(q, b.Resources.Get(near)))
			}
		}), fmt.Sprintf("ask for %s instead", resources.Printable(near)), "")
		e.misspelt = true
		but += fmt.Sprintf(" (did you mean %s?)", resources.Printable(near))
	}
	return MissingResource, but
}

func (e *explainer) labelUnmet(c resources.Constraint, nodes []specimen, noNode string) (Reason, string) {
	keys, values := map[string]bool{}, map[string]bool{}
	for _, s := range nodes {
		if value, has := s.labels[c.Key]; has {
			values[value] = true
		} else if len(values) == 0 {
			for key := range s.labels {
				keys[key] = true
			}
		}
	}
	but, meant := fmt.Sprintf("%s matches %s", noNode, c), c
	known, found := slices.Sorted(maps.Keys(values)), false
	switch {
	case len(values) == 0:
		but = fmt.Sprintf("%s has the label %s", noNode, resources.Printable(c.Key))
		meant.Key, found = resources.Nearest(c.Key, slices.Collect(maps.Keys(keys)))
	case c.Operator == resources.In:
		meant.Values = make([]string, 1)
		for i := 0; i < len(c.Values) && !found; i++ {
			meant.Values[0], found = resources.Nearest(c.Values[i], known)
		}
	}
	if c.Operator == resources.Exists && e.wants[0].Where.Topology != "" {
		return Topology, but + fmt.Sprintf(", which %s names", resources.RuleTopology)
	}
	replace := func(with ...resources.Constraint) *query {
		return e.query.edited(func(b *resources.Bundle) {
			if at := slices.IndexFunc(b.Where.Selector, func(other resources.Constraint) bool { return other.String() == c.String() }); at >= 0 {
				b.Where.Selector = slices.Replace(slices.Clone(b.Where.Selector), at, at+1, with...)
			}
		})
	}
	if found {
		e.misspelt = true
		e.suggestAsking(replace(meant), fmt.Sprintf("select %s instead", meant), "")
		return Label, fmt.Sprintf("%s (did you mean %s?)", but, meant)
	}
	e.suggestAsking(replace(), "drop that selector", fmt.Sprintf("drop the selector %s", c))
	if len(known) > 0 && c.Key != resources.LabelNodeID {
		for i := range known {
			known[i] = resources.Printable(cmp.Or(known[i], `""`))
		}
		but += fmt.Sprintf(" (the values in use: %s)", some(known, len(known)))
	}
	return Label, but
}

func (e *explainer) hardwareUnmet(w *want, noNode string) (Reason, string) {
	choose := func(h resources.Hardware) *query {
		return e.query.edited(func(b *resources.Bundle) { b.Where.Hardware = h })
	}
	if w.Where.Hardware == resources.AnyHardware {
		e.suggestAsking(choose(resources.WithAccelerators), fmt.Sprintf(`select %s: "true"`, resources.RuleGPU), "")
		return GPUNodesReserved, "only nodes with accelerators have that, and --gpu-nodes=reserved keeps work that asks for none off them"
	}
	e.suggestAsking(choose(resources.AnyHardware), "drop that selector", "drop the selector "+resources.RuleGPU)
	if w.hardware == resources.WithAccelerators {
		return Hardware, noNode + " has an accelerator"
	}
	return Hardware, noNode + " is without accelerators"
}
