package raylet_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

var (
	oneCPU = resources.MustVector(map[string]float64{"CPU": 1})
	small  = resources.NodeType{Name: "small", Count: 3, Resources: oneCPU}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func startDaemon(t *testing.T, config gcs.Config) *gcs.Daemon {
	daemon, err := gcs.Start(config)
	must(t, err)
	t.Cleanup(func() { daemon.Close() })
	return daemon
}

// startFleet joins three small nodes to a daemon of their own.
func startFleet(t *testing.T, config raylet.Config) (context.Context, *raylet.Fleet, *gcs.Daemon) {
	t.Parallel()
	ctx := testContext(t)
	daemon := startDaemon(t, gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Security: config.Security})
	config.Addresses, config.Types = []string{daemon.Address()}, []resources.NodeType{small}
	fleet, err := raylet.Start(ctx, config)
	must(t, err)
	t.Cleanup(fleet.Close)
	must(t, fleet.AwaitViews(ctx))
	return ctx, fleet, daemon
}

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn, err := transport.Security{}.Dial(address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func callsTo(t *testing.T, n *raylet.Node) raypb.NodeManagerServiceClient {
	return raypb.NewNodeManagerServiceClient(dial(t, n.Address()))
}

func eventually(ctx context.Context, t *testing.T, what string, holds func() bool) {
	t.Helper()
	for !holds() {
		if ctx.Err() != nil {
			t.Fatalf("it never happened that %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func named(name string, size int) []byte { return []byte(strings.Repeat(name, size)) }

func bundles() []*raypb.Bundle {
	return []*raypb.Bundle{wire.Bundle(id.Group(named("g", id.GroupSize)), 0, oneCPU)}
}

func leaseRequest(job id.Job) *raypb.RequestWorkerLeaseRequest {
	spec := &raypb.LeaseSpec{LeaseId: named("l", id.LeaseSize), JobId: []byte(job)}
	wire.SetRequest(spec, resources.Request{Resources: oneCPU})
	return &raypb.RequestWorkerLeaseRequest{LeaseSpec: spec}
}

func TestViewsReachReadersAndAreTimed(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{Readers: 2, Security: transport.Security{Token: "secret"}})
	fleet.TakeLateness()
	_, err := fleet.Node("small-2").Occupy(oneCPU)
	must(t, err)
	must(t, fleet.AwaitViews(ctx))
	if timed := fleet.TakeLateness().TotalCount(); timed != 2 {
		t.Errorf("%d arrivals were timed, want one at each of two readers", timed)
	}
}

func TestMoreNodesThanOpenFilesAreRefused(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{})
	if _, err := fleet.Add(ctx, small, 1<<40); err == nil || !strings.Contains(err.Error(), "open files") || len(fleet.Nodes()) != small.Count {
		t.Errorf("got %v, and %d nodes", err, len(fleet.Nodes()))
	}
}

func TestHealthIsByNodeID(t *testing.T) {
	for name, share := range map[string]bool{"own sockets": false, "shared sockets": runtime.GOOS == "linux"} {
		t.Run(name, func(t *testing.T) {
			ctx, fleet, _ := startFleet(t, raylet.Config{Readers: 1, ShareSockets: share})
			nodes := fleet.Nodes()
			check := func(at, about *raylet.Node) codes.Code {
				_, err := grpc_health_v1.NewHealthClient(dial(t, at.Address())).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: about.ID().String()})
				return status.Code(err)
			}
			nodes[1].Kill()
			got := []codes.Code{check(nodes[2], nodes[2]), check(nodes[2], nodes[0]), check(nodes[1], nodes[1])}
			if want := []codes.Code{codes.OK, codes.NotFound, codes.Unavailable}; !slices.Equal(got, want) {
				t.Errorf("the checks gave %v, want %v", got, want)
			}
		})
	}
}

func TestNodeFollowsAMovedGCSAndObeysIt(t *testing.T) {
	t.Parallel()
	ctx := testContext(t)
	elsewhere := startDaemon(t, gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	must(t, elsewhere.Close())
	config := gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()}
	first := startDaemon(t, config)
	fleet, err := raylet.Start(ctx, raylet.Config{
		Addresses: []string{first.Address(), elsewhere.Address()}, Types: []resources.NodeType{small}, SyncRetry: 10 * time.Millisecond,
	})
	must(t, err)
	defer fleet.Close()
	must(t, first.Close())
	config.Listen = elsewhere.Address()
	moved := startDaemon(t, config)

	expectWorkerToEndWithJob(ctx, t, fleet, moved)
	n := fleet.Node("small-0")
	_, err = n.Occupy(oneCPU)
	must(t, err)
	must(t, fleet.AwaitViews(ctx))
	_, err = wire.Checked(raypb.NewNodeInfoGcsServiceClient(dial(t, moved.Address())).UnregisterNode(ctx, &raypb.UnregisterNodeRequest{NodeId: []byte(n.ID())}))
	must(t, err)
	eventually(ctx, t, "the node stops", func() bool { return errors.Is(n.Err(), raylet.ErrDeclaredDead) })
}

func TestBusyNodeRedirectsRejectsOrQueues(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{})
	nodes := fleet.Nodes()
	calls := callsTo(t, nodes[0])
	release, err := nodes[0].Occupy(oneCPU)
	must(t, err)
	nodes[1].Kill()
	request := leaseRequest("")
	reply, err := calls.RequestWorkerLease(ctx, request)
	if err != nil || id.Node(reply.RetryAtRayletAddress.GetNodeId()) != nodes[2].ID() {
		t.Fatalf("got %v, %v; want a redirect to the free node", reply, err)
	}
	request.GrantOrReject = true
	if reply, err = calls.RequestWorkerLease(ctx, request); err != nil || !reply.Rejected {
		t.Fatalf("got %v, %v; want a rejection", reply, err)
	}
	nodes[2].Kill()
	go func() {
		for ctx.Err() == nil && len(nodes[0].Inventory().Queued) == 0 {
			time.Sleep(time.Millisecond)
		}
		release()
	}()
	if reply, err = calls.RequestWorkerLease(ctx, request); err != nil || reply.WorkerAddress == nil {
		t.Fatalf("got %v, %v; want a grant once the room is free", reply, err)
	}
}

