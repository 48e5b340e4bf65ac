package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Work is a task, an actor or a group that has been submitted.
type Work struct {
	cluster  *Cluster
	name, id string
	group    id.Group
	locate   func(context.Context) ([]id.Node, error) // no nodes while it is not running
	end      func(context.Context) error
	// answer is set once the call that submitted a task or an actor has returned.
	answer atomic.Pointer[error]
}

// submit makes a call that is answered only when the work is placed, and returns
// once the daemon has received it.
func (w *Work) submit(call func() error) {
	w.cluster.t.Helper()
	w.cluster.waiters.Go(func() { w.answer.Store(new(call())) })
	w.cluster.Await(func() error {
		if w.answer.Load() != nil {
			return nil
		}
		if d := w.Why(); d == nil || d.Reason == string(diagnosis.Arguments) {
			return errors.New("the daemon has not received " + w.name)
		}
		return nil
	})
}

func (w *Work) failure() error {
	if answer := w.answer.Load(); answer != nil {
		return *answer
	}
	return nil
}

// Inside returns a request for a part of any bundle of this group.
func (w *Work) Inside(amounts Amounts) resources.Request {
	w.cluster.t.Helper()
	if w.group == "" {
		w.cluster.t.Fatalf("%s is not a group", w.name)
	}
	return resources.Request{Resources: amounts.Vector(), Group: w.group, Bundle: resources.AnyBundle}
}

// Nodes returns the name of the node that the work runs on, or of each bundle's.
// It returns nil while the work is not running, or a group is not whole.
func (w *Work) Nodes() (names []string) {
	c := w.cluster
	c.t.Helper()
	ids, err := w.locate(c.Context())
	c.must(err, "looking for "+w.name)
	living := c.Fleet.Nodes()
	for _, node := range ids {
		at := slices.IndexFunc(living, func(n *raylet.Node) bool { return n.ID() == node })
		if at < 0 {
			return nil
		}
		names = append(names, living[at].Name())
	}
	return names
}

// Why returns what `raysched why` says of the work, or nil for a task that has ended.
func (w *Work) Why() *apipb.Diagnosis {
	c := w.cluster
	c.t.Helper()
	reply, err := apipb.NewSchedulerClient(c.Client.Conn()).Why(c.Context(), &apipb.WhyRequest{Name: w.id})
	if c.must(err, "asking about "+w.name); len(reply.Diagnoses) == 0 {
		return nil
	}
	return reply.Diagnoses[0]
}

func (w *Work) unexpected(d *apipb.Diagnosis, wanted diagnosis.Verdict) error {
	if d == nil {
		return fmt.Errorf("%s is not %s, but has ended: %w", w.name, wanted, cmp.Or(w.failure(), errors.New("it did not fail")))
	}
	return fmt.Errorf("%s is not %s, but %s: %s", w.name, wanted, d.Verdict, d.Headline)
}

// AwaitRunning waits until the work runs on living nodes, and returns [Work.Nodes].
func (w *Work) AwaitRunning() (nodes []string) {
	w.cluster.t.Helper()
	w.cluster.Await(func() error {
		w.cluster.must(w.failure(), w.name+" failed")
		if nodes = w.Nodes(); nodes == nil {
			return w.unexpected(w.Why(), diagnosis.Placed)
		}
		return nil
	})
	return nodes
}

// AwaitRunningOn waits until the work runs, and fails unless it does so on these
// nodes: one for each bundle, in any order.
func (w *Work) AwaitRunningOn(nodes ...string) {
	w.cluster.t.Helper()
	if got := w.AwaitRunning(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(nodes))) {
		w.cluster.t.Fatalf("%s runs on %v, not on %v", w.name, got, nodes)
	}
}

// AwaitVerdict waits until the work is waiting, blocked or infeasible, and returns why.
func (w *Work) AwaitVerdict(verdict diagnosis.Verdict) (d *apipb.Diagnosis) {
	w.cluster.t.Helper()
	w.cluster.Await(func() error {
		if d = w.Why(); d.GetVerdict() != string(verdict) {
			return w.unexpected(d, verdict)
		}
		return nil
	})
	return d
}

// AwaitFailure waits until the daemon has failed the work, and returns the text of
// the exception that Ray would raise.
func (w *Work) AwaitFailure() string {
	w.cluster.t.Helper()
	if w.group != "" {
		return w.AwaitVerdict(diagnosis.Failed).Headline
	}
	w.cluster.Await(func() error {
		if w.failure() == nil {
			return w.unexpected(w.Why(), diagnosis.Failed)
		}
		return nil
	})
	return w.failure().Error()
}

// End removes a group, kills an actor, or finishes or cancels a task.
func (w *Work) End() {
	w.cluster.t.Helper()
	w.cluster.must(w.end(w.cluster.Context()), "ending "+w.name)
}
