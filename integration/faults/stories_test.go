package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
)

// glance is how long a test watches for an answer that must not come.
const glance = 300 * time.Millisecond

func expectNoAnswer(t *testing.T, r *replica, a access) {
	t.Helper()
	err := a.perform(within(t, glance), r.conn)
	if code := status.Code(err); code != codes.Unavailable && code != codes.DeadlineExceeded {
		t.Fatalf("%s answered %+v with %v", r.Listen, a, err)
	}
}

func TestALeaderCutOffAnswersNothingAndSendsClientsOn(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	old := c.leader()
	driver := connect(t, append([]string{old.Listen}, addressesOf(c.without(old))...)...)
	put(t, driver, "key", "old")

	c.isolate(old)
	expectNoAnswer(t, old, access{key: "key"})
	expectNoAnswer(t, old, access{key: "unsure", value: "new", write: true})
	put(t, driver, "key", "new")

	stranger := must(transport.Security{}.Dial(old.Listen))
	defer stranger.Close()
	err := (&access{key: "key"}).perform(within(t, patience), stranger)
	check(t, expect(status.Code(err) == codes.Unavailable, "a client got %v, and was not refused", err))
	members, err := old.members()
	check(t, errors.Join(err, expect(members.GetLeader() == "" && len(members.GetReplicas()) == 3, "the members are %v", members)))

	c.heal()
	expectValue(t, connect(t, old.Listen), "key", "new")
	c.awaitIdentical()
}

func TestWithoutAMajorityNoNodeDies(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	fleet := startFleet(t, 2, c.addresses()...)
	last := c.leader()
	for _, r := range c.without(last) {
		r.kill()
	}
	expectNoAnswer(t, last, access{key: "key", value: "value", write: true})
	last.awaitLog("turning Ray's clients away")

	c.heal()
	nodes, err := connect(t, c.addresses()...).Nodes(within(t, patience))
	check(t, errors.Join(err, expect(len(nodes) == 2 && len(fleet.Nodes()) == 2, "the nodes are %v", nodes)))
	for _, node := range nodes {
		check(t, expect(node.State == raypb.GcsNodeInfo_ALIVE, "a node is %s", node.State))
	}
}

func TestALeaderWithABadDiskIsReplaced(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	for _, state := range []diskState{diskFull, diskHung} {
		old := c.leader()
		driver := connect(t, addressesOf(c.without(old))...)
		old.setDisk(state)
		put(t, driver, "key", string(state))
		c.leader(old)
		c.heal()
	}
	c.awaitIdentical()
}

func TestAFullDiskIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := startCluster(t, 1).leader()
	driver := connect(t, r.Listen)
	put(t, driver, "key", "before")

	r.setDisk(diskFull)
	since, syncs := time.Now(), r.ask(order{}).Syncs
	await(t, func() error { // on a busy machine, a write can time out before it is sent
		expectNoAnswer(t, r, access{key: "held", value: "value", write: true})
		return expect(strings.Contains(r.log(), "no space left on device"), "the full disk is not in the log")
	})
	expectValue(t, driver, "key", "before")
	tries := r.ask(order{}).Syncs - syncs
	check(t, expect(float64(tries) <= 3+4*time.Since(since).Seconds(), "it tried %d times in %s", tries, time.Since(since)))

	r.heal()
	put(t, driver, "key", "after")
	r.awaitLog("takes writes again")
	r.setDisk(diskFull)
	expectNoAnswer(t, r, access{key: "held", value: "again", write: true})
	r.stop()
	r.heal()
	expectValue(t, driver, "key", "after")
}

func TestAnEmptyReplicaNeitherFoundsNorVotes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	holder := c.leader()
	behind, forgetful := c.without(holder)[0], c.without(holder)[1]
	behind.kill()
	put(t, connect(t, holder.Listen), "key", "acknowledged")
	holder.kill()
	forgetful.wipe()

	// Two of three are up, and neither has the key.
	behind.start()
	forgetful.start()
	forgetful.awaitLog("waiting to join")
	expectNoAnswer(t, behind, access{key: "key"})
	expectNoAnswer(t, forgetful, access{key: "key"})

	c.heal()
	expectValue(t, connect(t, forgetful.Listen), "key", "acknowledged")
	c.awaitIdentical()
}

func TestANewClusterWaitsForAllItsPeers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.replicas[0].start()
	c.replicas[1].start()
	conn := must(transport.Security{}.Dial(c.replicas[0].Listen))
	defer conn.Close()
	answered := make(chan error, 1)
	ctx := within(t, patience)
	go func() { answered <- (&access{key: "key", value: "early", write: true}).perform(ctx, conn) }()
	c.replicas[0].awaitLog(c.replicas[2].Listen + " does not answer")
	check(t, expect(len(answered) == 0, "a call did not wait for the first leader"))
	c.heal()
	check(t, <-answered)
}

func (r *replica) administer(call func(apipb.AdminClient, context.Context, *apipb.MemberRequest, ...grpc.CallOption) (*apipb.MemberReply, error), about *replica) error {
	_, err := call(apipb.NewAdminClient(r.conn), within(r.t, patience), &apipb.MemberRequest{Address: about.Listen})
	return err
}

func expectRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	check(t, isRefusal(err, cause))
}

func isRefusal(err error, cause string) error {
	return expect(status.Code(err) == codes.FailedPrecondition && strings.Contains(err.Error(), cause), "got %v, want a refusal that says %q", err, cause)
}

func TestOneReplicaMovesGrowsAndShrinks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	first, second, third := c.replicas[0], c.replicas[1], c.replicas[2]
	elsewhere := newReplica(t)
	elsewhere.Dir = first.Dir
	elsewhere.start()
	// Enough for a snapshot, and for the log before it to be dropped.
	driver := connect(t, elsewhere.Listen, first.Listen, second.Listen)
	for i := range 300 {
		put(t, driver, fmt.Sprint("key-", i%40), strings.Repeat("x", 60<<10))
	}
	await(t, func() error {
		return expect(len(must(filepath.Glob(first.Dir+"/snapshots/*[0-9]"))) > 0, "there is no snapshot")
	})
	put(t, driver, "key", "value")
	elsewhere.stop()

	first.Peers = nil
	first.start()
	expectValue(t, driver, "key", "value")
	expectRefusal(t, first.administer(apipb.AdminClient.RemoveMember, first), "only replica")
	expectRefusal(t, first.administer(apipb.AdminClient.AddMember, second), "cannot reach")
	for _, r := range c.without(first) {
		r.start()
		await(t, func() error { return c.leader().administer(apipb.AdminClient.AddMember, r) })
	}
	c.awaitIdentical()

	await(t, func() error {
		_ = c.leader().administer(apipb.AdminClient.HandOver, second) // judged by what follows
		return expect(second.leads(), "the heir does not lead")
	})
	first.kill()
	expectRefusal(t, c.leader().administer(apipb.AdminClient.RemoveMember, third), "no majority")
	await(t, func() error { return c.leader().administer(apipb.AdminClient.RemoveMember, first) })
	c.replicas = c.without(first)
	c.heal()
	expectValue(t, connect(t, third.Listen), "key", "value")
}

func TestReplicasOfTwoClustersDoNotMix(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	put(t, connect(t, c.addresses()...), "key", "ours")
	alien := c.without(c.leader())[0]
	alien.wipe()
	peers := alien.Peers
	alien.Peers = nil
	alien.start()
	theirs := connect(t, alien.Listen)
	put(t, theirs, "key", "theirs")
	alien.stop()
	alien.Peers = peers
	alien.start()

	await(t, func() error {
		return isRefusal(c.leader(alien).administer(apipb.AdminClient.AddMember, alien), "another cluster")
	})
	alien.awaitLog("another cluster")
	expectValue(t, theirs, "key", "theirs")
	expectValue(t, connect(t, addressesOf(c.without(alien))...), "key", "ours")
}

func TestAStoppingLeaderHandsOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	// Handing over is given up after a while, which a busy machine may take.
	await(t, func() error {
		c.heal()
		old := c.leader()
		before := len(old.log())
		old.stop()
		return expect(strings.Contains(old.log()[before:], "handed over"), "it logged %q", old.log()[before:])
	})
	c.leader()
}

func TestAForwarderLeavesAFrozenLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	stopped := make(chan error)
	go func() { stopped <- gcs.Forward(t.Context(), gcs.Config{Listener: listener, Peers: c.addresses()}) }()
	t.Cleanup(func() { check(t, <-stopped) })
	address := listener.Addr().String()
	startFleet(t, 1, address)
	driver := connect(t, address)
	job, err := driver.StartJob(within(t, patience), client.JobOptions{})
	check(t, err)

	c.leader().freeze()
	group, err := job.CreateGroup(within(t, patience), integration.Bundles(resources.Pack, oneCPU), client.GroupOptions{})
	check(t, err)
	check(t, group.Wait(within(t, patience)))
}

func TestANodeThatAFollowerReachesIsNotDead(t *testing.T) {
	t.Parallel()
	const failures = 3
	c := integration.Start(t, integration.Replicas(3), integration.Nodes("node", 1, oneCPU),
		integration.Daemon(func(config *gcs.Config) { config.Health.Failures = failures }))
	job, node, old := c.Job(), c.Node("node-0"), c.Leader()
	// The leader's checks use these faults up, and leave none for the followers'.
	checks := node.Inject(raylet.Fault{Call: raylet.HealthCheck, Effect: raylet.Refuse, Times: failures})
	after := node.Inject(raylet.Fault{Call: raylet.HealthCheck, Effect: raylet.Delay})
	polls := node.Inject(raylet.Fault{Call: raypb.NodeManagerService_GetResourceLoad_FullMethodName, Effect: raylet.Refuse})
	select {
	case <-after.Struck():
	case <-c.Context().Done():
		t.Fatal("nobody else checked the node")
	}
	c.Await(func() error { return expect(!old.Daemon().Leads(), "the leader stays, though it reaches no node") })
	checks.Heal()
	polls.Heal()
	job.Group("group", integration.Bundles(resources.Pack, oneCPU)).AwaitRunningOn("node-0")
}
