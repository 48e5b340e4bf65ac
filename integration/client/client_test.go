package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

var oneCPU = resources.MustVector(map[string]float64{"CPU": 1})

// cluster is a daemon, one node of one CPU, and a job.
type cluster struct {
	*testing.T
	ctx    context.Context
	fleet  *raylet.Fleet
	node   *raylet.Node
	client *client.Client
	job    *client.Job
}

func start(t *testing.T) *cluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	c := &cluster{T: t, ctx: ctx}
	daemon, err := gcs.Start(gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	c.must(err)
	t.Cleanup(func() { daemon.Close() })
	addresses := []string{daemon.Address()}
	c.fleet, err = raylet.Start(ctx, raylet.Config{Addresses: addresses, Types: []resources.NodeType{{Name: "n", Count: 1, Resources: oneCPU}}})
	c.must(err)
	t.Cleanup(c.fleet.Close)
	c.node = c.fleet.Node("n-0")
	c.client, err = client.Connect(ctx, client.Config{Addresses: addresses})
	c.must(err)
	t.Cleanup(c.client.Close)
	c.job, err = c.client.StartJob(ctx, client.JobOptions{})
	c.must(err)
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) eventually(check func() error) {
	c.Helper()
	for err := check(); err != nil; err = check() {
		if c.ctx.Err() != nil {
			c.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (c *cluster) awaitEmptyBooks() {
	c.Helper()
	c.eventually(func() error { return c.fleet.Leaks(raylet.Live{}) })
}

func TestGroupAndItsActorEndWithTheirJob(t *testing.T) {
	c := start(t)
	_, err := c.job.CreateGroup(c.ctx, resources.GroupRequest{Bundles: []resources.Bundle{{Resources: oneCPU}}}, client.GroupOptions{Name: "g"})
	c.must(err)
	group, err := c.job.NamedGroup(c.ctx, "g")
	c.must(err)
	c.must(group.Wait(c.ctx))
	if nodes, err := group.Nodes(c.ctx); err != nil || !slices.Equal(nodes, []id.Node{c.node.ID()}) {
		t.Fatalf("the group is on %v, %v", nodes, err)
	}
	_, err = c.job.StartActor(c.ctx, resources.Request{Resources: oneCPU, Group: group.ID()}, client.ActorOptions{})
	c.must(err)
	c.must(c.job.Finish(c.ctx))
	c.awaitEmptyBooks()
}

func TestActorRestartsAndEndsWithItsHandle(t *testing.T) {
	c := start(t)
	actor, err := c.job.RegisterActor(c.ctx, resources.Request{Resources: oneCPU}, client.ActorOptions{Name: "a", MaxRestarts: 1})
	c.must(err)
	first, err := actor.Create(c.ctx)
	c.must(err)
	c.must(c.node.Crash(first.Worker))
	named, err := c.job.NamedActor(c.ctx, "a")
	c.must(err)
	c.eventually(func() error {
		if info, err := named.Info(c.ctx); err != nil || info.State != raypb.ActorTableData_ALIVE || info.NumRestarts != 1 {
			return errors.Join(err, errors.New("the actor has not restarted"))
		}
		return nil
	})
	c.must(actor.Drop(c.ctx))
	c.awaitEmptyBooks()
}

func TestTaskIsGrantedOrFails(t *testing.T) {
	c := start(t)
	task := c.job.NewTask(resources.Request{Resources: oneCPU}, "")
	if grant, err := task.Lease(c.ctx); err != nil || grant.Node != c.node.ID() {
		t.Fatalf("got %+v, %v", grant, err)
	}
	c.must(task.Return(c.ctx))
	c.awaitEmptyBooks()

	c.must(c.node.Stop(c.ctx))
	_, err := c.job.NewTask(resources.Request{Resources: oneCPU, Affinity: resources.Affinity{Node: c.node.ID()}}, "").Lease(c.ctx)
	if failure, ok := errors.AsType[*client.Failure](err); !ok || !failure.Unschedulable {
		t.Errorf("a task tied to a dead node got %v", err)
	}
}

func TestKV(t *testing.T) {
	c := start(t)
	kv := c.client.KV("test")
	_, err := kv.Put(c.ctx, "key", []byte("first"))
	c.must(err)
	if added, err := kv.Add(c.ctx, "key", []byte("second")); added || err != nil {
		t.Errorf("adding a key that exists gave %t, %v", added, err)
	}
	if value, err := kv.Get(c.ctx, "key"); string(value) != "first" {
		t.Errorf("got %q, %v", value, err)
	}
	if keys, err := kv.Keys(c.ctx, "k"); !slices.Equal(keys, []string{"key"}) {
		t.Errorf("the keys are %q, %v", keys, err)
	}
	_, err = kv.Delete(c.ctx, "key")
	c.must(err)
	if _, err := kv.Get(c.ctx, "key"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("a deleted key gave %v", err)
	}
}

func TestOutputIsTheJobsOwn(t *testing.T) {
	c := start(t)
	output, err := c.job.Output(c.ctx)
	c.must(err)
	for _, job := range []id.Job{id.NthJob(99), c.job.ID()} {
		report := &raypb.ReportJobErrorRequest{JobError: &raypb.ErrorTableData{JobId: []byte(job), ErrorMessage: "for " + job.String()}}
		_, err := wire.Checked(raypb.NewJobInfoGcsServiceClient(c.client.Conn()).ReportJobError(c.ctx, report))
		c.must(err)
	}
	if text, err := output.Next(c.ctx); text != "for "+c.job.ID().String() {
		t.Errorf("got %q, %v", text, err)
	}
}
