package scheduler

import "time"

// timers are the things to do later. One is never cancelled: it checks, when it
// fires, whether it still has a purpose.
type timers struct {
	pending minHeap[*timer]
	started uint64
}

type timer struct {
	heapPlace
	at  time.Time
	seq uint64
	do  func()
}

func (t *timer) before(other *timer) bool {
	return t.at.Before(other.at) || t.at.Equal(other.at) && t.seq < other.seq
}

func (s *Scheduler) after(delay time.Duration, do func()) {
	s.timers.started++
	s.timers.pending.put(&timer{at: s.now.Add(delay), seq: s.timers.started, do: do})
}

func (t *timers) next() (time.Time, bool) {
	if len(t.pending) == 0 {
		return time.Time{}, false
	}
	return t.pending[0].at, true
}

func (t *timers) fire(now time.Time) {
	for len(t.pending) > 0 && !t.pending[0].at.After(now) {
		due := t.pending[0]
		t.pending.remove(due)
		due.do()
	}
}

// backoff doubles first for each earlier try, up to limit.
func backoff(first time.Duration, tries int, limit time.Duration) time.Duration {
	return min(first<<min(tries, 20), limit)
}
