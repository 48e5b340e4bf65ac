package taskevents

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

var (
	job1, job2 = id.NthJob(1), id.NthJob(2)
	worker     = id.Worker(strings.Repeat("w", id.WorkerSize))
	oneCPU     = map[string]float64{"CPU": 1}
)

const running state = 9

func reached(task string, s state) *raypb.TaskEvents {
	update := &raypb.TaskStateUpdate{StateTsNs: map[int32]int64{states[s].number: int64(s) * 1e9}}
	if s == submitted {
		update.WorkerId = []byte(worker)
	}
	return &raypb.TaskEvents{TaskId: []byte(task), StateUpdates: update}
}

func queued(task, name string, job id.Job) *raypb.TaskEvents {
	event := reached(task, awaitingNode)
	event.JobId, event.TaskInfo = []byte(job), &raypb.TaskInfoEntry{Name: name, RequiredResources: oneCPU}
	return event
}

func add(w *Window, events ...*raypb.TaskEvents) { w.Add(events) }

func expectListed(t *testing.T, w *Window, filters *raypb.GetTaskEventsRequest_Filters, want ...string) {
	t.Helper()
	var got []string
	for _, event := range w.List(&raypb.GetTaskEventsRequest{Filters: filters}).EventsByTask {
		var merged attempt
		merged.merge(event)
		got = append(got, fmt.Sprintf("%s %s", event.TaskId, states[merged.state].name))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
}

func TestListingMergesAndFilters(t *testing.T) {
	w := New()
	driver := queued("d", "", job1)
	driver.TaskInfo.Type = raypb.TaskType_DRIVER_TASK
	add(w, reached("a", running), queued("a", "Load", job1), queued("b", "train", job2), driver,
		reached("unannounced", running), queued("bad", "\xff", job1))

	type filters = raypb.GetTaskEventsRequest_Filters
	expectListed(t, w, nil, "a RUNNING", "b PENDING_NODE_ASSIGNMENT", "d PENDING_NODE_ASSIGNMENT")
	expectListed(t, w, &filters{TaskNameFilters: []*raypb.GetTaskEventsRequest_Filters_TaskNameFilter{{TaskName: "load"}}}, "a RUNNING")
	expectListed(t, w, &filters{JobFilters: []*raypb.GetTaskEventsRequest_Filters_JobIdFilter{{JobId: []byte(job2)}}}, "b PENDING_NODE_ASSIGNMENT")
	notRunning := []*raypb.GetTaskEventsRequest_Filters_StateFilter{{Predicate: raypb.FilterPredicate_NOT_EQUAL, State: "running"}}
	expectListed(t, w, &filters{ExcludeDriver: new(true), StateFilters: notRunning}, "b PENDING_NODE_ASSIGNMENT")

	reply := w.List(&raypb.GetTaskEventsRequest{Limit: new(int64(1))})
	if got := fmt.Sprint(len(reply.EventsByTask), reply.NumTotalStored, reply.NumFilteredOnGcs, reply.NumTruncated); got != "1 4 1 2" {
		t.Errorf("listed, stored, filtered and truncated: %s", got)
	}
}

func TestDeathsFailTasksThatDidNotEnd(t *testing.T) {
	w := New()
	add(w, queued("a", "f", job1), reached("a", submitted), queued("b", "f", job1), reached("b", submitted), queued("c", "f", job2), queued("d", "f", job1))
	w.WorkerDied(worker, "killed", time.Now())
	w.JobFinished(job2, time.Now())
	add(w, reached("b", finished), queued("late", "f", job2))
	expectListed(t, w, nil, "a FAILED", "b FINISHED", "c FAILED", "d PENDING_NODE_ASSIGNMENT", "late FAILED")
	if len(w.kinds) != 1 || len(w.running)+len(w.onWorker) != 0 {
		t.Errorf("%d kinds, %d running and %d workers are still indexed", len(w.kinds), len(w.running), len(w.onWorker))
	}
}

func TestEndedTasksAreForgottenFirst(t *testing.T) {
	w := New()
	add(w, queued("active", "f", job1))
	for i := range 2 * maxBytes / maxAttemptBytes {
		event := queued(fmt.Sprint(i), "f", job1)
		event.TaskInfo.FuncOrClassName = strings.Repeat("x", maxAttemptBytes*3/4)
		add(w, event, reached(fmt.Sprint(i), finished))
	}
	if w.bytes > maxBytes || w.attempts[attemptID{task: "active"}] == nil || w.attempts[attemptID{task: "0"}] != nil {
		t.Errorf("%d bytes in %d attempts, or the wrong ones", w.bytes, len(w.attempts))
	}
}

func TestOnlyRealWorkUsesAGroup(t *testing.T) {
	group := strings.Repeat("g", id.GroupSize)
	for name, want := range map[string]bool{"train": true, "f.<locals>.bundle_reservation_check_func": false} {
		event := queued("a", name, job1)
		event.TaskInfo.PlacementGroupId = []byte(group)
		if got := New().Add([]*raypb.TaskEvents{event})[id.Group(group)]; got != want {
			t.Errorf("%s uses its group: %t", name, got)
		}
	}
}

func TestDemandsGetNamesAndJobs(t *testing.T) {
	w := New()
	add(w, queued("a", "load", job1), queued("b", "load", job1), queued("c", "score", job2), queued("d", "crunch", job2), reached("d", submitted))
	gpu, tape := resources.MustVector(map[string]float64{"GPU": 1}), map[string]float64{"tape": 1}
	demands := Demands([]*raypb.ResourceDemand{
		{Shape: oneCPU, NumReadyRequestsQueued: 1, BacklogSize: 2},
		{Shape: tape, NumInfeasibleRequestsQueued: 4},
		{Shape: wire.Shape(gpu, "", 0), NumReadyRequestsQueued: 1},
	}, []resources.Request{{Resources: gpu}})
	facts := diagnosis.Facts{Snapshot: &scheduler.Snapshot{Now: time.Now()}}
	w.Name(&facts, demands)
	var got []string
	for _, q := range facts.Queued {
		got = append(got, fmt.Sprintf("%d %s/%s: %s", q.Count, q.Job, q.Function, q.Request.Resources))
	}
	for _, task := range facts.Running {
		got = append(got, "running "+task.Function)
	}
	if want := []string{"2 01000000/load: 1 CPU", "1 02000000/score: 1 CPU", "4 /: 1 tape", "running crunch"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
