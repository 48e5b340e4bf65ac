package faultsim

import (
	"slices"
	"time"

	"github.com/raysched/raysched/resources/id"
)

// staleAtMost is how long after its caller gave up a call can still arrive.
const staleAtMost = 10 * time.Second

func (w *world) latency() time.Duration {
	return w.upTo(oneOf[time.Duration](w, 1, 1, 1, 30) * time.Millisecond)
}

// call sends one call to a raylet, where serve handles it. Either what serve hands
// to reply, or failed, then runs as an event of the leader.
func (l *leader) call(n *node, serve func(reply func(func())), failed func()) {
	w := l.world
	giveUp := func() { w.after(w.upTo(300*time.Millisecond), func() { l.post(failed) }) }
	reply := func(answer func()) { w.after(w.latency(), func() { l.post(answer) }) }
	switch {
	case n.cutOff || !n.alive:
		giveUp()
		return
	case !w.chance(w.weather.badCall):
	case w.chance(0.3):
		w.see("call lost")
		giveUp()
		return
	case w.chance(0.5):
		w.see("call late") // and so repeated, if its caller insists
		giveUp()
		w.deliverStale(n, w.upTo(oneOf(w, staleAtMost, time.Second)), serve)
		return
	default:
		w.see("answer lost")
		reply = func(func()) { giveUp() }
	}
	w.after(w.latency(), func() {
		switch {
		case l.deposed:
			w.see("call of a deposed leader")
			w.deliverStale(n, w.upTo(oneOf(w, staleAtMost, time.Second, time.Millisecond)), serve)
		case !n.alive:
			giveUp()
		default:
			w.watchCurrentCall(n, func() { serve(reply) })
		}
	})
}

func (w *world) deliverStale(n *node, delay time.Duration, serve func(reply func(func()))) {
	w.staleCalls++
	w.after(delay, func() {
		if w.staleCalls--; n.alive {
			w.log("stale call arrived", id.Short(n.ID))
			w.watchStaleCall(n, func() { serve(func(func()) {}) })
		}
	})
}

// insist repeats a call until it is answered or the node is lost.
func (l *leader) insist(n *node, serve, done func()) {
	if !l.nodes[n.ID] {
		return
	}
	l.call(n, func(reply func(func())) {
		serve()
		reply(done)
	}, func() {
		l.core.DoubtNode(n.ID)
		l.insist(n, serve, done)
	})
}

// request is a client's call, which it repeats to each leader until one answers.
type request struct {
	serve    func(l *leader, answer func())
	answered func()
}

// ask makes a request that is answered as soon as its event is durable. answered
// may be nil.
func (w *world) ask(event func(*leader), answered func()) {
	w.hold(func(l *leader, answer func()) {
		event(l)
		l.answer(answer)
	}, answered)
}

// hold makes a request that the leader answers when it sees fit.
func (w *world) hold(serve func(l *leader, answer func()), answered func()) {
	r := &request{serve, answered}
	w.requests = append(w.requests, r)
	w.send(r)
}

func (w *world) send(r *request) {
	l := w.leader
	if l == nil {
		return
	}
	answer := func() {
		if at := slices.Index(w.requests, r); at >= 0 {
			if w.requests = slices.Delete(w.requests, at, at+1); r.answered != nil {
				r.answered()
			}
		}
	}
	w.after(w.latency(), func() { l.post(func() { r.serve(l, answer) }) })
}
