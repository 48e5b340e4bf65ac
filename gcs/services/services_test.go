package services_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

var oneCPU = integration.Amounts{"CPU": 1}

// must is for calls that fail only if the daemon is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPackagesLastAsLongAsTheirUsers(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, integration.Nodes("node", 1, oneCPU))
	kv, pins := c.Client.KV(""), raypb.NewRuntimeEnvGcsServiceClient(c.Client.Conn())
	pin := func(name string, seconds int32) {
		must(wire.Checked(pins.PinRuntimeEnvURI(c.Context(), &raypb.PinRuntimeEnvURIRequest{Uri: "gcs://" + name, ExpirationS: seconds})))
	}
	user := func(name string) *client.Job {
		return must(c.Client.StartJob(c.Context(), client.JobOptions{RuntimeEnv: `{"working_dir": "gcs://` + name + `"}`}))
	}
	awaitOnly := func(names string) {
		c.Await(func() error {
			if kept := strings.ReplaceAll(strings.Join(must(kv.Keys(c.Context(), "gcs://")), " "), "gcs://", ""); kept != names {
				return fmt.Errorf("the packages are %q, not %q", kept, names)
			}
			return nil
		})
	}
	running, ended := user("job"), user("actor")
	actor := must(ended.RegisterActor(c.Context(), integration.Needs(oneCPU), client.ActorOptions{Detached: true}))
	must(actor.Create(c.Context()))
	must(0, ended.Finish(c.Context()))
	pin("pinned", 3600)
	for _, name := range []string{"actor", "job", "pinned", "unused"} {
		must(kv.Put(c.Context(), "gcs://"+name, []byte("zip")))
		pin(name, 0)
	}
	c.Restart()
	awaitOnly("actor job pinned")
	must(0, errors.Join(running.Finish(c.Context()), actor.Kill(c.Context())))
	awaitOnly("pinned")
}

func TestASubmittedJobShowsItsSubmission(t *testing.T) {
	t.Parallel()
	c := integration.Start(t)
	jobs, job := raypb.NewJobInfoGcsServiceClient(c.Client.Conn()), []byte(id.NthJob(7))
	config := &raypb.JobConfig{Metadata: map[string]string{"job_submission_id": "nightly"}}
	must(wire.Checked(jobs.AddJob(c.Context(), &raypb.AddJobRequest{Data: &raypb.JobTableData{JobId: job, Config: config}})))
	must(wire.Checked(jobs.MarkJobFinished(c.Context(), &raypb.MarkJobFinishedRequest{JobId: job})))
	must(c.Client.KV("job").Put(c.Context(), "_ray_internal_job_info_nightly", []byte(`{"status": "FAILED", "message": null, "driver_exit_code": 3, "new": 1}`)))

	request := &raypb.GetAllJobInfoRequest{JobOrSubmissionId: new("nightly")}
	listed := must(jobs.GetAllJobInfo(c.Context(), request)).JobInfoList[0]
	if !proto.Equal(listed.JobInfo, &raypb.JobsAPIInfo{Status: "FAILED", DriverExitCode: new(int32(3))}) || listed.IsRunningTasks == nil || *listed.IsRunningTasks {
		t.Errorf("the job is listed as %v", listed)
	}
	request.SkipSubmissionJobInfoField, request.SkipIsRunningTasksField = new(true), new(true)
	if listed = must(jobs.GetAllJobInfo(c.Context(), request)).JobInfoList[0]; listed.JobInfo != nil || listed.IsRunningTasks != nil {
		t.Errorf("skipped fields are set in %v", listed)
	}
}

func TestANewHeadNodeReplacesTheOld(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, integration.Daemon(func(config *gcs.Config) { config.Health.Period = time.Hour }))
	for i, name := range []string{"a", "b"} {
		info := &raypb.GcsNodeInfo{NodeId: []byte(strings.Repeat(name, id.NodeSize)), IsHeadNode: true, NodeManagerAddress: "127.0.0.1", NodeManagerPort: unusedPort(t)}
		must(wire.Checked(raypb.NewNodeInfoGcsServiceClient(c.Client.Conn()).RegisterNode(c.Context(), &raypb.RegisterNodeRequest{NodeInfo: info})))
		nodes := must(c.Client.Nodes(c.Context()))
		alive := slices.DeleteFunc(nodes, func(n *raypb.GcsNodeInfo) bool { return n.State != raypb.GcsNodeInfo_ALIVE })
		if len(alive) != 1 || alive[0].NodeId[0] != name[0] {
			t.Errorf("after head %d, these are alive: %v", i, alive)
		}
	}
}

