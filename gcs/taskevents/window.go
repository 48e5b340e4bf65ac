// Package taskevents keeps the latest of the events in which Ray's workers report
// on their tasks. It serves Ray's listings, and puts names and jobs to the tasks
// that stock raylets queue and run, which they report only as shapes.
//
// A [Window] is bounded, in tasks and in bytes, and forgets ended tasks first.
package taskevents

import (
	"container/list"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
)

const (
	maxAttempts = 100_000 // as in Ray
	maxBytes    = 64 << 20
	// Beyond maxAttemptBytes, only an attempt's changes of state are kept.
	maxAttemptBytes = 256 << 10
	deathsKept      = 10_000
)

// Window is the recent attempts to run tasks. Any goroutine may use it.
type Window struct {
	mu       sync.Mutex
	attempts map[attemptID]*attempt
	// active and ended hold each *attempt, in order of coming there.
	active, ended list.List
	bytes         int
	dropped       int
	version       atomic.Uint64

	onWorker map[id.Worker]map[*attempt]struct{} // the active ones
	running  map[*attempt]struct{}
	kinds    map[string]*kind
	// deaths are those of workers and jobs, by id, for events that come late.
	deaths *simplelru.LRU[string, *raypb.TaskStateUpdate]
}

type attemptID struct {
	task   string
	number int32
}

type attempt struct {
	attemptID
	// events are the attempt's events, encoded end to end, which protobuf reads as
	// one merged event.
	events []byte
	place  *list.Element

	job    id.Job
	info   *summary // nil until the owner has reported
	state  state
	since  time.Time
	node   id.Node
	worker id.Worker
	// death is the failure to report unless the attempt's own end is reported.
	death *raypb.TaskStateUpdate
}

// summary is what listings filter by.
type summary struct {
	name  string
	typ   raypb.TaskType
	actor string
	kind  *kind // while a normal task is active
}

// New returns an empty window.
func New() *Window {
	deaths, _ := simplelru.NewLRU[string, *raypb.TaskStateUpdate](deathsKept, nil) // fails only for a size of zero
	return &Window{
		attempts: map[attemptID]*attempt{}, onWorker: map[id.Worker]map[*attempt]struct{}{},
		running: map[*attempt]struct{}{}, kinds: map[string]*kind{}, deaths: deaths,
	}
}

// Version rises with every event.
func (w *Window) Version() uint64 { return w.version.Load() }

// Add takes in events, and returns the groups that they show tasks to be aimed at,
// Ray's ready() aside. It passes over malformed events.
func (w *Window) Add(events []*raypb.TaskEvents) (used map[id.Group]bool) {
	used = map[id.Group]bool{}
	for _, event := range events {
		encoded, err := proto.Marshal(event) // which, unlike our codec, checks text
		if err != nil || len(event.TaskId) == 0 || len(event.TaskId) > id.LeaseSize {
			continue
		}
		if group, _ := id.Optional[id.Group](event.TaskInfo.GetPlacementGroupId()); group != "" && wire.TaskName(event.TaskInfo.Name) != wire.ReadyCheck {
			used[group] = true
		}
		w.add(event, encoded)
	}
	return used
}

func (w *Window) add(event *raypb.TaskEvents, encoded []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.version.Add(1)
	key := attemptID{string(event.TaskId), event.AttemptNumber}
	a := w.attempts[key]
	if a == nil {
		a = &attempt{attemptID: key}
		w.attempts[key], a.place = a, w.active.PushBack(a)
	}
	if len(a.events)+len(encoded) > maxAttemptBytes {
		encoded = essentials(event)
	}
	a.events = append(a.events, encoded...)
	w.bytes += len(encoded)
	w.change(a, func() {
		a.merge(event)
		if event.TaskInfo != nil && a.info == nil {
			a.info = &summary{name: event.TaskInfo.Name, typ: event.TaskInfo.Type, actor: string(event.TaskInfo.ActorId)}
			a.info.kind = w.kindOf(a.job, event.TaskInfo)
		}
		// A detached actor may go on submitting tasks after its job has finished.
		for _, dead := range [...]string{string(a.worker), string(a.job)} {
			if death, is := w.deaths.Peek(dead); is && a.death == nil && a.since.UnixNano() <= death.StateTsNs[states[failed].number] {
				a.death = death
			}
		}
	})
	for len(w.attempts) > maxAttempts || w.bytes > maxBytes {
		w.forgetOldest()
	}
}

