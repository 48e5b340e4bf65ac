package integration_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/gcs/stock"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/resources"
)

func expectText(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s says %q, not %q", what, got, want)
	}
}

func TestBlockedWorkIsExplainedEverywhere(t *testing.T) {
	t.Parallel()
	const cause = "actor reader needs 1 CPU, but group trainer (this job) reserves all 8."
	node := integration.Amounts{"CPU": 4}
	c := integration.Start(t, integration.Nodes("cpu", 2, node))
	job := c.Job()
	output, err := job.Output(c.Context())
	if err != nil {
		t.Fatal(err)
	}
	trainer := job.Group("trainer", integration.Bundles(resources.Pack, node, node))
	trainer.AwaitRunning()
	reader := job.Actor("reader", integration.Needs(integration.Amounts{"CPU": 1}))

	printed, err := output.Next(c.Context())
	expectText(t, "the driver's output", fmt.Sprint(printed, err), "Blocked: "+cause)
	expectText(t, "status", fmt.Sprint(c.Status().Queue), "blocked")
	daemon, request := apipb.NewSchedulerClient(c.Client.Conn()), &apipb.WhyRequest{Name: "reader"}
	why, err := daemon.Why(c.Context(), request)
	expectText(t, "why", fmt.Sprint(why, err), cause)
	plan, err := daemon.Plan(c.Context(), &apipb.PlanRequest{Work: []*apipb.Proposal{{Kind: "task", Asks: []*apipb.Ask{{Resources: node}}}}})
	expectText(t, "plan", fmt.Sprint(plan, err), "a task needs 4 CPU, but group trainer")

	// Ray's own listings, which the daemon serves too, lead to the same answer.
	facts, _, err := stock.Read(c.Context(), c.Client.Conn())
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, "why from listings", fmt.Sprint(api.Why(facts, request)), cause)

	trainer.End()
	reader.AwaitRunning()
}

func TestWorkBeyondTheNodeTypesFailsAtOnce(t *testing.T) {
	t.Parallel()
	node := integration.Amounts{"CPU": 4}
	cpu := resources.NodeType{Name: "cpu", Count: 1, Max: 2, Resources: node.Vector()}
	c := integration.Start(t, integration.NodeTypes(cpu), integration.Daemon(func(config *gcs.Config) {
		config.Diagnosis.Cluster.Types = []resources.NodeType{cpu}
	}))
	job := c.Job()
	early := job.Group("early", integration.Bundles(resources.Pack, node, node))

	_, err := job.NewTask(integration.Needs(integration.Amounts{"CPU": 5}), "wide").Lease(c.Context())
	if failure, is := errors.AsType[*client.Failure](err); !is || !failure.Unschedulable {
		t.Fatalf("the task ended with %v", err)
	}
	expectText(t, "the task's error", err.Error(), "task wide needs 5 CPU, but no node or node type has more than 4 CPU.")
	huge, err := job.CreateGroup(c.Context(), integration.Bundles(resources.Pack, node, node, node), client.GroupOptions{Name: "huge"})
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, "the group's wait", fmt.Sprint(huge.Wait(c.Context())), "at its largest the cluster has 8, which is 4 short")

	c.AddNodes("cpu", 1, node)
	early.AwaitRunning()
}

func TestEarlyExitWaitsForTheAutoscaler(t *testing.T) {
	t.Parallel()
	gpu := integration.Amounts{"GPU": 1}
	c := integration.Start(t, integration.Nodes("cpu", 1, integration.Amounts{"CPU": 4}),
		integration.Daemon(func(config *gcs.Config) { config.Diagnosis.EarlyExit = true }))
	autoscaler := autoscalerpb.NewAutoscalerStateServiceClient(c.Client.Conn())
	// round is one of an autoscaler that has no node for anything, and may or may not say so.
	round := func(refuses bool) error {
		asked, err := autoscaler.GetClusterResourceState(c.Context(), &autoscalerpb.GetClusterResourceStateRequest{})
		state := &autoscalerpb.AutoscalingState{}
		for _, pending := range asked.GetClusterResourceState().GetPendingResourceRequests() {
			if refuses {
				state.InfeasibleResourceRequests = append(state.InfeasibleResourceRequests, pending.Request)
			}
		}
		_, reported := autoscaler.ReportAutoscalingState(c.Context(), &autoscalerpb.ReportAutoscalingStateRequest{AutoscalingState: state})
		return errors.Join(err, reported)
	}
	awaitReason := func(refuses bool, verdict, reason string) {
		c.Await(func() error {
			err := round(refuses)
			why, asked := apipb.NewSchedulerClient(c.Client.Conn()).Why(c.Context(), &apipb.WhyRequest{Name: "model"})
			if why.GetCounts()[verdict] != 1 || why.Diagnoses[0].Reason != reason {
				return errors.Join(fmt.Errorf("the actor is not %s: %v", verdict, why), err, asked)
			}
			return nil
		})
	}
	c.Await(func() error { return round(false) })
	c.Job().Actor("model", integration.Needs(gpu))
	awaitReason(false, "waiting", "autoscaler-pending")
	awaitReason(true, "failed", "")
}
