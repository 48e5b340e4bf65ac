package diagnosis

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
)

// mostParts bounds the kinds of bundle that an explanation looks at.
const mostParts = 16

// explainer puts one ruling into words.
type explainer struct {
	*Analysis
	*class
	ruling
	query query
	// wants are what the query needs of single nodes.
	wants []want
	// misspelt says that the request nearly matches something that exists.
	misspelt bool
	d        Diagnosis
}

// want is a part of a query, with all that it demands of a node spelt out.
type want struct {
	part
	// selector and hardware do not depend on other work; ask adds what does.
	selector resources.Selector
	hardware resources.Hardware
	ask      placer.Ask
}

// suits reports whether a node could hold the want if it were empty.
func (w *want) suits(total resources.Vector, labels resources.Labels) bool {
	_, short := lacks(total, w.Resources)
	return !short && w.hardware.Admits(total) && w.selector.Matches(labels)
}

func (a *Analysis) explain(c *class, r ruling) Diagnosis {
	e := &explainer{Analysis: a, class: c, ruling: r, query: a.queryOf(c)}
	e.d = Diagnosis{Work: c.Work, Count: c.count, Since: c.since, Verdict: r.verdict, Asks: c.asks()}
	switch {
	case c.stage != "":
		e.underWay()
	case r.incurable != nil:
		e.say(r.reason, "%s cannot run: %v", e.subject(), r.incurable)
	case c.Request.Group != "":
		e.inside()
	default:
		e.onNodes()
	}
	f := a.fateOf(c, r)
	e.d.Fate, e.d.FailsAt = f.tell(a.Now, c.since), f.failsAt(c.since)
	return e.d
}

// onNodes explains work that needs room on nodes.
func (e *explainer) onNodes() {
	e.chooseSelector()
	e.spellOut()
	switch {
	case e.verdict == Infeasible:
		e.infeasible()
	case e.verdict == Blocked:
		e.blocked()
	case e.reason == Searching:
		e.say(Searching, "%s needs %s; the search for a placement has neither found one nor ruled it out, and goes on", e.subject(), e.needs())
	case e.reason != "":
		e.awaitingNode()
	default:
		e.awaitingTasks()
	}
}

// chooseSelector narrows a request with fallbacks to the one that comes nearest to
// being met.
func (e *explainer) chooseSelector() {
	choices := e.query.one.Choices()
	e.query.one.Fallbacks = nil
	if len(choices) == 1 {
		return
	}
	for _, fits := range []func(*query) bool{e.calm.get().fits, e.feasible} {
		for _, e.query.one.Where = range choices {
			if fits(&e.query) {
				return
			}
		}
	}
	e.query.one.Where = choices[0]
}

// feasible reports whether a query fits the empty cluster.
func (e *explainer) feasible(q *query) bool {
	_, outcome := e.foresee(e.class, q, asItIs)
	return outcome == placer.Solved
}

func (e *explainer) spellOut() {
	calm, parts, devices := e.calm.get(), e.query.parts(), e.query.group.Sum().Accelerators()
	for _, p := range parts[:min(len(parts), mostParts)] {
		w := want{part: p, selector: p.Where.Selector, hardware: e.Policy.Hardware(p.Where, devices+p.Resources.Accelerators())}
		if node, bound := e.boundTo(); bound {
			w.hardware = p.Where.Hardware
			w.selector = w.selector.And(resources.Constraint{Key: resources.LabelNodeID, Values: []string{node.String()}})
		}
		if key, err := calm.TopologyKey(p.Where.Topology); err == nil && key != "" {
			w.selector = w.selector.And(resources.Constraint{Key: key, Operator: resources.Exists})
		}
		w.ask, _ = calm.Ask(e.Namespace, p.Resources, p.Where) // the ruling would have met any error
		e.wants = append(e.wants, w)
	}
}

// boundTo returns the node that a task or an actor waits for, if it takes no other.
func (e *explainer) boundTo() (id.Node, bool) {
	r := e.query.one
	node, pinned := policy.Pin(r)
	if !pinned || !r.Affinity.Soft {
		return node, pinned
	}
	n := e.calm.get().Node(node)
	if n == nil || r.Affinity.SpillWhenBusy {
		return "", false
	}
	_, short := lacks(n.Total, r.Need())
	return node, !short && !e.calm.get().Draining(n) && r.Where.Admits(n.Total, n.Labels)
}

// say states the cause, as a sentence that lacks only its full stop.
func (e *explainer) say(reason Reason, format string, args ...any) {
	e.d.Reason, e.d.Cause = reason, strings.TrimSuffix(fmt.Sprintf(format, args...), ".")+"."
}

// subject returns "task read_shard (and 5 like it)".
func (c *class) subject() string {
	if c.count > 1 {
		return fmt.Sprintf("%s (and %d like it)", title(c.Work), c.count-1)
	}
	return title(c.Work)
}

// needs returns what the work still needs.
func (e *explainer) needs() string {
	switch node, bound := e.boundTo(); {
	case bound:
		return fmt.Sprintf("%s on node %s", amounts(e.Request.Need()), e.nodeTitle(node))
	case !e.query.isGroup():
		return describe(e.Request.Need(), e.query.one.Where)
	}
	text := bundleList(e.query.shape())
	if len(e.query.group.Bundles) > 1 {
		text += [...]string{resources.StrictPack: " on one node", resources.StrictSpread: " on separate nodes"}[e.query.group.Strategy]
	}
	if e.query.placed != nil {
		text += " to be whole again"
	}
	return text
}

// suggest adds a change, whose Text defaults to its Brief.
func (e *explainer) suggest(change Change) {
	change.Text = cmp.Or(change.Text, change.Brief)
	if change.Partial {
		change.Text += "; it would then wait for room or for a node"
	}
	e.d.Changes = append(e.d.Changes, change)
}

func titles(works []*scheduler.Work) string {
	words := make([]string, min(len(works), named))
	for i := range words {
		words[i] = title(works[i])
	}
	return some(words, len(works))
}