// essentials encodes an event without its profile, its description and its error's text.
func essentials(event *raypb.TaskEvents) []byte {
	brief := &raypb.TaskEvents{TaskId: event.TaskId, AttemptNumber: event.AttemptNumber, JobId: event.JobId}
	if info := event.TaskInfo; info != nil {
		brief.TaskInfo = &raypb.TaskInfoEntry{Type: info.Type, Name: info.Name, JobId: info.JobId, TaskId: info.TaskId, ActorId: info.ActorId}
	}
	if update := event.StateUpdates; update != nil {
		brief.StateUpdates = &raypb.TaskStateUpdate{NodeId: update.NodeId, WorkerId: update.WorkerId, StateTsNs: update.StateTsNs}
	}
	encoded, _ := brief.MarshalVT() // fails on no message of ours
	return encoded
}

func (a *attempt) merge(event *raypb.TaskEvents) {
	if job, _ := id.Optional[id.Job](event.JobId); job != "" {
		a.job = job
	}
	update := event.StateUpdates
	if node, _ := id.Optional[id.Node](update.GetNodeId()); node != "" {
		a.node = node
	}
	if worker, _ := id.Optional[id.Worker](update.GetWorkerId()); worker != "" {
		a.worker = worker
	}
	for number, nanos := range update.GetStateTsNs() {
		if reached := stateOf(number); reached > a.state {
			a.state, a.since = reached, time.Unix(0, nanos)
		}
	}
}

// current returns the attempt's state, given what has died.
func (a *attempt) current() state {
	if a.death != nil && a.state < finished {
		return failed
	}
	return a.state
}

// change alters an attempt, and keeps the indexes true.
func (w *Window) change(a *attempt, alter func()) {
	wasActive := a.current() < finished
	w.index(a, false)
	alter()
	w.index(a, true)
	if a.current() >= finished {
		w.release(a)
		if wasActive {
			w.active.Remove(a.place)
			a.place = w.ended.PushBack(a)
		}
	}
}

func (w *Window) index(a *attempt, member bool) {
	if a.current() >= finished {
		return
	}
	if a.worker != "" {
		if w.onWorker[a.worker] == nil {
			w.onWorker[a.worker] = map[*attempt]struct{}{}
		}
		if put(w.onWorker[a.worker], a, member); len(w.onWorker[a.worker]) == 0 {
			delete(w.onWorker, a.worker)
		}
	}
	switch {
	case a.info == nil || a.info.kind == nil:
	case a.state >= submitted:
		put(w.running, a, member)
	case a.state >= awaitingNode:
		a.info.kind.countPending(a.since, member)
	}
}

func put(set map[*attempt]struct{}, a *attempt, member bool) {
	if member {
		set[a] = struct{}{}
	} else {
		delete(set, a)
	}
}

func (w *Window) forgetOldest() {
	from := &w.ended
	if from.Len() == 0 {
		from = &w.active
	}
	a := from.Remove(from.Front()).(*attempt)
	w.index(a, false)
	w.release(a)
	delete(w.attempts, a.attemptID)
	w.bytes -= len(a.events)
	w.dropped++
}

// WorkerDied fails the tasks that a worker was running, unless they turn out to have ended.
func (w *Window) WorkerDied(worker id.Worker, detail string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	death := w.died(string(worker), fmt.Sprintf("The task's worker %s died. %s", worker, detail), at)
	for a := range w.onWorker[worker] {
		w.change(a, func() { a.death = death })
	}
}

// JobFinished fails the tasks of a job, unless they turn out to have ended.
func (w *Window) JobFinished(job id.Job, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	death := w.died(string(job), fmt.Sprintf("The task's job %s finished before it did.", job), at)
	for next := w.active.Front(); next != nil; {
		a := next.Value.(*attempt)
		if next = next.Next(); a.job == job {
			w.change(a, func() { a.death = death })
		}
	}
}

func (w *Window) died(who, message string, at time.Time) *raypb.TaskStateUpdate {
	death := &raypb.TaskStateUpdate{
		StateTsNs: map[int32]int64{states[failed].number: at.UnixNano()},
		ErrorInfo: &raypb.RayErrorInfo{ErrorType: raypb.ErrorType_WORKER_DIED, ErrorMessage: message},
	}
	w.deaths.Add(who, death)
	return death
}
