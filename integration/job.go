package integration

import (
	"context"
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

// Group submits a named placement group.
func (j *Job) Group(name string, request resources.GroupRequest) *Work {
	c := j.cluster
	c.t.Helper()
	group, err := j.CreateGroup(c.Context(), request, client.GroupOptions{Name: name})
	c.must(err, "creating group "+name)
	return &Work{cluster: c, name: name, id: group.ID().String(), group: group.ID(), end: group.Remove, locate: func(ctx context.Context) ([]id.Node, error) {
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
	w := &Work{cluster: c, name: name, id: actor.ID().String(), end: actor.Kill, locate: func(ctx context.Context) ([]id.Node, error) {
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
	w := &Work{cluster: j.cluster, name: name, id: task.ID().String()}
	w.locate = func(context.Context) ([]id.Node, error) {
		if grant := granted.Load(); grant != nil {
			return []id.Node{grant.Node}, nil
		}
		return nil, nil
	}
	w.end = func(ctx context.Context) error {
		defer granted.Store(nil)
		return task.End(ctx)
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
