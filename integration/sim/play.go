package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/scaling"
)

const (
	never = scenario.Never
	// endOfTime stops a run before its clock could overflow.
	endOfTime = 20 * scenario.MaxTime
	// maxNotices bounds those that a result keeps.
	maxNotices = 1000
)

// Options say what a caller wants to see of a run.
type Options struct {
	// Timeline keeps [Result.Spans].
	Timeline bool
	// Progress, if set, is called often while the run lasts.
	Progress func(Progress)
}

// Progress is how far a run has come.
type Progress struct {
	Now          time.Duration
	Ended, Items int
}

// stage is a cluster on which a scenario is played. It reports what happens to
// [play.moved], [play.failed] and [play.notice], which never call back.
type stage interface {
	join(nodes []*node)
	drain(*node)
	// remove takes a node away, with or without a word to the control plane.
	remove(n *node, orderly bool)
	// room returns a copy of what is free on a node.
	room(*node) *resources.Pool

	submit(*item)
	// block says that a task now only waits for other work.
	block(*item)
	end(*item)

	// settle takes in the consequences of all that was done so far.
	settle()
	// advance lets time pass, up to [play.nextDue]. It reports false if nothing more
	// can happen.
	advance() bool
	// explain says why some items are not running. Unless it is to be thorough, it
	// may leave some without an explanation.
	explain(items []*item, thorough bool)
}

// play acts as a scenario's drivers, faults and autoscaler, and keeps the score.
type play struct {
	*scenario.Scenario
	Options
	stage  stage
	random *rand.Rand
	agenda agenda
	err    error

	now time.Duration
	// changedAt is when any work or node last changed, and progressAt when that was
	// more than the autoscaler's doing.
	changedAt, progressAt time.Duration
	// handled counts events, which pay for whatever visits the whole cluster.
	handled int

	entries []*entry
	items   []item
	ended   int
	fleet
	scaler  scaler
	meter   meter
	spans   []Span
	notices []Notice
}

func newPlay(s *scenario.Scenario, options Options) *play {
	p := &play{Scenario: s, Options: options, random: rand.New(rand.NewPCG(s.Seed, 0)), agenda: newAgenda()}
	p.scaler = scaler{pacer: newPacer(scaling.Round), due: never}
	p.cast()
	p.meter = newMeter(p.entries)
	return p
}

func (p *play) run(ctx context.Context) (*Result, error) {
	p.scheduleFirstArrivals()
	for i, fault := range p.Faults {
		p.agenda.add(event{at: fault.At, kind: faultEvent, subject: int32(i)})
	}
	for turn := 0; p.err == nil && (p.handleNext() || p.now < p.limit() && p.stage.advance()); turn++ {
		if turn%1024 == 0 {
			p.abort(context.Cause(ctx))
			p.reportProgress()
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	result := p.result()
	return result, p.err
}

func (p *play) abort(err error) { p.err = cmp.Or(p.err, err) }

func (p *play) reportProgress() {
	if p.Progress != nil {
		p.Progress(Progress{p.now, p.ended, len(p.items)})
	}
}

func (p *play) limit() time.Duration { return min(p.Until, endOfTime) }

// nextDue returns when the play next has something to do.
func (p *play) nextDue() time.Duration {
	if next := p.agenda.first().at; next != never || p.Until != never {
		return min(next, p.limit())
	}
	return never
}

// handleNext handles one event, and reports false if none is due.
func (p *play) handleNext() bool {
	e := p.agenda.first()
	if e.at <= p.now && e.kind >= impatienceEvent {
		p.stage.settle() // these judge the outcome of all else in their instant
		e = p.agenda.first()
	}
	if e.at > p.now {
		return false
	}
	p.agenda.remove(e)
	p.handled++
	switch e.kind {
	case finishEvent:
		p.finishRunning(&p.items[e.subject])
	case abandonEvent:
		p.end(&p.items[e.subject], gaveUp)
	case faultEvent:
		p.strike(p.Faults[e.subject])
	case bootEvent:
		p.booted(e.subject)
	case leaveEvent:
		p.removeNode(p.nodes[e.subject], true)
	case arriveEvent:
		p.arrive(&p.items[e.subject])
	case impatienceEvent:
		p.losePatience(e)
	case scaleEvent:
		p.scale()
	}
	return true
}

// changed notes that some work has.
func (p *play) changed() {
	p.changedAt, p.progressAt = p.now, p.now
	p.wakeScaler(p.now)
}

func (p *play) notice(text string) {
	if len(p.notices) < maxNotices {
		p.notices = append(p.notices, Notice{Seconds(p.now), text})
	}
}
