package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

const (
	registers = 4
	// tenantsKept is how many groups, each with its actor, a driver keeps at once. All
	// drivers' work fits on the nodes that survive any fault.
	tenantsKept = 3
	// accessTimeout keeps a frozen replica from holding up the accesses to the others.
	accessTimeout = 500 * time.Millisecond
)

var oneCPU = integration.Amounts{"CPU": 1}

// load is clients at work, and what they have been told.
type load struct {
	cluster *cluster
	fleet   *raylet.Fleet
	history *history
	drivers []*driver

	ctx      context.Context
	stopping atomic.Bool
	running  sync.WaitGroup
}

func startLoad(ctx context.Context, c *cluster, fleet *raylet.Fleet, seed uint64) *load {
	l := &load{cluster: c, fleet: fleet, history: newHistory(), ctx: ctx}
	for i, r := range c.replicas {
		d := &driver{fleet: fleet, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		d.client = connect(c.t, append([]string{r.Listen}, addressesOf(c.without(r))...)...)
		var err error
		d.job, err = d.client.StartJob(within(c.t, patience), client.JobOptions{})
		check(c.t, err)
		l.drivers = append(l.drivers, d)
		l.repeat(func(int) error { return d.work(ctx) })
		l.repeat(func(round int) error { return l.access(r, round, round%3 == 0) })
		l.repeat(func(round int) error { return l.access(r, round, false) })
	}
	l.repeat(func(int) error { return l.audit() })
	return l
}

func (l *load) repeat(step func(round int) error) {
	l.running.Go(func() {
		for round := 0; !l.stopping.Load() && l.ctx.Err() == nil; round++ {
			if err := step(round); err != nil {
				l.cluster.t.Error(err)
				return
			}
			time.Sleep(2 * poll)
		}
	})
}

// awaitProgress waits until every driver has finished the round that it is in.
func (l *load) awaitProgress() {
	t := l.cluster.t
	for _, d := range l.drivers {
		before := d.rounds.Load()
		await(t, func() error { return expect(d.rounds.Load() > before || t.Failed(), "job %s is stuck", d.job.ID()) })
	}
}

// stop lets each client finish what it has begun.
func (l *load) stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

func (l *load) access(r *replica, round int, write bool) error {
	ctx, cancel := context.WithTimeout(l.ctx, accessTimeout)
	defer cancel()
	a := access{key: fmt.Sprint("register-", round%registers), value: fmt.Sprint(r.Listen, "/", round), write: write}
	_ = l.history.record(a, func(a *access) error { return a.perform(ctx, r.conn) }) // a failure is history too
	return nil
}

// audit believes the books only if they say the same twice, as it reads one node at
// a time while work moves.
func (l *load) audit() error {
	first := l.fleet.Check()
	if first == nil {
		return nil
	}
	if second := l.fleet.Check(); second != nil && second.Error() == first.Error() {
		return first
	}
	return nil
}

// driver creates and ends work of every kind.
type driver struct {
	client *client.Client
	job    *client.Job
	fleet  *raylet.Fleet
	random *rand.Rand

	tenants []tenant
	ended   []tenant
	keys    int // written so far, each once
	rounds  atomic.Int64
}

type tenant struct {
	group   *client.Group
	bundles int
	actor   *client.Actor
}

func (d *driver) work(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, step := range []func(context.Context) error{d.addTenant, d.runTask, d.writeKey, d.endTenant} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("job %s: %w", d.job.ID(), err)
		}
	}
	d.rounds.Add(1)
	return nil
}

