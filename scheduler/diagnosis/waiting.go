package diagnosis

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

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
		if t := e.futures.get().typeOf[assigned.Node]; t != nil {
			names = append(names, resources.Printable(t.Name))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return some(names, len(names))
}

// awaitingTasks explains work that fits once the tasks have ended.
func (e *explainer) awaitingTasks() {
	w := e.hardest()
	e.countNodes(w)
	needs := fmt.Sprintf("%s needs %s", e.subject(), e.needs())
	// Most waiting work fits no node, which is quicker seen than asked of a board.
	roomy := func(n *scheduler.NodeState) bool { return n.Free.Fits(w.Resources) && w.suits(n.Total, n.Labels) }
	fitsNow := (e.query.isGroup() || slices.ContainsFunc(e.Nodes, roomy)) && e.fitsLive(nil)
	switch holders, closed := e.holdsAndClosedNodes(); {
	case fitsNow && e.stock:
		e.say(Starting, "%s, which is free; its raylet is fetching its arguments, starting a worker, "+
			"or bound by a scheduling strategy that it does not report", needs)
	case fitsNow && e.Foreign:
		e.say(Starting, "%s, which is free; if it stays pending, Ray's scheduler is overlooking the placement", needs)
	case fitsNow:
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
func (e *explainer) fitsLive(alter func(node int, done bool)) bool {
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
	e.live.get().setLifted(node, e.Nodes[node].Held, lifted)
}

func (e *explainer) reopen(node int, open bool) {
	if live := e.live.get(); e.Nodes[node].Closed {
		live.SetClosed(live.nodes[node], !open)
	}
}
