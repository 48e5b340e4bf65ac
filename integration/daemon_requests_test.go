package integration_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

func expectErrorNaming(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error that names %q", err, cause)
	}
}

func TestNonsensicalGroupsAreRefusedByName(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 1}
	c := integration.Start(t, integration.Nodes("cpu", 1, cpu))
	job := c.Job()
	groups := raypb.NewPlacementGroupInfoGcsServiceClient(c.Client.Conn())

	type spec = raypb.PlacementGroupSpec
	for cause, spoil := range map[string]func(*spec){
		"is negative":            func(s *spec) { s.Bundles[0].UnitResources["CPU"] = -1 },
		"not a number":           func(s *spec) { s.Bundles[0].UnitResources["CPU"] = math.NaN() },
		"above the limit":        func(s *spec) { s.Bundles[0].UnitResources["CPU"] = math.Inf(1) },
		"whole number of device": func(s *spec) { s.Bundles[0].UnitResources["GPU"] = 1.5 },
		"bundle 0 is empty":      func(s *spec) { s.Bundles[0].UnitResources["CPU"] = 0.00001 },
		"at least one bundle":    func(s *spec) { s.Bundles = nil },
		"placement strategy 9":   func(s *spec) { s.Strategy = 9 },
		"bad selector":           func(s *spec) { s.Bundles[0].LabelSelector = map[string]string{"zone": "in(a"} },
		"the valid ones are":     func(s *spec) { s.Bundles[0].LabelSelector = map[string]string{"raysched/gpus": "false"} },
		"job 09000000":           func(s *spec) { s.CreatorJobId = []byte(id.NthJob(9)) },
		"18 bytes, not 3":        func(s *spec) { s.PlacementGroupId = []byte("abc") },
		"not UTF-8":              func(s *spec) { s.Name = "\xff" },
	} {
		request := wire.Group(id.Group(strings.Repeat("g", id.GroupSize)), integration.Bundles(resources.Pack, cpu))
		request.CreatorJobId = []byte(job.ID())
		spoil(request)
		_, err := wire.Checked(groups.CreatePlacementGroup(c.Context(), &raypb.CreatePlacementGroupRequest{PlacementGroupSpec: request}))
		expectErrorNaming(t, err, cause)
	}

	c.Restart()
	job.Group("sound", integration.Bundles(resources.Pack, cpu)).AwaitRunningOn("cpu-0")
}

func TestNonsensicalTasksAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, integration.Nodes("cpu", 1, integration.Amounts{"CPU": 1}))
	job := c.Job()
	leases := raypb.NewNodeManagerServiceClient(c.Client.Conn())

	type spec = raypb.LeaseSpec
	for cause, spoil := range map[string]func(*spec){
		"is negative":     func(s *spec) { s.RequiredResources = map[string]float64{"CPU": -1} },
		"32 bytes, not 0": func(s *spec) { s.LeaseId = nil },
		"job 09000000":    func(s *spec) { s.JobId = []byte(id.NthJob(9)) },
		"has no operator": func(s *spec) {
			s.LabelSelector = &raypb.LabelSelector{LabelConstraints: []*raypb.LabelSelectorConstraint{{LabelKey: "zone"}}}
		},
		"was removed": func(s *spec) {
			wire.SetRequest(s, resources.Request{Group: id.Group(strings.Repeat("g", id.GroupSize))})
		},
	} {
		request := &spec{LeaseId: bytes.Repeat([]byte("l"), id.LeaseSize), JobId: []byte(job.ID())}
		spoil(request)
		reply, err := leases.RequestWorkerLease(c.Context(), &raypb.RequestWorkerLeaseRequest{LeaseSpec: request})
		if err != nil || !reply.Canceled || !strings.Contains(reply.SchedulingFailureMessage, cause) {
			t.Errorf("got %v, %v; want a failure that names %q", reply, err, cause)
		}
	}
}

func TestRequestsWithoutAnIDAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := integration.Start(t)
	for method, cause := range map[string]string{
		raypb.NodeInfoGcsService_RegisterNode_FullMethodName:                   "node id has 28 bytes",
		raypb.NodeInfoGcsService_UnregisterNode_FullMethodName:                 "node id has 28 bytes",
		raypb.JobInfoGcsService_AddJob_FullMethodName:                          "job id has 4 bytes",
		raypb.JobInfoGcsService_MarkJobFinished_FullMethodName:                 "job id has 4 bytes",
		raypb.ActorInfoGcsService_RegisterActor_FullMethodName:                 "does not create an actor",
		raypb.ActorInfoGcsService_CreateActor_FullMethodName:                   "does not create an actor",
		raypb.ActorInfoGcsService_KillActorViaGcs_FullMethodName:               "actor id has 16 bytes",
		raypb.WorkerInfoGcsService_ReportWorkerFailure_FullMethodName:          "worker id has 28 bytes",
		raypb.PlacementGroupInfoGcsService_RemovePlacementGroup_FullMethodName: "group id has 18 bytes",
	} {
		var reply raypb.AddJobReply // all of these replies begin with their status
		err := c.Client.Conn().Invoke(c.Context(), method, &transport.Raw{}, &reply)
		_, err = wire.Checked(&reply, err)
		expectErrorNaming(t, err, cause)
	}
}

func TestACallerFromAnotherClusterIsTurnedAway(t *testing.T) {
	t.Parallel()
	c := integration.Start(t)
	conn, err := transport.Security{}.Dial(c.Addresses()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(c.Context(), transport.ClusterIDHeader, fmt.Sprintf("%056d", 7))
	_, err = raypb.NewJobInfoGcsServiceClient(conn).GetNextJobID(ctx, &raypb.GetNextJobIDRequest{})
	if status.Code(err) != codes.Unauthenticated {
		t.Errorf("got %v, want UNAUTHENTICATED", err)
	}
}

func TestASecondDaemonOnOneDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	config := gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir()}
	first, err := gcs.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	_, err = gcs.Start(config)
	expectErrorNaming(t, err, "another raysched daemon is using it")
}
