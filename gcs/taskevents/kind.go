package taskevents

import (
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// kind is the active normal tasks of one job that share a name and a request.
type kind struct {
	key     string
	work    *scheduler.Work
	active  int
	pending int
	since   time.Time // when the first of those pending began to wait
}

// kindOf counts a new attempt into its kind. It returns nil for all but normal tasks.
func (w *Window) kindOf(job id.Job, info *raypb.TaskInfoEntry) *kind {
	if info.Type != raypb.TaskType_NORMAL_TASK {
		return nil
	}
	request, err := Request(info.RequiredResources, info.LabelSelector)
	if err != nil {
		return nil
	}
	key := string(request.AppendKey([]byte(job))) + info.Name
	k := w.kinds[key]
	if k == nil {
		k = &kind{key: key, work: &scheduler.Work{Kind: scheduler.TaskKind, Function: wire.TaskName(info.Name), Job: job, Request: request}}
		w.kinds[key] = k
	}
	k.active++
	return k
}

// release takes an attempt that has ended out of its kind.
func (w *Window) release(a *attempt) {
	if a.info == nil || a.info.kind == nil {
		return
	}
	if a.info.kind.active--; a.info.kind.active == 0 {
		delete(w.kinds, a.info.kind.key)
	}
	a.info.kind = nil
}

func (k *kind) countPending(since time.Time, member bool) {
	if !member {
		k.pending--
		return
	}
	if k.pending++; k.pending == 1 || since.Before(k.since) {
		k.since = since
	}
}
