package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Job is a driver. Its Group, Actor and Task return once the daemon has the
// request, so work arrives in the order in which it is submitted.
type Job struct {
	*client.Job
	cluster *Cluster
}

// Job starts a driver, as ray.init does.
func (c *Cluster) Job() *Job {
	c.t.Helper()
	job, err := c.Client.StartJob(c.Context(), client.JobOptions{})
	c.must(err, "starting a job")
	return &Job{job, c}
}

// Work is a task, an actor or a group that has been submitted.
type Work struct {
	cluster *Cluster
	name    string
	group   id.Group
	locate  func(context.Context) ([]id.Node, error) // nil nodes while it is not running
	end     func(context.Context) error
	failure atomic.Pointer[error]
}

// Group submits a named placement group.
func (j *Job) Group(name string, request resources.GroupRequest) *Work {
	c := j.cluster
	c.t.Helper()
	group, err := j.CreateGroup(c.Context(), request, client.GroupOptions{Name: name})
	c.must(err, "creating group "+name)
	return &Work{cluster: c, name: name, group: group.ID(), end: group.Remove, locate: func(ctx context.Context) ([]id.Node, error) {
		if info, err := group.Info(ctx); err != nil || info.State != raypb.PlacementGroupTableData_CREATED {
			return nil, err
		}
		return group.Nodes(ctx)
	}}
}

// Actor submits a named actor, which starts again whenever it loses its node.
func (j *Job) Actor(name string, request resources.Request) *Work {
	c := j.cluster
	c.t.Helper()
	actor, err := j.RegisterActor(c.Context(), request, client.ActorOptions{Name: name, Class: name, MaxRestarts: -1})
	c.must(err, "registering actor "+name)
	w := &Work{cluster: c, name: name, end: actor.Kill, locate: func(ctx context.Context) ([]id.Node, error) {
		info, err := actor.Info(ctx)
		if err != nil || info.State != raypb.ActorTableData_ALIVE {
			return nil, err
		}
		return []id.Node{id.Node(info.Address.GetNodeId())}, nil
	}}
	w.submit(func() error {
		_, err := actor.Create(c.ctx)
		return err
	})
	return w
}

// Task asks the daemon for a worker, and keeps it until [Work.End].
func (j *Job) Task(name string, request resources.Request) *Work {
	j.cluster.t.Helper()
	task := j.NewTask(request, name)
	var granted atomic.Pointer[client.Grant]
	w := &Work{cluster: j.cluster, name: name}
	w.locate = func(context.Context) ([]id.Node, error) {
		if grant := granted.Load(); grant != nil {
			return []id.Node{grant.Node}, nil
		}
		return nil, nil
	}
	w.end = func(ctx context.Context) error {
		defer granted.Store(nil)
		if cancelled, err := task.Cancel(ctx); cancelled || err != nil {
			return err
		}
		return task.Return(ctx)
	}
	w.submit(func() error {
		grant, err := task.Lease(w.cluster.ctx)
		if err == nil {
			granted.Store(&grant)
		}
		return err
	})
	return w
}

// submit makes a call that is answered only when the work is placed.
func (w *Work) submit(call func() error) {
	w.cluster.waiters.Go(func() {
		if err := call(); err != nil {
			w.failure.Store(&err)
		}
	})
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
func (w *Work) Nodes() []string {
	c := w.cluster
	c.t.Helper()
	ids, err := w.locate(c.Context())
	c.must(err, "looking for "+w.name)
	living := c.Fleet.Nodes()
	var names []string
	for _, node := range ids {
		found := false
		for _, n := range living {
			if n.ID() == node {
				names, found = append(names, n.Name()), true
			}
		}
		if !found {
			return nil
		}
	}
	return names
}

// AwaitRunning waits until the work runs on living nodes, and returns [Work.Nodes].
func (w *Work) AwaitRunning() (nodes []string) {
	w.cluster.t.Helper()
	w.cluster.Await(func() error {
		if err := w.failure.Load(); err != nil {
			w.cluster.must(*err, w.name+" failed")
		}
		if nodes = w.Nodes(); nodes == nil {
			return errors.New(w.name + " is not running")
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

// End removes a group, kills an actor, or finishes or cancels a task.
func (w *Work) End() {
	w.cluster.t.Helper()
	w.cluster.must(w.end(w.cluster.Context()), fmt.Sprintf("ending %s", w.name))
}
