package faultsim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/tidwall/btree"

	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// Bug is a mistake that the simulated daemon makes on purpose, to show that the
// checks can fail.
type Bug uint8

// The bugs.
const (
	NoBug           Bug = iota
	EarlyAnswer         // answers clients before their step is durable
	EarlyCall           // calls raylets before the step is durable
	SkippedRollback     // does not cancel the bundles of a failed attempt
	StaleKeepList       // sweeps with the bundles that it knew when its term began
)

// Options vary a run.
type Options struct {
	Bug Bug
	// Effects, if set, gets a line for every effect and fault.
	Effects io.Writer
	// Seen, if set, counts the situations that the run got into, by name.
	Seen map[string]int
}

const (
	stormLasts = 20 * time.Second
	// patience covers a hold's lapse and the longest wait for a sweep, many times.
	patience = 10 * time.Minute
)

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type world struct {
	Options
	random  *rand.Rand
	now     time.Time
	agenda  *btree.BTreeG[event]
	serial  uint64
	weather weather
	// trials fills the cluster with wide groups, so that repairs have to compete.
	trials bool
	config scheduler.Config

	journal  *journal
	leader   *leader // nil between two
	terms    uint64
	requests []*request // that are not acknowledged
	nodes    []*node
	users    users

	staleCalls int               // on their way
	tainted    map[id.Group]bool // by a stale call
}

type event struct {
	at     time.Time
	serial uint64
	do     func()
}

func (e event) before(other event) bool {
	return e.at.Before(other.at) || e.at.Equal(other.at) && e.serial < other.serial
}

// violation is a failed check. It ends the run by way of a panic.
type violation struct{ error }

// Run plays one seed, and returns the first check that failed.
func Run(seed uint64, options Options) (err error) {
	w := newWorld(seed, options)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("seed %d, at %s: %w", seed, w.now.Sub(dawn), cause.error)
		default:
			err = fmt.Errorf("seed %d, at %s: panic: %v\n%s", seed, w.now.Sub(dawn), cause, debug.Stack())
		}
	}()
	w.storm()
	w.weather = weather{}
	if w.chance(0.2) {
		w.pass(scheduler.DeadlockAfter + 10*time.Second)
	}
	w.eventually(w.settled)
	w.endAllWork()
	w.eventually(w.empty)
	w.require(w.forgetful())
	return nil
}

func newWorld(seed uint64, options Options) *world {
	w := &world{
		Options: options, random: rand.New(rand.NewPCG(seed, 0)), now: dawn, config: scheduler.DefaultConfig(),
		agenda:  btree.NewBTreeGOptions(event.before, btree.Options{NoLocks: true}),
		journal: newJournal(), users: newUsers(), tainted: map[id.Group]bool{},
	}
	w.config.Policy.Placer.Seed = seed
	w.config.History = oneOf(w, 0, 2, 100)
	return w
}

func (w *world) after(delay time.Duration, do func()) {
	w.serial++
	w.agenda.Set(event{w.now.Add(delay), w.serial, do})
}

func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for next, found := w.agenda.Min(); found && !next.at.After(end); next, found = w.agenda.Min() {
		w.agenda.PopMin()
		w.now = next.at
		next.do()
	}
	w.now = end
}

// eventually lets time pass until a check holds.
func (w *world) eventually(check func() error) {
	deadline := w.now.Add(patience)
	for {
		w.pass(2*time.Second + w.upTo(2*time.Second))
		if err := check(); err == nil || w.now.After(deadline) {
			w.require(err)
			return
		}
	}
}

func (w *world) require(err error) {
	if err != nil {
		panic(violation{err})
	}
}

func (w *world) fail(format string, args ...any) { w.require(fmt.Errorf(format, args...)) }

// see notes a situation.
func (w *world) see(situation string, subjects ...any) {
	if w.Seen != nil {
		w.Seen[situation]++
	}
	w.log(situation, subjects...)
}

func (w *world) log(what string, subjects ...any) {
	if w.Effects != nil {
		fmt.Fprintln(w.Effects, append([]any{w.now.Sub(dawn), what}, subjects...)...)
	}
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

// oneOf draws a choice, or the zero value if there is none.
func oneOf[T any](w *world, choices ...T) (choice T) {
	if len(choices) > 0 {
		choice = choices[w.random.IntN(len(choices))]
	}
	return choice
}

// newID returns an id whose short form is its own.
func newID[K id.Kind](w *world, size int) K {
	w.serial++
	raw := make([]byte, size)
	raw[1], raw[2], raw[3] = byte(w.serial>>16), byte(w.serial>>8), byte(w.serial)
	return K(raw)
}
