package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet"
)

const (
	// patience bounds each wait after the last operation: for views, and for the books.
	patience       = time.Minute
	connectTimeout = 20 * time.Second
	progressPeriod = 250 * time.Millisecond
)

// trial is one run of one workload against one server.
type trial struct {
	Size
	plan  Plan
	label string

	server  *instance
	fleet   *raylet.Fleet
	clients []*client.Client
	drivers []*driver
	kept    *kept
	result  Result

	phase atomic.Value // a string
	done  atomic.Int64 // operations in this phase
}

// driver is one client of a workload.
type driver struct {
	job *client.Job
	kv  client.KV
}

type step = func(context.Context) error

func steps(ctx context.Context, all ...step) error {
	for _, next := range all {
		if err := next(ctx); err != nil {
			return err
		}
	}
	return nil
}

// conduct fills in the result. It fails only if the run could not begin.
func (t *trial) conduct(ctx context.Context, server Server, play func(context.Context, *trial) error) (err error) {
	defer t.showProgress()()
	runtime.GC() // so that no run pays for the garbage of the last
	if t.server, err = server.start(t.Replicas); err != nil {
		return err
	}
	defer t.disconnect(ctx)

	// A timer rather than a deadline, which would travel with every call.
	bounded, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(t.plan.Timeout, func() { cancel(fmt.Errorf("not done after %s", t.plan.Timeout)) }).Stop()
	t.server.onExit(cancel)

	if err := t.connect(bounded); err != nil {
		return cmp.Or(context.Cause(bounded), err)
	}
	if err := play(bounded, t); err != nil {
		t.result.Failure = fmt.Sprintf("while %s: %v", t.phase.Load(), cmp.Or(context.Cause(bounded), err))
	}
	t.conclude(ctx)
	return nil
}

func (t *trial) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	t.kept = newKept()
	for i := range t.Clients {
		if i < cmp.Or(t.Connections, t.Clients) {
			c, err := client.Connect(ctx, client.Config{Addresses: t.server.addresses, Security: t.plan.Security})
			if err != nil {
				return err
			}
			t.clients = append(t.clients, c)
		}
		c := t.clients[i%len(t.clients)]
		job, err := c.StartJob(ctx, client.JobOptions{})
		if err != nil {
			return err
		}
		t.drivers = append(t.drivers, &driver{job, c.KV(kvNamespace)})
	}
	nodes, err := t.clients[0].Nodes(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(nodes, func(n *raypb.GcsNodeInfo) bool { return n.State == raypb.GcsNodeInfo_ALIVE }) {
		return errors.New("the GCS has living nodes, on which the load would land; use one that has none")
	}
	t.result.SharedSockets = raylet.NeedsSharedSockets(t.Nodes)
	t.fleet, err = raylet.Start(ctx, raylet.Config{
		Addresses: t.server.addresses, Security: t.plan.Security, Readers: t.Readers, ShareSockets: t.result.SharedSockets,
	})
	return err
}

// populate joins the nodes, and waits until they know of each other.
func (t *trial) populate(ctx context.Context) error {
	t.announce("joining nodes")
	if _, err := t.fleet.Add(ctx, nodeType, t.Nodes); err != nil {
		return err
	}
	return t.settle(ctx)
}

func (t *trial) settle(ctx context.Context) error {
	t.announce("waiting for views")
	return t.fleet.AwaitViews(ctx)
}

// conclude collects what can be known only after the last operation.
func (t *trial) conclude(ctx context.Context) {
	if t.result.Failure == "" {
		if err := patiently(ctx, t.settle); err != nil {
			t.result.Failure = fmt.Sprintf("%s after the last operation: %v", patience, err)
		}
	}
	t.result.ViewLatenessMs = percentilesOf(t.fleet.TakeLateness())
	t.result.PeakMemoryBytes = t.server.peakMemory()
	refusals := t.fleet.Refusals()
	t.result.Refusals = float64(refusals.Prepares + refusals.Leases)
	if lost := t.lostNodes(); lost > 0 {
		t.result.Failure = cmp.Or(t.result.Failure, fmt.Sprintf("%d living nodes were declared dead", lost))
	}
	// Operations that were cut short leave work behind through no fault of the server.
	if t.result.Failure == "" {
		t.announce("checking the books")
		if err := patiently(ctx, t.awaitCleanBooks); err != nil {
			t.result.Violation = err.Error()
		}
	}
}

func (t *trial) lostNodes() (lost int) {
	for i := range t.Nodes {
		if n := t.fleet.Node(nodeType.NodeName(i)); n != nil && errors.Is(n.Err(), raylet.ErrDeclaredDead) {
			lost++
		}
	}
	return lost
}

func patiently(ctx context.Context, wait step) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return wait(ctx)
}

// disconnect leaves a server that goes on running as it was found, as far as
// that server will answer.
func (t *trial) disconnect(ctx context.Context) {
	t.announce("cleaning up")
	if len(t.server.processes) == 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
		defer cancel()
		for _, d := range t.drivers {
			_ = d.job.Finish(ctx)
		}
		if t.fleet != nil {
			_ = t.fleet.Stop(ctx)
		}
	}
	t.server.stop()
	if t.fleet != nil {
		t.fleet.Close()
	}
	for _, c := range t.clients {
		c.Close()
	}
}

func (t *trial) announce(phase string) { t.phase.Store(phase) }

func (t *trial) showProgress() (stop func()) {
	t.announce("starting")
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	showing.Go(func() {
		for start := time.Now(); t.plan.Progress != nil && sleep(ctx, progressPeriod) == nil; {
			t.plan.Progress(fmt.Sprintf("%s: %s (%.0f s, %d done)", t.label, t.phase.Load(), time.Since(start).Seconds(), t.done.Load()))
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
