package outbound

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
)

// Watcher hears what watching a node finds. Its functions are called one at a time.
type Watcher struct {
	// Interval returns the time until the next look at a healthy node.
	Interval func() time.Duration
	// Load gets the node's queued demand.
	Load      func(*raypb.ResourcesData)
	Reachable func(bool)
	// Dead ends the watch if it returns true, and else the count starts again.
	Dead func(cause error) bool
}

// watch is the state between looks, which takes no goroutine: there is one for each
// node.
type watch struct {
	mu    sync.Mutex
	timer *time.Timer
	// looking stays set once the node is dead. again asks for a look after this one.
	looking, again bool
	failures       int
}

// Watch polls the node's demand for as long as it lives. An answer is proof of
// life; only without one is the node's health service asked, which answers even
// when the raylet's main thread is busy.
func (r *Raylet) Watch(health Health, w Watcher) {
	look := func() { r.lookOnce(health, w) }
	r.watch.mu.Lock()
	defer r.watch.mu.Unlock()
	r.watch.timer = time.AfterFunc(rand.N(w.Interval())+time.Millisecond, func() { r.caller.Go(look) })
}

// LookNow brings the next look forward, unless the last one failed: hurrying the
// checks would shorten the node's time to recover.
func (r *Raylet) LookNow() {
	r.watch.mu.Lock()
	defer r.watch.mu.Unlock()
	if r.watch.timer != nil && r.watch.failures == 0 {
		r.watch.timer.Reset(0)
	}
}

func (r *Raylet) lookOnce(health Health, w Watcher) {
	failures, free := r.watch.begin()
	if !free {
		return
	}
	err := r.look(health, failures == 0, w.Load)
	if r.ctx.Err() != nil {
		return
	}
	if (err == nil) != (failures == 0) {
		w.Reachable(err == nil)
	}
	if err == nil {
		r.watch.end(0, w.Interval())
		return
	}
	if failures++; failures >= health.Failures {
		if w.Dead(fmt.Errorf("its health check failed %d times in a row, last with: %s", failures, status.Convert(err).Message())) {
			return
		}
		failures = 1
	}
	r.watch.end(failures, health.pauseAfter(err))
}

func (w *watch) begin() (failures int, free bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	free = !w.looking
	w.looking, w.again = true, !free
	return w.failures, free
}

func (w *watch) end(failures int, pause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.again && failures == 0 {
		pause = 0
	}
	w.looking, w.failures = false, failures
	w.timer.Reset(pause)
}
