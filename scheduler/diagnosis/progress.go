package diagnosis

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file is about work that needs no room: it has some, has no use for any yet,
// or has ended.

// underWay yields the work that is neither queued nor running, with what it awaits.
func (a *Analysis) underWay() iter.Seq2[Reason, scheduler.Waiter] {
	waiter := func(w *scheduler.Work, since time.Time) scheduler.Waiter {
		return scheduler.Waiter{Work: w, Since: since, Class: fmt.Sprint(w.Kind, w.Job, w.Function)}
	}
	return func(yield func(Reason, scheduler.Waiter) bool) {
		for _, actor := range a.Actors {
			if actor.State == scheduler.ActorRegistered && !yield(Arguments, waiter(actor.Work, actor.Arrived)) {
				return
			}
		}
		for _, l := range a.Leases {
			if l.Phase == scheduler.Requested && !yield(WorkerStarting, waiter(l.Work, l.Since)) {
				return
			}
		}
		for _, g := range a.Groups {
			if unansweredLeg(g) != nil && !yield(Starting, waiter(g.Work, cmp.Or(g.Damaged, g.Arrived))) {
				return
			}
		}
	}
}

// unansweredLeg returns a node's share of a group that the node has yet to confirm.
func unansweredLeg(g *scheduler.Group) *placementgroup.LegRecord {
	for i, leg := range g.Legs {
		if leg.Phase == placementgroup.Preparing || leg.Phase == placementgroup.Committing {
			return &g.Legs[i]
		}
	}
	return nil
}

func (e *explainer) underWay() {
	switch e.stage {
	case Arguments:
		e.say(Arguments, "%s is waiting for the objects passed to its constructor; it asks for a node once they are ready", e.subject())
	case WorkerStarting:
		at := slices.IndexFunc(e.Leases, func(l *scheduler.Lease) bool { return l.Work == e.Work })
		e.say(WorkerStarting, "%s has room on node %s, which has been starting its worker for %s; "+
			"installing a runtime_env or fetching large arguments can take that long",
			e.subject(), e.nodeTitle(e.Leases[at].Node), Span(e.Now.Sub(e.since)))
	default:
		e.say(Starting, "%s has room, and node %s has yet to confirm its bundles", e.subject(), e.nodeTitle(unansweredLeg(e.group).Node))
	}
}

func (a *Analysis) nodeTitle(node id.Node) string {
	if at, known := a.tenancy.get().index[node]; known {
		return a.Nodes[at].Title()
	}
	return id.Short(node)
}

// settled yields chosen work that runs or has ended, the newest of each kind first,
// with a function that explains it.
func (a *Analysis) settled(keep func(*scheduler.Work) bool) iter.Seq2[Verdict, func() Diagnosis] {
	return func(yield func(Verdict, func() Diagnosis) bool) {
		more := true
		offer := func(w *scheduler.Work, verdict Verdict, since time.Time, cause func() string) {
			more = more && (!keep(w) || yield(verdict, func() Diagnosis {
				c := a.newClass(classKey{}, scheduler.Waiter{Work: w})
				return Diagnosis{Work: w, Count: 1, Since: since, Verdict: verdict, Asks: c.asks(), Cause: cause()}
			}))
		}
		runs := func(w *scheduler.Work, node id.Node, since time.Time) {
			offer(w, Placed, since, func() string { return fmt.Sprintf("%s runs on node %s.", w, a.nodeTitle(node)) })
		}
		for _, g := range slices.Backward(a.Groups) {
			switch {
			case g.Failure != "":
				offer(g.Work, Failed, time.Time{}, func() string { return g.Failure })
			case g.State == placementgroup.Removed:
				offer(g.Work, Ended, time.Time{}, func() string { return fmt.Sprintf("%s was removed.", g.Work) })
			default:
				offer(g.Work, Placed, g.Ready, func() string { return a.whereabouts(g) })
			}
		}
		for _, l := range slices.Backward(a.Leases) {
			if l.Phase == scheduler.Granted {
				runs(l.Work, l.Node, l.Since)
			}
		}
		for _, task := range a.Running {
			runs(task.Work, task.Node, task.Since)
		}
		for _, actor := range slices.Backward(a.Actors) {
			switch {
			case actor.State != scheduler.ActorDead:
			case actor.Death.Reason == scheduler.Unschedulable:
				offer(actor.Work, Failed, actor.Ended, func() string { return oneLine(actor.Death.Message) })
			default:
				offer(actor.Work, Ended, actor.Ended, func() string { return fmt.Sprintf("%s is dead. %s", actor.Work, oneLine(actor.Death.Message)) })
			}
		}
	}
}

// whereabouts says which bundle of a whole group is on which node.
func (a *Analysis) whereabouts(g *scheduler.Group) string {
	const listed = 8
	nodes := g.BundleNodes()
	var words []string
	for i, node := range nodes[:min(len(nodes), listed)] {
		words = append(words, fmt.Sprintf("bundle %d on %s", i, a.nodeTitle(node)))
	}
	if len(nodes) > listed {
		words = append(words, fmt.Sprintf("%d more", len(nodes)-listed))
	}
	return fmt.Sprintf("%s is placed: %s.", g.Work, list(words, "and"))
}
