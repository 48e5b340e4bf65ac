package taskevents

import (
	"container/list"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/proto/raypb"
)

// List answers Ray's GetTaskEvents, with the active and the newest attempts first.
func (w *Window) List(request *raypb.GetTaskEventsRequest) *raypb.GetTaskEventsReply {
	reply, chosen := w.choose(request)
	for _, a := range chosen {
		event := &raypb.TaskEvents{}
		_ = event.UnmarshalVT(a.events) // we encoded it
		if a.current() != a.state {
			proto.Merge(event, &raypb.TaskEvents{StateUpdates: a.death})
		}
		reply.EventsByTask = append(reply.EventsByTask, event)
	}
	return reply
}

// choose copies the attempts to list, so that they are decoded without the lock.
func (w *Window) choose(request *raypb.GetTaskEventsRequest) (reply *raypb.GetTaskEventsReply, chosen []attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	reply = &raypb.GetTaskEventsReply{NumTotalStored: int64(len(w.attempts)), NumStatusTaskEventsDropped: int32(min(w.dropped, 1<<30))}
	for _, attempts := range [...]*list.List{&w.active, &w.ended} {
		for e := attempts.Back(); e != nil; e = e.Prev() {
			switch a := e.Value.(*attempt); {
			case !a.passes(request.Filters):
				reply.NumFilteredOnGcs++
			case request.Limit != nil && *request.Limit >= 0 && int64(len(chosen)) >= *request.Limit:
				reply.NumTruncated++
			default:
				chosen = append(chosen, *a)
			}
		}
	}
	return reply, chosen
}

func (a *attempt) passes(f *raypb.GetTaskEventsRequest_Filters) bool {
	if a.info == nil || f.GetExcludeDriver() && a.info.typ == raypb.TaskType_DRIVER_TASK {
		return false
	}
	return all(f.GetJobFilters(), func(f *raypb.GetTaskEventsRequest_Filters_JobIdFilter) bool { return string(f.JobId) == string(a.job) }) &&
		all(f.GetTaskFilters(), func(f *raypb.GetTaskEventsRequest_Filters_TaskIdFilter) bool { return string(f.TaskId) == a.task }) &&
		all(f.GetActorFilters(), func(f *raypb.GetTaskEventsRequest_Filters_ActorIdFilter) bool {
			return string(f.ActorId) == a.info.actor
		}) &&
		all(f.GetTaskNameFilters(), func(f *raypb.GetTaskEventsRequest_Filters_TaskNameFilter) bool {
			return strings.EqualFold(f.TaskName, a.info.name)
		}) &&
		all(f.GetStateFilters(), func(f *raypb.GetTaskEventsRequest_Filters_StateFilter) bool {
			return strings.EqualFold(f.State, states[a.current()].name)
		})
}

// all reports whether every filter holds, given whether its value is the attempt's.
func all[F interface{ GetPredicate() raypb.FilterPredicate }](filters []F, equal func(F) bool) bool {
	return !slices.ContainsFunc(filters, func(f F) bool { return equal(f) != (f.GetPredicate() == raypb.FilterPredicate_EQUAL) })
}
