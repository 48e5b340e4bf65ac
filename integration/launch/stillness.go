package launch

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// scene sums up a cluster. While it stays equal, nothing has been scheduled.
type scene struct {
	grants, membership uint64
	waiting            int
}

func (c *cluster) scene(facts diagnosis.Facts) scene {
	s := scene{grants: c.diary.changesSoFar(), membership: facts.Membership, waiting: len(facts.Waiting)}
	for _, q := range facts.Queued {
		s.waiting += q.Count
	}
	return s
}

// needsHelp reports whether some work will not run unless somebody acts, given that no
// node is on its way.
func needsHelp(why *apipb.WhyReply) bool {
	return slices.ContainsFunc(why.Diagnoses, func(d *apipb.Diagnosis) bool {
		return diagnosis.Verdict(d.Verdict).Stuck() || diagnosis.Reason(d.Reason) == diagnosis.NodeNotUp
	})
}

// lastProgress returns when a task or an actor's call last ran on. Those need no
// scheduling once they have a worker.
func (c *cluster) lastProgress(ctx context.Context) (time.Time, error) {
	actors, err := raypb.NewActorInfoGcsServiceClient(c.client.Conn()).GetAllActorInfo(ctx, &raypb.GetAllActorInfoRequest{})
	if err != nil {
		return time.Time{}, err
	}
	polled := map[string]bool{}
	for _, actor := range actors.ActorTableData {
		polled[string(actor.ActorId)] = isPolled(actor)
	}
	tasks, err := raypb.NewTaskInfoGcsServiceClient(c.client.Conn()).GetTaskEvents(ctx, &raypb.GetTaskEventsRequest{})
	var latest int64
	for _, task := range tasks.GetEventsByTask() {
		if task.TaskInfo == nil || polled[string(task.TaskInfo.ActorId)] {
			continue
		}
		for _, nanos := range task.StateUpdates.GetStateTsNs() {
			latest = max(latest, nanos)
		}
	}
	return time.Unix(0, latest), err
}

// isPolled reports whether Ray's libraries call an actor on a timer, however stuck the
// program is: their helpers, which hold nothing, and Train's and Serve's workers.
func isPolled(actor *raypb.ActorTableData) bool {
	module := actor.FunctionDescriptor.GetPythonFunctionDescriptor().GetModuleName()
	holds := actor.RequiredResources[resources.CPU] > 0 || len(actor.PlacementGroupId) > 0 || actor.RequiredResources[resources.GPU] > 0
	return strings.HasPrefix(module, "ray.") && !holds || strings.HasPrefix(module, "ray.train.") || strings.HasPrefix(module, "ray.serve.")
}
