package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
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
	d     Diagnosis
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
func (e *explainer) subject() string {
	if e.count > 1 {
		return fmt.Sprintf("%s (and %d like it)", title(e.Work), e.count-1)
	}
	return title(e.Work)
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

// awaitingNode explains work for which a node may come.
func (e *explainer) awaitingNode() {
	e.countNodes(e.hardest())
	waits := fmt.Sprintf("%s needs %s and waits for a new node", e.subject(), e.needs())
	switch e.reason {
	case NodeComing:
		e.say(NodeComing, "%s: the autoscaler has %s on the way", waits, count(e.Autoscaler.Coming, "node"))
	case AutoscalerPending:
		e.say(AutoscalerPending, "%s: the autoscaler has not ruled it out, but has none on the way", waits)
	default:
		launcher := "the autoscaler has none on the way"
		if e.Autoscaler == nil {
			launcher = "no autoscaler is attached to launch any"
		}
		e.say(NodeNotUp, "%s of type %s: the cluster file allows it, but %s", waits, e.typesNeeded(), launcher)
	}
}

func (e *explainer) typesNeeded() string {
	assignments, _ := e.foresee(e.class, &e.query, grown)
	var names []string
	for _, assigned := range assignments {
		if t := e.prospects.get().typeOf[assigned.Node]; t != nil {
			names = append(names, resources.Printable(t.Name))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return some(names, len(names))
}

// awaitingTasks explains work that fits once the tasks have ended.
func (e *explainer) awaitingTasks() {
	e.countNodes(e.hardest())
	needs := fmt.Sprintf("%s needs %s", e.subject(), e.needs())
	switch holders, closed := e.holdsAndClosedNodes(); {
	case e.fitsLive(nil) && e.stock:
		e.say(Starting, "%s, which is free; its raylet is fetching its arguments, starting a worker, "+
			"or bound by a scheduling strategy that it does not report", needs)
	case e.fitsLive(nil) && e.Foreign:
		e.say(Starting, "%s, which is free; if it stays pending, Ray's scheduler is overlooking the placement", needs)
	case e.fitsLive(nil):
		e.say(Starting, "%s, which is free, and is about to be placed", needs)
	case len(holders) > 0 && e.fitsLive(e.liftHolds):
		e.say(HeldForGroup, "%s, but the free room is being kept for %s, which %s ahead of it in the queue",
			needs, titles(holders), agree(len(holders), "is", "are"))
	case len(closed) > 0 && e.fitsLive(e.reopen):
		e.say(NodeUnreachable, "%s, which is free only on %s %s, and that is not answering",
			needs, agree(len(closed), "node", "nodes"), some(closed, len(closed)))
	default:
		e.busy(needs)
	}
}

// holdsAndClosedNodes returns the other groups that hold room, and the nodes that
// take no work, among the nodes that suit the work.
func (e *explainer) holdsAndClosedNodes() (holders []*scheduler.Work, closed []string) {
	for _, i := range e.suitable() {
		n := e.Nodes[i]
		for _, held := range n.Held {
			if held.Group != e.Work && !slices.Contains(holders, held.Group) {
				holders = append(holders, held.Group)
			}
		}
		if n.Closed {
			closed = append(closed, n.Title())
		}
	}
	return holders, closed
}

// fitsLive reports whether the work fits now, or would after an alteration, which
// is called with each node to make it and then to undo it.
func (e *explainer) fitsLive(alter func(node int, make bool)) bool {
	if alter != nil {
		for i := range e.Nodes {
			alter(i, true)
		}
		defer func() {
			for i := range e.Nodes {
				alter(i, false)
			}
		}()
	}
	return e.live.get().fits(&e.query)
}

func (e *explainer) liftHolds(node int, lifted bool) {
	live := e.live.get()
	for _, held := range e.Nodes[node].Held {
		if lifted {
			live.nodes[node].Free.Give(held.Grant)
		} else {
			live.nodes[node].Free.Claim(held.Grant)
		}
		live.Changed(live.nodes[node])
	}
}

func (e *explainer) reopen(node int, open bool) {
	if live := e.live.get(); e.Nodes[node].Closed {
		live.SetClosed(live.nodes[node], !open)
	}
}

// suggest adds a change, whose Text defaults to its Brief.
func (e *explainer) suggest(change Change) {
	change.Text = cmp.Or(change.Text, change.Brief)
	if change.Partial {
		change.Text += "; it would then wait for room"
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
