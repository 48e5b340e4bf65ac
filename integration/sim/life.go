package sim

import (
	"slices"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// This file takes items from their arrival to their end.

// later adds a duration that may be never.
func later(at, by time.Duration) time.Duration {
	if by == never {
		return never
	}
	return at + by
}

// schedule adds an item's event, unless it never comes.
func (p *play) schedule(it *item, kind eventKind, at time.Duration) {
	if at != never {
		p.agenda.add(it.event(kind, at))
	}
}

func (p *play) scheduleArrival(it *item) {
	p.schedule(it, arriveEvent, max(p.now, it.At+time.Duration(it.index())*it.Every))
}

// scheduleFirstArrivals leaves each entry's later items to [play.arrive].
func (p *play) scheduleFirstArrivals() {
	for _, e := range p.entries {
		if len(e.items) > 0 && !e.gated && e.items[0].phase == unborn {
			p.scheduleArrival(&e.items[0])
		}
	}
}

func (p *play) setPhase(it *item, to phase) {
	p.meter.advance(p.now)
	if it.phase == queued {
		it.queued--
		p.meter.waiting--
	}
	if it.phase = to; to == queued {
		it.queued++
		p.meter.waiting++
	}
	p.changed()
}

// arrive submits an item for the first time, or a task again.
func (p *play) arrive(it *item) {
	switch it.phase {
	case unborn:
		if next := it.index() + 1; !it.gated && next < len(it.items) {
			p.scheduleArrival(&it.items[next])
		}
		p.admit(it)
		if p.stage.submit(it); it.phase == queued {
			p.schedule(it, impatienceEvent, later(it.arrived, it.Patience))
		}
	case queued:
		p.stage.submit(it)
	}
}

func (p *play) admit(it *item) {
	it.arrived, it.left = p.now, p.drawRunTime(it)
	p.setPhase(it, queued)
	if it.group != nil {
		it.group.dependents.members = append(it.group.dependents.members, it)
	}
	p.reach(it, scenario.Inside)
}

func (p *play) drawRunTime(it *item) time.Duration {
	if it.RunsUpTo == it.Runs {
		return it.Runs
	}
	return it.Runs + time.Duration(p.random.Int64N(int64(it.RunsUpTo-it.Runs)+1))
}

// moved takes in where an item is now: on no node, or with nil for lost bundles.
func (p *play) moved(it *item, nodes []*node) {
	whole := len(nodes) > 0 && !slices.Contains(nodes, nil)
	if !whole && !slices.ContainsFunc(nodes, func(n *node) bool { return n != nil }) {
		nodes = nil
	}
	if it.over() || slices.Equal(nodes, it.nodes) {
		return
	}
	interrupted := it.placed()
	p.changed()
	if p.vacate(it); interrupted {
		p.interrupt(it)
	}
	if it.nodes = nodes; whole {
		p.start(it)
	}
	p.occupy(it)
	if interrupted && !whole && !it.isGroup() {
		p.restart(it)
	}
}

func (p *play) start(it *item) {
	p.setPhase(it, running)
	p.schedule(it, finishEvent, later(p.now, it.left))
	if it.started == never {
		it.started = p.now
		p.cancel(it, impatienceEvent, later(it.arrived, it.Patience))
		p.reach(it, scenario.ChildOf)
	}
}

func (p *play) cancel(it *item, kind eventKind, at time.Duration) {
	if at != never {
		p.agenda.remove(it.event(kind, at))
	}
}

// interrupt stops an item's clock. A group's goes on once it is whole again; tasks
// and actors start over.
func (p *play) interrupt(it *item) {
	if it.phase == running {
		p.cancel(it, finishEvent, later(it.since, it.left))
		if it.isGroup() && it.left != never {
			it.left = max(it.left-(p.now-it.since), 0)
		}
	} else if it.isGroup() {
		it.left = 0
	}
	p.setPhase(it, queued)
}

// restart deals with a task or an actor that has lost its worker. The scheduler
// starts an actor again by itself.
func (p *play) restart(it *item) {
	if it.restarts++; int(it.restarts) > it.Restarts {
		it.because(ReasonNodeDied, "%s lost its worker, and had no restarts left.", it)
		p.schedule(it, abandonEvent, p.now)
	} else if it.Kind == scheduler.TaskKind {
		p.schedule(it, arriveEvent, p.now)
	}
}

// finishRunning ends an item that has run for its time, unless it awaits others.
func (p *play) finishRunning(it *item) {
	switch {
	case !it.placed():
	case it.awaited == 0:
		p.end(it, finished)
	default:
		p.vacate(it)
		p.setPhase(it, awaiting)
		if p.occupy(it); it.lends() {
			p.stage.block(it)
		}
	}
}

// losePatience gives up on all the work whose patience ends with an event's.
func (p *play) losePatience(e event) {
	impatient := []*item{&p.items[e.subject]}
	for next := p.agenda.first(); next.at == e.at && next.kind == e.kind; next = p.agenda.first() {
		p.agenda.remove(next)
		impatient = append(impatient, &p.items[next.subject])
	}
	p.stage.explain(impatient, false)
	for _, it := range impatient {
		if it.phase != queued {
			continue
		}
		if it.why == nil {
			it.because(ReasonPatience, "%s was not placed within its patience of %s.", it, diagnosis.Span(it.Patience))
		}
		p.end(it, gaveUp)
	}
}

// failed takes in that the scheduler has failed an item as infeasible.
func (p *play) failed(it *item, message string) {
	if it.over() {
		return
	}
	if it.why == nil {
		it.why = &explanation{text: message}
		if it.group != nil && it.group.over() {
			it.why.code = diagnosis.GroupRemoved
		} else if it.group != nil {
			it.why.code = diagnosis.LargerThanBundle
		}
	}
	p.conclude(it, failed)
}

// end takes an item off the stage, and with a group all that runs in it.
func (p *play) end(it *item, as phase) {
	if it.over() {
		return
	}
	submitted := it.phase != unborn
	if p.conclude(it, as); submitted {
		p.stage.end(it)
	}
	for _, member := range it.members() {
		switch {
		case !member.placed():
		case member.phase == awaiting || member.left == never || member.since+member.left <= p.now:
			p.end(member, finished)
		default:
			member.because(diagnosis.GroupRemoved, "%s was cut short when %s ended.", member, it)
			p.end(member, gaveUp)
		}
	}
}

func (p *play) conclude(it *item, as phase) {
	switch it.phase {
	case running:
		p.cancel(it, finishEvent, later(it.since, it.left))
	case queued:
		p.cancel(it, impatienceEvent, later(it.arrived, it.Patience))
	}
	p.vacate(it)
	p.setPhase(it, as)
	it.ended = p.now
	p.ended++
	p.passOn(it)
}
