package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
)

// EarlyExitVariable is how Ray's users ask for infeasible work to fail at once.
const EarlyExitVariable = "RAY_enable_infeasible_task_early_exit"

// rule is the one of the early-exit rules that decides what becomes of some work.
type rule int

const (
	// These spare the work.
	outOfScope rule = iota
	placedBefore
	nobodyHasJoined
	exitIsOff
	// These fail it, sooner or later.
	incurable
	beyondTypes
	exitAskedFor
	graceOver
)

// fate is what becomes of a class if nothing changes.
type fate struct {
	rule rule
	// A member fails after waiting for grace, counted from no earlier than from.
	from  time.Time
	grace time.Duration
	// lost, if set, is a node that would have held the work. Nothing fails while it
	// may yet be replaced.
	lost *scheduler.LostNode
}

// failsAt returns when work that has waited since then fails, or zero for never.
func (f fate) failsAt(since time.Time) time.Time {
	if f.rule < incurable {
		return time.Time{}
	}
	at := latest(since, f.from).Add(f.grace)
	if f.lost != nil {
		return latest(at, f.lost.At.Add(scheduler.LostNodeMemory))
	}
	return at
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (a *Analysis) fateOf(c *class, r ruling) fate {
	switch {
	case r.verdict != Infeasible || a.Foreign || r.reason == GroupNotReady:
		return fate{rule: outOfScope}
	case c.placedOnce():
		return fate{rule: placedBefore}
	case r.incurable != nil:
		return fate{rule: incurable}
	}
	q := a.queryOf(c)
	f := fate{lost: a.lostNodeFor(c, &q)}
	switch job := a.Jobs[c.Job]; {
	case r.beyondTypes:
		f.rule = beyondTypes
	case !a.staffed.get():
		f.rule = nobodyHasJoined
	case a.EarlyExit || job != nil && job.EarlyExit:
		f.rule, f.from = exitAskedFor, a.Informed
	case a.Grace == 0:
		f.rule = exitIsOff
	default:
		refused, _ := a.Autoscaler.refuses(q.shape())
		f.rule, f.from, f.grace = graceOver, latest(latest(a.MembershipChanged, refused), a.Informed), a.Grace
	}
	return f
}

// lostNodeFor returns nil unless a query may fit with the nodes that were lost, and then
// the last to be lost of those that could take a part of it.
func (a *Analysis) lostNodeFor(c *class, q *query) *scheduler.LostNode {
	lost := a.futures.get().lost
	if len(lost) == 0 || c.Request.Group != "" {
		return nil
	}
	if _, outcome := a.foresee(c, q, mended); outcome == placer.Impossible {
		return nil
	}
	parts := q.parts()
	for _, where := range q.one.Fallbacks {
		parts = append(parts, part{Bundle: resources.Bundle{Resources: q.one.Need(), Where: where}})
	}
	for i, n := range slices.Backward(lost) {
		for _, p := range parts {
			if _, short := lacks(n.Total, p.Resources); !short && p.Where.Admits(n.Total, n.Labels) {
				return &lost[i]
			}
		}
	}
	return nil
}

// tell puts the fate of work that has waited since then into words.
func (f fate) tell(now, since time.Time) string {
	left := f.failsAt(since).Sub(now)
	switch {
	case f.rule == outOfScope || f.rule == incurable:
		return ""
	case f.rule == placedBefore:
		return "It has run before, so it waits for a node and is not failed."
	case f.rule == nobodyHasJoined:
		return "It is not failed while the cluster has no workers."
	case f.rule == exitIsOff:
		return "It waits until such a node joins."
	case f.lost != nil:
		return fmt.Sprintf("It would fit with node %s, which may yet be replaced; if not, it fails in %s.", f.lost.Title(), Span(left))
	case f.rule == beyondTypes:
		return "No node that the cluster file allows would change that."
	case f.rule == exitAskedFor:
		return "It is not kept waiting for a node, because early exit is on."
	case left <= 0:
		return fmt.Sprintf("It was given up after %s in which no node joined or left.", Span(f.grace))
	}
	return fmt.Sprintf("It fails in %s unless a node joins or leaves. To fail such work at once, set %s=true "+
		"in the job's runtime_env env_vars or in the daemon's environment; the driver's shell is not seen.", Span(left), EarlyExitVariable)
}