func TestFinishedJobsWorkersEnd(t *testing.T) {
	ctx, fleet, daemon := startFleet(t, raylet.Config{})
	expectWorkerToEndWithJob(ctx, t, fleet, daemon)
}

func expectWorkerToEndWithJob(ctx context.Context, t *testing.T, fleet *raylet.Fleet, daemon *gcs.Daemon) {
	jobs := raypb.NewJobInfoGcsServiceClient(dial(t, daemon.Address()))
	job := id.NthJob(1)
	_, err := wire.Checked(jobs.AddJob(ctx, &raypb.AddJobRequest{Data: &raypb.JobTableData{JobId: []byte(job)}}))
	must(t, err)
	_, err = callsTo(t, fleet.Node("small-0")).RequestWorkerLease(ctx, leaseRequest(job))
	must(t, err)
	if fleet.Leaks(raylet.Live{}) == nil {
		t.Fatal("the worker of an unknown lease is not called a leak")
	}
	_, err = wire.Checked(jobs.MarkJobFinished(ctx, &raypb.MarkJobFinishedRequest{JobId: []byte(job)}))
	must(t, err)
	eventually(ctx, t, "the worker ends", func() bool { return fleet.Leaks(raylet.Live{}) == nil })
}

func TestDrainedNodeLeavesOnceIdle(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{})
	n := fleet.Node("small-0")
	release, err := n.Occupy(oneCPU)
	must(t, err)
	_, err = callsTo(t, n).DrainRaylet(ctx, &raypb.DrainRayletRequest{Reason: raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION})
	must(t, err)
	if !n.Inventory().View.Draining {
		t.Fatal("the busy node is not draining")
	}
	release()
	eventually(ctx, t, "the node leaves", func() bool { return errors.Is(n.Err(), raylet.ErrStopped) })
}

func TestCheckFindsWorkHeldTwice(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{})
	for _, n := range fleet.Nodes()[:2] {
		must(t, fleet.Check())
		calls := callsTo(t, n)
		_, err := calls.PrepareBundleResources(ctx, &raypb.PrepareBundleResourcesRequest{BundleSpecs: bundles()})
		must(t, err)
		_, err = calls.CommitBundleResources(ctx, &raypb.CommitBundleResourcesRequest{BundleSpecs: bundles()})
		must(t, err)
		spec := &raypb.LeaseSpec{LeaseId: named("l", id.LeaseSize), ActorId: named("a", id.ActorSize)}
		grant, err := calls.RequestWorkerLease(ctx, &raypb.RequestWorkerLeaseRequest{LeaseSpec: spec})
		must(t, err)
		_, err = raypb.NewCoreWorkerServiceClient(dial(t, n.Address())).PushTask(ctx, &raypb.PushTaskRequest{
			IntendedWorkerId: grant.WorkerAddress.WorkerId, TaskSpec: &raypb.TaskSpec{Type: raypb.TaskType_ACTOR_CREATION_TASK},
		})
		must(t, err)
	}
	if err := fleet.Check(); err == nil || !strings.Contains(err.Error(), "committed on both") || !strings.Contains(err.Error(), "alive on both") {
		t.Errorf("the check says: %v", err)
	}
}

func TestFaults(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{})
	n := fleet.Node("small-0")
	calls := callsTo(t, n)
	prepare := &raypb.PrepareBundleResourcesRequest{BundleSpecs: bundles()}

	n.Inject(raylet.Fault{Call: raylet.Prepare, Effect: raylet.Refuse, Times: 1})
	if reply, err := calls.PrepareBundleResources(ctx, prepare); err != nil || reply.Success {
		t.Fatalf("got %v, %v; want a refusal", reply, err)
	}

	stall := fleet.Inject(raylet.Fault{Call: raylet.Prepare, Effect: raylet.Stall})
	impatient, giveUp := context.WithCancel(ctx)
	go func() { <-stall.Struck(); giveUp() }()
	if _, err := calls.PrepareBundleResources(impatient, prepare); status.Code(err) != codes.Canceled || len(n.Inventory().Bundles) > 0 {
		t.Fatalf("the stalled call gave %v, and left %v", err, n.Inventory().Bundles)
	}
	stall.Heal()
	eventually(ctx, t, "the late prepare lands", func() bool { return len(n.Inventory().Bundles) == 1 })

	n.Inject(raylet.Fault{Call: raylet.Commit, Effect: raylet.Refuse, After: true, Times: 1})
	commit := &raypb.CommitBundleResourcesRequest{BundleSpecs: bundles()}
	if _, err := calls.CommitBundleResources(ctx, commit); status.Code(err) != codes.Unavailable || !n.Inventory().Bundles[0].Committed {
		t.Fatalf("a commit whose reply was lost gave %v, and left %v", err, n.Inventory().Bundles)
	}

	n.Inject(raylet.Fault{Call: raylet.Commit, Effect: raylet.Die})
	if _, err := calls.CommitBundleResources(ctx, commit); err == nil || !errors.Is(n.Err(), raylet.ErrKilled) {
		t.Fatalf("the fatal call gave %v, and the node %v", err, n.Err())
	}
}
