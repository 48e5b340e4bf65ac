package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/transport"
	synthetic "github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources/id"
)

// Target is a daemon to play a scenario against.
type Target struct {
	Addresses []string
	Security  transport.Security
	// Speed is how many seconds of the scenario pass in a real one; the default is 1.
	Speed float64
}

const (
	// callLimit bounds a call, or a wait for the daemon to act on one.
	callLimit = time.Minute
	// pollEvery spaces the looks at work that a lost node may have moved.
	pollEvery = 25 * time.Millisecond
	// calm is how long waiting work must stand still before a run ends. A repair
	// that needs another group's room takes longer to begin.
	calm, calmAfterLoss = 500 * time.Millisecond, 4 * time.Second
)

// RunLive plays a scenario in real time against a daemon, whose own settings apply.
//
// It joins synthetic nodes for those that the daemon does not have by name, and
// takes them and its work away at the end. Synthetic nodes place nothing by
// themselves, so the daemon places every task, and one that awaits keeps its CPUs.
func RunLive(ctx context.Context, s *scenario.Scenario, target Target, options Options) (*Result, error) {
	if len(s.Present) > 0 {
		return nil, errors.New("a copy of a live cluster can only be played in virtual time")
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &live{ctx: ctx, speed: cmp.Or(target.Speed, 1), byID: map[id.Node]*node{}, own: map[*node]*synthetic.Node{}, news: make(chan func())}
	defer l.close(cancel)
	s, err := l.connect(s, target)
	if err != nil {
		return nil, err
	}
	l.play = newPlay(s, options)
	l.stage, l.handles = l, make([]handle, len(l.items))
	l.startNodes()
	l.startJobs()
	l.began, l.stirredAt = time.Now(), time.Now()
	return l.run(ctx)
}

// live is the stage on which a driver deals with a real daemon.
type live struct {
	*play
	ctx       context.Context
	client    *client.Client
	api       apipb.SchedulerClient
	synthetic *synthetic.Fleet
	drivers   []*client.Job
	handles   []handle

	byID map[id.Node]*node
	own  map[*node]*synthetic.Node
	// killed are the nodes whose death the daemon may not have noticed.
	killed   []id.Node
	lostNode bool

	// news comes from the goroutines that wait for the daemon, to be run by the play's.
	news    chan func()
	waiters sync.WaitGroup

	speed            float64
	began, stirredAt time.Time
}

func (l *live) close(cancel func()) {
	leaving, done := context.WithTimeout(context.WithoutCancel(l.ctx), 10*time.Second)
	defer done()
	// The result stands even if the daemon has gone since.
	for _, job := range l.drivers {
		_ = job.Finish(leaving)
	}
	if l.synthetic != nil {
		_ = l.synthetic.Stop(leaving)
	}
	cancel()
	l.waiters.Wait()
	if l.client != nil {
		l.client.Close()
	}
}

// call does something that the daemon should answer soon. A failure ends the run.
func (l *live) call(doing string, do func(context.Context) error) {
	if l.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, callLimit)
	defer cancel()
	if err := do(ctx); err != nil {
		l.abort(fmt.Errorf("%s: %w", doing, err))
	}
}

// post has the play's goroutine run a function.
func (l *live) post(news func()) {
	select {
	case l.news <- news:
	case <-l.ctx.Done():
	}
}

// listen takes in one piece of news, if any comes in time.
func (l *live) listen(limit time.Duration) {
	select {
	case news := <-l.news:
		l.tick()
		news()
	case <-time.After(limit):
		l.tick()
	case <-l.ctx.Done():
		l.abort(context.Cause(l.ctx))
	}
}

// tick moves the clock, but never past what is due: a slow daemon stretches a run
// without changing its order.
func (l *live) tick() {
	elapsed := min(float64(time.Since(l.began))*l.speed, float64(endOfTime))
	l.now = max(l.now, min(time.Duration(elapsed), l.nextDue()))
}

func (l *live) startJobs() {
	for _, job := range l.jobs {
		l.call("starting a job", func(ctx context.Context) error {
			var options client.JobOptions
			if job.EarlyExit {
				options.RuntimeEnv = earlyExitEnv
			}
			if n := l.named[job.Node]; n != nil {
				options.Node = n.ID
			}
			driver, err := l.client.StartJob(ctx, options)
			if err != nil {
				return err
			}
			l.drivers = append(l.drivers, driver)
			output, err := driver.Output(l.ctx)
			if err == nil {
				l.waiters.Go(func() { l.relayNotices(output) })
			}
			return err
		})
	}
}

func (l *live) relayNotices(output *client.Output) {
	for {
		text, err := output.Next(l.ctx)
		if err != nil {
			return
		}
		l.post(func() { l.notice(text) })
	}
}

func (l *live) settle() {} // each call waits for its own effect

func (l *live) advance() bool {
	before, due := l.progressAt, l.nextDue()
	wait := pollEvery
	if due != never {
		wait = min(wait, time.Duration(min(float64(due)/l.speed, float64(endOfTime)))-time.Since(l.began))
	}
	if l.listen(wait); l.lostNode || len(l.killed) > 0 {
		l.followLosses()
	}
	l.reportProgress()
	if due != never || l.progressAt != before || len(l.killed) > 0 {
		l.stirredAt = time.Now()
	}
	switch stillFor := time.Since(l.stirredAt); {
	case l.nextDue() != never || len(l.killed) > 0:
		return true
	case !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.queued > 0 }):
		return l.lostNode && stillFor < calm // for the notices of the loss
	case l.lostNode:
		return stillFor < calmAfterLoss || l.anyStarts()
	default:
		return stillFor < calm || l.anyStarts()
	}
}