// unusedPort returns one on which nothing answers while the test runs.
func unusedPort(t *testing.T) int32 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return int32(listener.Addr().(*net.TCPAddr).Port)
}

func TestTheAutoscalersSettingsOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := integration.Start(t)
	autoscaler := autoscalerpb.NewAutoscalerStateServiceClient(c.Client.Conn())
	constrain := func(count int64) (*autoscalerpb.ClusterResourceConstraint, error) {
		constraint := &autoscalerpb.ClusterResourceConstraint{ResourceRequests: []*autoscalerpb.ResourceRequestByCount{
			{Count: count, Request: &autoscalerpb.ResourceRequest{ResourcesBundle: oneCPU}},
		}}
		_, err := autoscaler.RequestClusterResourceConstraint(c.Context(), &autoscalerpb.RequestClusterResourceConstraintRequest{ClusterResourceConstraint: constraint})
		return constraint, err
	}
	constraint := must(constrain(5))
	if _, err := constrain(-1); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a negative count gave %v", err)
	}
	must(autoscaler.ReportClusterConfig(c.Context(), &autoscalerpb.ReportClusterConfigRequest{ClusterConfig: &autoscalerpb.ClusterConfig{
		NodeGroupConfigs: []*autoscalerpb.NodeGroupConfig{{Name: "cpu", MaxCount: -1, Resources: map[string]uint64{"CPU": 8}}},
	}}))
	c.Restart()

	cpuOnly := integration.Needs(oneCPU)
	cpuOnly.Where.Hardware = resources.WithoutAccelerators
	c.Job().Actor("waiting", cpuOnly)
	shown := must(autoscaler.GetClusterStatus(c.Context(), &autoscalerpb.GetClusterStatusRequest{})).ClusterResourceState.ClusterResourceConstraints
	if len(shown) != 1 || !proto.Equal(shown[0], constraint) {
		t.Errorf("the constraints are %v", shown)
	}
	c.Await(func() error {
		state := must(autoscaler.GetClusterResourceState(c.Context(), &autoscalerpb.GetClusterResourceStateRequest{})).ClusterResourceState
		if state.ClusterResourceConstraints[0].ResourceRequests[0].Request.ResourcesBundle["CPU"] != 8 {
			return fmt.Errorf("no node of the reported type is asked for in %v", state)
		}
		return nil
	})
}

// hastyRaylet leaves the cluster when it is drained, and never answers.
type hastyRaylet struct {
	raypb.UnimplementedNodeManagerServiceServer
	leave func()
}

func (r hastyRaylet) DrainRaylet(ctx context.Context, _ *raypb.DrainRayletRequest) (*raypb.DrainRayletReply, error) {
	r.leave()
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestANodeThatLeavesBeforeItAnswersIsDrained(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, integration.Daemon(func(config *gcs.Config) { config.Health.Period = time.Hour }))
	nodes, node := raypb.NewNodeInfoGcsServiceClient(c.Client.Conn()), []byte(strings.Repeat("a", id.NodeSize))
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), transport.Security{}.NewServer()
	raypb.RegisterNodeManagerServiceServer(server, hastyRaylet{leave: func() {
		_, _ = nodes.UnregisterNode(c.Context(), &raypb.UnregisterNodeRequest{NodeId: node}) // the test may end first
	}})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	info := &raypb.GcsNodeInfo{NodeId: node, NodeManagerAddress: "127.0.0.1", NodeManagerPort: int32(listener.Addr().(*net.TCPAddr).Port)}
	must(wire.Checked(nodes.RegisterNode(c.Context(), &raypb.RegisterNodeRequest{NodeInfo: info})))

	drain := &autoscalerpb.DrainNodeRequest{NodeId: node, Reason: raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION}
	if reply := must(autoscalerpb.NewAutoscalerStateServiceClient(c.Client.Conn()).DrainNode(c.Context(), drain)); !reply.IsAccepted {
		t.Errorf("the drain was refused: %s", reply.RejectionReasonMessage)
	}
}
