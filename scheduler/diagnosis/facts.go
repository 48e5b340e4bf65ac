package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// DefaultGrace is how long infeasible work is given for a node to join.
const DefaultGrace = 10 * time.Minute

// Facts are all that is known of a cluster at one moment.
type Facts struct {
	*scheduler.Snapshot
	Settings
	// Autoscaler is nil unless one is attached.
	Autoscaler *Autoscaler
	// Queued and Running are the tasks that stock raylets place by themselves.
	Queued  []Queued
	Running []Running
	// Informed is when an autoscaler, if there is one, is sure to have reported. Until
	// then, nothing fails that it might yet find a node for.
	Informed time.Time
	// Foreign says that the cluster runs on Ray's own scheduler, which fails nothing.
	Foreign bool
}

// Settings are what the cluster's operator has said. Under the zero value, work
// fails only if no node could cure it or its job asks for early exit.
type Settings struct {
	// Cluster has the node types, if a cluster file gave them.
	Cluster resources.Cluster
	// Grace is how long infeasible work waits for a node; zero is for ever.
	Grace time.Duration
	// EarlyExit removes that wait for all jobs.
	EarlyExit bool
}

// Queued is equal tasks in the queues of stock raylets. Their job and name may be
// unknown. They are explained but never failed: those that fit no node are drawn to
// the scheduler's own queue.
type Queued struct {
	scheduler.Waiter
	// Count includes any of the same class that are in the scheduler's queue.
	Count int
}

// Running is a task that a stock raylet has placed.
type Running struct {
	*scheduler.Work
	Node  id.Node
	Since time.Time
}

// Autoscaler is what an autoscaler last reported.
type Autoscaler struct {
	// Coming counts the nodes that it has asked for and that have not yet joined.
	Coming  int
	refused map[string]time.Time
}

// Shape is a request as an autoscaler sees it: a group's bundles that need a node,
// or one bundle for a task or an actor.
type Shape []resources.Bundle

// Report returns the autoscaler after a new report, in which it calls some shapes
// infeasible. The receiver, which is nil before the first report, does not change.
func (a *Autoscaler) Report(now time.Time, coming int, infeasible []Shape) *Autoscaler {
	next := &Autoscaler{Coming: coming, refused: make(map[string]time.Time, len(infeasible))}
	for _, shape := range infeasible {
		since, already := a.refuses(shape)
		if !already {
			since = now
		}
		next.refused[shape.key()] = since
	}
	return next
}

// refuses reports whether, and since when, the autoscaler calls a shape infeasible.
func (a *Autoscaler) refuses(shape Shape) (time.Time, bool) {
	if a == nil || len(a.refused) == 0 {
		return time.Time{}, false
	}
	since, refused := a.refused[shape.key()]
	return since, refused
}

// key leaves out the bundles' order and the raysched/ selectors, neither of which
// survives the round trip.
func (s Shape) key() string {
	keys := make([]string, len(s))
	for i, b := range s {
		keys[i] = string(b.Where.Selector.AppendKey(b.Resources.AppendKey(nil)))
	}
	slices.Sort(keys)
	return strings.Join(keys, "")
}
