package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// Config holds a scheduler's settings.
type Config struct {
	Policy policy.Config
	// Epoch makes the ids of leases unique. No two schedulers that use the same
	// records, one after the other, may share one.
	Epoch uint64
	// History is how many finished jobs, dead actors and removed groups, of each,
	// are kept for listings.
	History int
	// MaxWaiting bounds the queue. Work that arrives beyond it is refused.
	MaxWaiting int
}

// DefaultConfig returns the daemon's default settings.
func DefaultConfig() Config {
	return Config{Policy: policy.DefaultConfig(), History: 10_000, MaxWaiting: 2_000_000}
}

// Errors that events wrap.
var (
	ErrUnknown   = errors.New("is not known to this cluster")
	ErrNameTaken = errors.New("already exists")
)

// Scheduler is the state of one cluster's scheduling.
type Scheduler struct {
	config Config
	now    time.Time
	seq    uint64
	board  *policy.Board

	nodes   map[id.Node]*node
	jobs    map[id.Job]*job
	groups  map[id.Group]*group
	actors  map[id.Actor]*actor
	tasks   map[id.Lease]*tenant
	leases  map[id.Lease]*lease
	workers map[id.Worker]*lease
	owners  map[id.Worker]set[*tenant]
	names   map[registeredName]string

	queue       queue
	holds       holds
	timers      timers
	inspections map[uint64]func(*resources.View)
	membership  membership
	history     struct{ jobs, actors, groups history }
	published   published

	unsaved []saver
	effects []Effect
}

// New returns a scheduler for an empty cluster.
func New(config Config, now time.Time) *Scheduler {
	return &Scheduler{
		config:      config,
		now:         now,
		board:       policy.NewBoard(config.Policy),
		nodes:       map[id.Node]*node{},
		jobs:        map[id.Job]*job{},
		groups:      map[id.Group]*group{},
		actors:      map[id.Actor]*actor{},
		tasks:       map[id.Lease]*tenant{},
		leases:      map[id.Lease]*lease{},
		workers:     map[id.Worker]*lease{},
		owners:      map[id.Worker]set[*tenant]{},
		names:       map[registeredName]string{},
		queue:       newQueue(),
		holds:       newHolds(),
		inspections: map[uint64]func(*resources.View){},
		membership:  membership{changed: now},
		published:   published{staleNodes: set[*node]{}},
	}
}

// SetTime says when the events that follow happen. Time never runs backward.
func (s *Scheduler) SetTime(now time.Time) {
	if now.After(s.now) {
		s.now = now
	}
}

// Step does what is due, places waiting work, and returns the effects of that
// and of all events since the last step. The slice is valid until the next event.
func (s *Scheduler) Step() []Effect {
	s.timers.fire(s.now)
	s.placeWaiting()
	slices.SortFunc(s.unsaved, func(a, b saver) int { return cmp.Compare(a.order(), b.order()) })
	for _, changed := range s.unsaved {
		changed.status().unsaved = false
		changed.save(s)
		s.published.version++
	}
	clear(s.unsaved)
	s.unsaved = s.unsaved[:0]
	effects := s.effects
	s.effects = s.effects[:0]
	return effects
}

// NextStep returns when [Scheduler.Step] must be called even if nothing happens.
func (s *Scheduler) NextStep() (time.Time, bool) {
	if s.queue.busy() {
		return s.now, true
	}
	return s.timers.next()
}

func (s *Scheduler) emit(effect Effect) { s.effects = append(s.effects, effect) }

func (s *Scheduler) nextSeq() uint64 {
	s.seq++
	return s.seq
}

func (s *Scheduler) notify(jobs []id.Job, format string, args ...any) {
	slices.Sort(jobs)
	s.emit(Notice{Jobs: slices.Compact(jobs), Text: fmt.Sprintf(format, args...)})
}

// saver is anything with a record. However often it changes within a step, it is
// saved once.
type saver interface {
	ordered
	status() *saveStatus
	save(*Scheduler)
}

type saveStatus struct{ unsaved, forgotten bool }

func (st *saveStatus) status() *saveStatus { return st }

func (s *Scheduler) changed(v saver) {
	if st := v.status(); !st.unsaved {
		st.unsaved = true
		s.unsaved = append(s.unsaved, v)
	}
}

func (s *Scheduler) forget(v saver) {
	v.status().forgotten = true
	s.changed(v)
}

// history is the ended things of one kind that are still listed, oldest first.
type history []func()

// keep adds something that has ended, and forgets the oldest beyond the limit.
func (h *history) keep(limit int, forget func()) {
	if *h = append(*h, forget); len(*h) > limit {
		oldest := (*h)[0]
		(*h)[0], *h = nil, (*h)[1:]
		oldest()
	}
}

// admit checks and completes newly arrived work, and returns its job.
func (s *Scheduler) admit(w *Work) (*job, error) {
	j := s.jobs[w.Job]
	if j == nil {
		return nil, fmt.Errorf("job %s %w", w.Job, ErrUnknown)
	}
	if waiting := s.published.waiting.Len(); waiting >= s.config.MaxWaiting {
		return nil, fmt.Errorf("%d requests are waiting already, which is the limit", waiting)
	}
	w.Namespace = cmp.Or(w.Namespace, j.Namespace)
	if _, taken := s.names[nameOf(w)]; taken {
		return nil, fmt.Errorf("%s with the name '%s' %w in namespace %s", w.Kind, resources.Printable(w.Name), ErrNameTaken, resources.Printable(w.Namespace))
	}
	w.Seq, w.Arrived = s.nextSeq(), s.now
	return j, nil
}

type registeredName struct {
	kind            Kind
	namespace, name string
}

func nameOf(w *Work) registeredName { return registeredName{w.Kind, w.Namespace, w.Name} }

func (s *Scheduler) claimName(w *Work) {
	if _, taken := s.names[nameOf(w)]; w.Name != "" && !taken {
		s.names[nameOf(w)] = w.ID
	}
}

func (s *Scheduler) freeName(w *Work) {
	if w.Name != "" && s.names[nameOf(w)] == w.ID {
		delete(s.names, nameOf(w))
	}
}

type ordered interface{ order() uint64 }

type set[T comparable] map[T]struct{}

func (s set[T]) add(v T) { s[v] = struct{}{} }

// inOrder returns a set's members by arrival, which keeps effects repeatable
// and lets the caller change the set meanwhile.
func inOrder[T interface {
	comparable
	ordered
}, V any](members map[T]V) []T {
	return slices.SortedFunc(maps.Keys(members), func(a, b T) int { return cmp.Compare(a.order(), b.order()) })
}
