package bench

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"
)

const (
	forEver = time.Duration(math.MaxInt64)
	// leastSamples are taken of something that is timed alone, however slow it is.
	leastSamples = 9
)

// operation is the nth of a phase, as one client performs it.
type operation func(ctx context.Context, d *driver, n int) error

// load ends with whichever comes first: count operations, or the end of span.
type load struct {
	count int
	span  time.Duration
	rate  float64 // arrivals a second; zero for a closed loop
}

// warmUp runs an operation unmeasured, and lets the cluster come to rest.
func (t *trial) warmUp(op operation) step {
	return func(ctx context.Context) error {
		t.announce("warming up")
		if err := t.drive(ctx, load{math.MaxInt, t.plan.Warmup, t.plan.Rate}, op, newRecorder()); err != nil {
			return err
		}
		return steps(ctx, t.awaitCleanBooks, t.settle)
	}
}

// prepare runs count operations unmeasured.
func (t *trial) prepare(count int, op operation) step {
	return func(ctx context.Context) error {
		t.announce("preparing")
		if err := t.drive(ctx, load{count: count, span: forEver}, op, newRecorder()); err != nil {
			return err
		}
		return t.settle(ctx)
	}
}

// repeat measures an operation for the plan's duration.
func (t *trial) repeat(op operation) step {
	return t.measureLoad(load{math.MaxInt, t.plan.Duration, t.plan.Rate}, op)
}

// times measures count operations.
func (t *trial) times(count int, op operation) step {
	return t.measureLoad(load{count, forEver, t.plan.Rate}, op)
}

func (t *trial) measureLoad(l load, op operation) step {
	return func(ctx context.Context) error {
		return t.measure(ctx, func(ctx context.Context, latency *recorder) error { return t.drive(ctx, l, op, latency) })
	}
}

// sample measures something that times itself, again and again for the plan's
// duration. The first time is its warm-up.
func (t *trial) sample(once func(context.Context) (time.Duration, error)) step {
	return func(ctx context.Context) error {
		t.announce("warming up")
		if _, err := once(ctx); err != nil {
			return err
		}
		t.result.ByLatency = true
		return t.measure(ctx, func(ctx context.Context, latency *recorder) error {
			for start := time.Now(); t.done.Load() < leastSamples || time.Since(start) < t.plan.Duration; t.done.Add(1) {
				took, err := once(ctx)
				if err != nil {
					return err
				}
				latency.record(took)
			}
			return nil
		})
	}
}

// measure records what work achieves and costs, even if it is cut short.
func (t *trial) measure(ctx context.Context, work func(context.Context, *recorder) error) error {
	t.announce("measuring")
	t.done.Store(0)
	t.fleet.TakeLateness()
	latency := newRecorder()
	serverCPU, loadCPU, start := t.server.cpuTime(), ownCPUTime(), time.Now()
	err := work(ctx, latency)
	r := &t.result
	r.Seconds, r.Operations, r.LatencyMs = time.Since(start).Seconds(), float64(t.done.Load()), percentilesOf(latency.histogram)
	if r.Operations > 0 {
		r.ServerCPUMs = milliseconds(t.server.cpuTime()-serverCPU) / r.Operations
		r.LoadCPUMs = milliseconds(ownCPUTime()-loadCPU) / r.Operations
	}
	if !r.ByLatency {
		r.Rate = r.Operations / r.Seconds
	}
	return err
}

// drive has the clients share out a load. Every operation that starts is waited
// for and counted.
func (t *trial) drive(ctx context.Context, l load, op operation, latency *recorder) error {
	t.done.Store(0)
	var tickets atomic.Int64
	clients, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for _, d := range t.drivers {
		clients.Go(func() error {
			ctx, cancel := context.WithCancel(ctx) // its own, since each call locks its context
			defer cancel()
			for {
				n := int(tickets.Add(1) - 1)
				arrival := l.arrival(n, time.Since(start))
				if n >= l.count || arrival >= l.span {
					return nil
				}
				if err := sleep(ctx, arrival-time.Since(start)); err != nil {
					return err
				}
				if err := op(ctx, d, n); err != nil {
					return err
				}
				latency.record(time.Since(start) - arrival)
				t.done.Add(1)
			}
		})
	}
	return clients.Wait()
}

// arrival returns when the nth operation is meant to start.
func (l load) arrival(n int, now time.Duration) time.Duration {
	if l.rate == 0 {
		return now
	}
	return time.Duration(min(float64(n)/l.rate*float64(time.Second), float64(forEver/2)))
}

// recorder collects latencies, in microseconds.
type recorder struct {
	mu        sync.Mutex
	histogram *hdrhistogram.Histogram
}

func newRecorder() *recorder {
	return &recorder{histogram: hdrhistogram.New(1, time.Hour.Microseconds(), 3)}
}

func (r *recorder) record(latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.histogram.RecordValue(min(latency, time.Hour).Microseconds()) // within its range
}
