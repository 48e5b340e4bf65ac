package bench

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// queue is a cluster in which each node is taken by one group, and more wait.
type queue struct {
	*trial
	request resources.GroupRequest
	running []id.Group // oldest first
	offset  float64    // of the last pause, as a part of the longest
}

func playQueue(ctx context.Context, t *trial) error {
	q := &queue{trial: t, request: resources.GroupRequest{Bundles: []resources.Bundle{{Resources: cpus(nodeCPUs)}}}}
	return steps(ctx, t.populate, t.warmUp(t.cycle()), q.occupy, t.prepare(max(t.Count, 1), q.enqueue), q.measureIdleness, t.sample(q.advance))
}

func (q *queue) occupy(ctx context.Context) error {
	for range q.Nodes {
		group, err := q.drivers[0].place(ctx, q.request)
		if err != nil {
			return err
		}
		q.running = append(q.running, group.ID())
		q.kept.addGroup(group.ID(), 1)
	}
	return nil
}

func (q *queue) enqueue(ctx context.Context, d *driver, _ int) error {
	group, err := d.job.CreateGroup(ctx, q.request, client.GroupOptions{})
	if err == nil {
		q.kept.addGroup(group.ID(), 0)
	}
	return err
}

// measureIdleness finds what the server spends on a queue that cannot move.
func (q *queue) measureIdleness(ctx context.Context) error {
	q.announce("idling")
	if err := sleep(ctx, q.plan.Warmup); err != nil {
		return err
	}
	before, span := q.server.cpuTime(), q.plan.Duration/2
	err := sleep(ctx, span)
	if len(q.server.processes) > 0 {
		q.result.IdleCPUPercent = new(100 * float64(q.server.cpuTime()-before) / float64(span))
	}
	return err
}

// advance removes a group, and times the wait for whichever takes its place. The
// server chooses that one, and stock Ray serves few waits at once, so the nodes
// are watched for the prepare and only that group is waited for.
func (q *queue) advance(ctx context.Context) (time.Duration, error) {
	if err := sleep(ctx, q.nextPause()); err != nil {
		return 0, err
	}
	prepares := q.fleet.Inject(raylet.Fault{Call: raylet.Prepare, Effect: raylet.Delay, After: true}) // of no length: it only watches
	defer prepares.Heal()
	c, oldest := q.clients[0], q.running[0]
	start := time.Now()
	if err := c.Group(oldest).Remove(ctx); err != nil {
		return 0, err
	}
	next, err := q.awaitNewcomer(ctx, prepares)
	if err != nil {
		return 0, err
	}
	if err := c.Group(next).Wait(ctx); err != nil {
		return 0, err
	}
	took := time.Since(start)
	q.running = append(q.running[1:], next)
	q.kept.handOver(oldest)
	return took, q.enqueue(ctx, q.drivers[0], 0)
}

// nextPause spreads removals evenly over a second. Stock Ray goes through its
// queue once a second, and removals in quick succession would all fall inside
// that pass, or all just after it.
func (q *queue) nextPause() time.Duration {
	q.offset = math.Mod(q.offset+math.Phi, 1)
	return time.Duration(q.offset * float64(min(time.Second, q.plan.Duration)))
}

// awaitNewcomer looks at the nodes after each prepare, since one may be refused.
func (q *queue) awaitNewcomer(ctx context.Context, prepares *raylet.Injection) (id.Group, error) {
	for {
		select {
		case <-prepares.Strikes():
		case <-ctx.Done():
			return "", ctx.Err()
		}
		if next := q.newcomer(); next != "" {
			return next, nil
		}
	}
}

func (q *queue) newcomer() id.Group {
	for _, n := range q.fleet.Nodes() {
		for _, bundle := range n.Inventory().Bundles {
			if !slices.Contains(q.running, bundle.ID.Group) && q.kept.live.Groups[bundle.ID.Group] {
				return bundle.ID.Group
			}
		}
	}
	return ""
}