func (d *driver) addTenant(ctx context.Context) (err error) {
	t := tenant{bundles: 1 + d.random.IntN(3)}
	strategy := []resources.Strategy{resources.Pack, resources.Spread, resources.StrictPack, resources.StrictSpread}[d.random.IntN(4)]
	nodes := d.fleet.Nodes()
	if t.group, err = d.job.CreateGroup(ctx, integration.Bundles(strategy, slices.Repeat([]integration.Amounts{oneCPU}, t.bundles)...), client.GroupOptions{}); err != nil {
		return fmt.Errorf("creating a group: %w", err)
	}
	if err := t.group.Wait(ctx); err != nil {
		return fmt.Errorf("waiting for group %s: %w", t.group.ID(), err)
	}
	if held := committed(d.fleet, t.group.ID()); held != t.bundles && slices.Equal(nodes, d.fleet.Nodes()) {
		return fmt.Errorf("group %s is ready with %d of %d bundles committed", t.group.ID(), held, t.bundles)
	}
	request := integration.Needs(oneCPU)
	if d.random.IntN(2) == 0 {
		request.Group, request.Bundle = t.group.ID(), resources.AnyBundle
	}
	if t.actor, err = d.job.StartActor(ctx, request, client.ActorOptions{MaxRestarts: -1}); err != nil {
		return fmt.Errorf("starting an actor: %w", err)
	}
	d.tenants = append(d.tenants, t)
	return nil
}

func committed(fleet *raylet.Fleet, group id.Group) (count int) {
	for _, node := range fleet.Nodes() {
		for _, b := range node.Inventory().Bundles {
			if b.ID.Group == group && b.Committed {
				count++
			}
		}
	}
	return count
}

func (d *driver) runTask(ctx context.Context) error {
	task := d.job.NewTask(integration.Needs(oneCPU), "")
	if _, err := task.Lease(ctx); err != nil {
		return fmt.Errorf("leasing a worker: %w", err)
	}
	return task.Return(ctx)
}

func (d *driver) writeKey(ctx context.Context) error {
	d.keys++
	_, err := d.client.KV(d.job.Namespace()).Put(ctx, fmt.Sprint(d.keys), nil)
	return err
}

func (d *driver) endTenant(ctx context.Context) error {
	if len(d.tenants) <= tenantsKept {
		return nil
	}
	i := d.random.IntN(len(d.tenants))
	t := d.tenants[i]
	d.tenants, d.ended = slices.Delete(d.tenants, i, i+1), append(d.ended, t)
	return errors.Join(t.actor.Kill(ctx), t.group.Remove(ctx))
}

// checkKept fails unless all that the driver has kept is running, and adds it to live.
func (d *driver) checkKept(ctx context.Context, live raylet.Live) (err error) {
	running := map[id.Actor]bool{}
	for _, node := range d.fleet.Nodes() {
		for _, w := range node.Inventory().Workers {
			running[w.Actor] = w.Constructed
		}
	}
	for _, t := range d.tenants {
		live.Groups[t.group.ID()], live.Actors[t.actor.ID()] = true, true
		group, groupErr := t.group.Info(ctx)
		actor, actorErr := t.actor.Info(ctx)
		held := committed(d.fleet, t.group.ID())
		err = errors.Join(err, groupErr, actorErr,
			expect(group.GetState() == raypb.PlacementGroupTableData_CREATED && held == t.bundles,
				"group %s is %s, with %d of %d bundles", t.group.ID(), group.GetState(), held, t.bundles),
			expect(actor.GetState() == raypb.ActorTableData_ALIVE && running[t.actor.ID()],
				"actor %s is %s; on a node: %t", t.actor.ID(), actor.GetState(), running[t.actor.ID()]))
	}
	return err
}

// checkPast fails if a key is lost, or work that was ended has come back.
func (d *driver) checkPast(ctx context.Context) error {
	keys, err := d.client.KV(d.job.Namespace()).Keys(ctx, "")
	err = errors.Join(err, expect(len(keys) == d.keys, "%d keys were acknowledged, and %d are there", d.keys, len(keys)))
	for _, t := range d.ended {
		if group, _ := t.group.Info(ctx); group != nil && group.State != raypb.PlacementGroupTableData_REMOVED {
			err = errors.Join(err, fmt.Errorf("group %s was removed, and is %s", t.group.ID(), group.State))
		}
		if actor, _ := t.actor.Info(ctx); actor != nil && actor.State != raypb.ActorTableData_DEAD {
			err = errors.Join(err, fmt.Errorf("actor %s was killed, and is %s", t.actor.ID(), actor.State))
		}
	}
	return errors.Join(err, ctx.Err())
}
