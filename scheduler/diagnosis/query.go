package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// query is a request that can be put to any board: that of a task or an actor, or,
// if it has bundles, that of a group.
type query struct {
	namespace string
	one       resources.Request
	group     resources.GroupRequest
	// placed is the node of each bundle of a damaged group, and otherwise nil.
	placed []id.Node
}

func (q *query) isGroup() bool { return len(q.group.Bundles) > 0 }

// shape returns what needs a node.
func (q *query) shape() Shape {
	if !q.isGroup() {
		return Shape{{Resources: q.one.Need(), Where: q.one.Where}}
	}
	if q.placed == nil {
		return q.group.Bundles
	}
	var missing Shape
	for i, b := range q.group.Bundles {
		if q.placed[i] == "" {
			missing = append(missing, b)
		}
	}
	return missing
}

// sum returns all that is still needed.
func (q *query) sum() resources.Vector { return resources.GroupRequest{Bundles: q.shape()}.Sum() }

// part is equal things that each need one node.
type part struct {
	resources.Bundle
	count int
}

// tallyBundles folds equal bundles, in order of first appearance.
func tallyBundles(bundles []resources.Bundle) []part {
	var parts []part
	var key []byte
	index := map[string]int{}
	for _, b := range bundles {
		key = b.Where.AppendKey(b.Resources.AppendKey(key[:0]))
		at, seen := index[string(key)]
		if !seen {
			at, index[string(key)] = len(parts), len(parts)
			parts = append(parts, part{Bundle: b})
		}
		parts[at].count++
	}
	return parts
}

// parts returns the kinds of thing that need a node. STRICT_PACK makes one thing
// of all its bundles.
func (q *query) parts() []part {
	parts := tallyBundles(q.shape())
	for i := range parts {
		if q.isGroup() {
			parts[i].Where.Topology = q.group.Topology()
		}
	}
	if q.group.Strategy != resources.StrictPack {
		return parts
	}
	whole := part{resources.Bundle{Resources: q.sum(), Where: parts[0].Where}, 1}
	for _, p := range parts[1:] {
		whole.Where.Selector = whole.Where.Selector.And(p.Where.Selector...)
		whole.Where.Hardware = max(whole.Where.Hardware, p.Where.Hardware)
		whole.Where.Apart, whole.Where.Together = cmp.Or(whole.Where.Apart, p.Where.Apart), cmp.Or(whole.Where.Together, p.Where.Together)
	}
	return []part{whole}
}

// edited returns the query with an edit made to all that it asks for.
func (q *query) edited(edit func(*resources.Bundle)) *query {
	out := *q
	if q.isGroup() {
		out.group.Bundles = slices.Clone(q.group.Bundles)
		for i := range out.group.Bundles {
			edit(&out.group.Bundles[i])
		}
		return &out
	}
	out.one.Fallbacks = nil
	for i, where := range q.one.Choices() {
		b := resources.Bundle{Resources: q.one.Need(), Where: where}
		if edit(&b); i > 0 {
			out.one.Fallbacks = append(out.one.Fallbacks, b.Where)
			continue
		}
		if out.one.Where = b.Where; !b.Resources.Equal(q.one.Need()) {
			out.one.Resources, out.one.Placement = b.Resources, nil
		}
	}
	return &out
}

// String returns the whole request in words.
func (q *query) String() string {
	if !q.isGroup() {
		clauses := []string{describe(q.one.Need(), q.one.Where)}
		for _, fallback := range q.one.Fallbacks {
			clauses = append(clauses, fmt.Sprintf("or else with {%s}", fallback))
		}
		if node := q.one.Affinity.Node; node != "" {
			clauses = append(clauses, "aimed at node "+id.Short(node))
		}
		return strings.Join(clauses, ", ")
	}
	return fmt.Sprintf("%s, %s", bundleList(q.group.Bundles), q.group.Strategy)
}

// bundleList returns "{4 CPU} and 6 × {4 CPU, 1 GPU}".
func bundleList(bundles []resources.Bundle) string {
	parts := tallyBundles(bundles)
	words := make([]string, min(len(parts), named))
	for i := range words {
		words[i] = "{" + strings.TrimSuffix(fmt.Sprintf("%s; %s", parts[i].Resources, parts[i].Where), "; ") + "}"
		if parts[i].count > 1 {
			words[i] = fmt.Sprintf("%d × %s", parts[i].count, words[i])
		}
	}
	return some(words, len(parts))
}

// withAmount returns v with another quantity of one resource, which may be none.
func withAmount(v resources.Vector, name string, q resources.Quantity) resources.Vector {
	others := slices.DeleteFunc(slices.Clone(v), func(a resources.Amount) bool { return a.Name == name })
	return resources.Of(append(others, resources.Amount{Name: name, Quantity: q})...)
}

// capacity returns how much of a resource a node with these totals has.
func capacity(total resources.Vector, name string) resources.Quantity {
	if resources.IsImplicit(name) {
		return resources.One
	}
	return total.Get(name)
}

// lacks returns the first amount that a node with these totals could never give.
func lacks(total, need resources.Vector) (resources.Amount, bool) {
	for _, a := range need {
		if capacity(total, a.Name) < a.Quantity {
			return a, true
		}
	}
	return resources.Amount{}, false
}
