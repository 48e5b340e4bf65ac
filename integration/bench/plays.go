package bench

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/resources"
)

const (
	fillBundleCPUs = 8
	fillPercent    = 90
	kvNamespace    = "raysched-bench"
	kvValueSize    = 256
	kvKeys         = 1024
	statusRows     = 20
)

func playCycle(ctx context.Context, t *trial) error {
	return steps(ctx, t.populate, t.warmUp(t.cycle()), t.repeat(t.cycle()))
}

func (t *trial) cycle() operation {
	request := t.group(1)
	return func(ctx context.Context, d *driver, _ int) error {
		group, err := d.place(ctx, request)
		if err != nil {
			return err
		}
		return group.Remove(ctx)
	}
}

func (d *driver) place(ctx context.Context, request resources.GroupRequest) (*client.Group, error) {
	group, err := d.job.CreateGroup(ctx, request, client.GroupOptions{})
	if err != nil {
		return nil, err
	}
	return group, group.Wait(ctx)
}

func playFill(ctx context.Context, t *trial) error {
	request := t.group(fillBundleCPUs)
	groups := t.Nodes * nodeCPUs * fillPercent / 100 / fillBundleCPUs / len(request.Bundles)
	return steps(ctx, t.populate, t.warmUp(t.cycle()), t.times(groups, t.keepGroup(request)))
}

func (t *trial) keepGroup(request resources.GroupRequest) operation {
	return func(ctx context.Context, d *driver, _ int) error {
		group, err := d.place(ctx, request)
		if err == nil {
			t.kept.addGroup(group.ID(), len(request.Bundles))
		}
		return err
	}
}

func playBigGroup(ctx context.Context, t *trial) error {
	request := t.group(1)
	return steps(ctx, t.populate, t.sample(func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		group, err := t.drivers[0].place(ctx, request)
		took := time.Since(start)
		if err != nil {
			return 0, err
		}
		// Each sample starts on a cluster at rest.
		return took, steps(ctx, t.fleet.AwaitViews, group.Remove, t.awaitCleanBooks, t.fleet.AwaitViews)
	}))
}

// playActors warms up with a tenth as many actors again, which stay: killing them
// would have every node told of every one while the measured ones are made.
func playActors(ctx context.Context, t *trial) error {
	actors := t.Nodes * t.Count
	return steps(ctx, t.populate, t.warmUp(t.cycle()), t.prepare(actors/10, t.keepActor), t.times(actors, t.keepActor))
}

func (t *trial) keepActor(ctx context.Context, d *driver, _ int) error {
	actor, err := d.job.StartActor(ctx, resources.Request{Resources: cpus(1)}, client.ActorOptions{})
	if err == nil {
		t.kept.addActor(actor.ID())
	}
	return err
}

func playJoin(ctx context.Context, t *trial) error {
	return t.measure(ctx, func(ctx context.Context, latency *recorder) error {
		start := time.Now()
		if err := t.populate(ctx); err != nil {
			return err
		}
		latency.record(time.Since(start))
		t.done.Store(int64(t.Nodes))
		t.result.ByLatency = true
		return nil
	})
}

var kvValue = make([]byte, kvValueSize)

func put(ctx context.Context, d *driver, n int) error {
	_, err := d.kv.Put(ctx, strconv.Itoa(n%kvKeys), kvValue)
	return err
}

func get(ctx context.Context, d *driver, n int) error {
	value, err := d.kv.Get(ctx, strconv.Itoa(n%kvKeys))
	if err == nil && len(value) != kvValueSize {
		return fmt.Errorf("a value of %d bytes came back with %d", kvValueSize, len(value))
	}
	return err
}

func deleteKey(ctx context.Context, d *driver, n int) error {
	_, err := d.kv.Delete(ctx, strconv.Itoa(n))
	return err
}

func playPut(ctx context.Context, t *trial) error {
	return steps(ctx, t.populate, t.warmUp(put), t.repeat(put), t.prepare(kvKeys, deleteKey))
}

func playGet(ctx context.Context, t *trial) error {
	return steps(ctx, t.populate, t.prepare(kvKeys, put), t.warmUp(get), t.repeat(get), t.prepare(kvKeys, deleteKey))
}

func playLeases(ctx context.Context, t *trial) error {
	request := resources.Request{Resources: cpus(1)}
	lease := func(ctx context.Context, d *driver, _ int) error {
		task := d.job.NewTask(request, "")
		if _, err := task.Lease(ctx); err != nil {
			return err
		}
		return task.Return(ctx)
	}
	return steps(ctx, t.populate, t.warmUp(lease), t.repeat(lease))
}

func playCapacity(ctx context.Context, t *trial) error {
	keepGroup := t.keepGroup(t.group(1))
	either := func(ctx context.Context, d *driver, n int) error {
		if n%2 == 0 {
			return keepGroup(ctx, d, n)
		}
		return t.keepActor(ctx, d, n)
	}
	return steps(ctx, t.populate, t.times(2*t.Nodes*t.Count, either), t.timeStatus)
}

// timeStatus makes the calls behind "raysched status" and "ray status".
func (t *trial) timeStatus(ctx context.Context) error {
	conn, start := t.clients[0].Conn(), time.Now()
	if _, err := apipb.NewSchedulerClient(conn).Status(ctx, &apipb.StatusRequest{Limit: statusRows}); err != nil {
		return err
	}
	t.result.StatusMs, start = milliseconds(time.Since(start)), time.Now()
	_, err := autoscalerpb.NewAutoscalerStateServiceClient(conn).GetClusterStatus(ctx, &autoscalerpb.GetClusterStatusRequest{})
	t.result.RayStatusMs = milliseconds(time.Since(start))
	return err
}
