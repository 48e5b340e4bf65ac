//go:build ray

package stockray

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// TestSyntheticRayletIsStock plays one script to a synthetic raylet and then to a
// stock one, which must give the same answer and reach the same view at each step.
// The synthetic one has left by then, so that neither sends work to the other.
func TestSyntheticRayletIsStock(t *testing.T) {
	address := startHead(t, "--num-cpus=4", "--num-gpus=2", `--resources={"disk": 3}`, "--labels=zone=a")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	gcs, err := client.Connect(ctx, client.Config{Addresses: []string{address}})
	must(t, err)
	defer gcs.Close()
	head := awaitHead(ctx, t, gcs)

	fleet, err := raylet.Start(ctx, raylet.Config{Addresses: []string{address}, Types: []resources.NodeType{{
		Name: "twin", Count: 1, Resources: resources.MustVector(head.ResourcesTotal), Labels: resources.Labels{"zone": "a"},
	}}})
	must(t, err)
	defer fleet.Close()
	twin := fleet.Node("twin-0")
	synthetic := newSubject(ctx, t, gcs, twin.ID(), twin.Address())
	var transcript []exchange
	for _, step := range script {
		transcript = append(transcript, synthetic.lead(step))
	}
	must(t, fleet.Check())
	must(t, fleet.Stop(ctx))

	stock := newSubject(ctx, t, gcs, id.Node(head.NodeId), net.JoinHostPort(head.NodeManagerAddress, strconv.Itoa(int(head.NodeManagerPort))))
	for i, step := range script {
		want := transcript[i]
		if got := stock.follow(step, want); got != want {
			t.Errorf("step %d, %s:\n    stock: %s\n           %s\nsynthetic: %s\n           %s", i, step.about, got.answer, got.view, want.answer, want.view)
		} else {
			t.Logf("%s: %s", step.about, got.answer)
		}
	}
}

type units = map[string]float64

var script = []step{
	prepare("two groups in one call", bundle("a", 0, units{"CPU": 1, "GPU": 0.5}), bundle("b", 0, units{"CPU": 1, "GPU": 0.7}), bundle("a", 1, units{"disk": 1})),
	prepare("a repeat", bundle("a", 0, units{"CPU": 1, "GPU": 0.5})),
	prepare("slivers of two devices", bundle("c", 0, units{"GPU": 0.6})),
	prepare("all or nothing", bundle("c", 0, units{"CPU": 1}), bundle("c", 1, units{"CPU": 2})),
	prepare("a resource that the node lacks", bundle("c", 0, units{"tape": 1})),
	lease("in a bundle that is only prepared", "early", in("a", 0, units{"CPU": 1})),
	commit("two groups in one call, and an unknown one", bundle("a", 0, units{"CPU": 1, "GPU": 0.5}), bundle("b", 0, units{"CPU": 1, "GPU": 0.7}), bundle("a", 1, units{"disk": 1}), bundle("c", 0, units{"CPU": 1})),
	await("early"),
	commit("a repeat", bundle("b", 0, units{"CPU": 1, "GPU": 0.7})),
	prepare("a repeat after the commit", bundle("b", 0, units{"CPU": 1, "GPU": 0.7})),
	synced(),

	lease("part of a bundle's device", "part", in("b", 0, units{"GPU": 0.4})),
	lease("a repeat", "part", in("b", 0, units{"GPU": 0.4})),
	lease("in a full bundle", "next", in("b", 0, units{"GPU": 0.4})),
	lease("larger than its bundle", "large", in("b", 0, units{"CPU": 2})),
	giveBack("part"),
	await("next"),
	lease("in any bundle", "any", in("b", resources.AnyBundle, units{"CPU": 0.5})),
	lease("in a full bundle", "stuck", in("a", 0, units{"CPU": 1})),
	cancelBundle("a sibling of the bundle in use", bundle("a", 1, units{"disk": 1})),
	await("stuck"),
	cancelBundle("an unknown one", bundle("c", 0, units{"CPU": 1})),
	keepBundles(bundle("a", 0, units{"CPU": 1, "GPU": 0.5})),
	await("large"),
	cancelLease("large"),
	prepare("a refusal after a committed repeat", bundle("a", 0, units{"CPU": 1, "GPU": 0.5}), bundle("c", 0, units{"CPU": 9})),
	prepare("whole devices", bundle("d", 0, units{"GPU": 1}), bundle("d", 1, units{"GPU": 1})),
	commit("whole devices", bundle("d", 0, units{"GPU": 1}), bundle("d", 1, units{"GPU": 1})),
	lease("the second bundle's device", "second", in("d", 1, units{"GPU": 1})),
	lease("larger than its bundle", "double", in("d", 1, units{"GPU": 2})),
	cancelBundle("one in use", bundle("d", 1, units{"GPU": 1})),
	await("double"),
	cancelLease("double"),
	lease("in a bundle that is gone", "gone", in("d", 1, units{"GPU": 1})),
	keepBundles(),
	await("gone"),
	cancelLease("gone"),

	lease("tied to the node", "first", tied(units{"CPU": 3, "GPU": 0.6})),
	lease("a repeat on a node that it has filled", "first", tied(units{"CPU": 3, "GPU": 0.6})),
	lease("tied, with the node busy", "busy", tied(units{"CPU": 2})),
	lease("tied, and too large for the node", "huge", tied(units{"CPU": 5})),
	lease("tied, on the other device", "other", tied(units{"GPU": 0.6})),
	lease("tied, with room only in sum", "slivers", tied(units{"GPU": 0.6})),
	cancelLease("slivers"),
	await("slivers"),
	cancelLease("first"),
	lease("tied, with a label that the node has", "zoned", labelled("a", tied(units{"CPU": 1}))),
	lease("tied, with a label that it lacks", "foreign", labelled("b", tied(nil))),
	lease("tied, with no CPU free to be placed on", "unplaced", placedOn(units{"CPU": 1}, tied(nil))),
	lease("free to wait, with the node busy", "patient", plain(units{"CPU": 2})),
	lease("a repeat while it waits", "patient", plain(units{"CPU": 2})),
	lease("free to wait, and too large", "infeasible", plain(units{"CPU": 5})),
	lease("free to wait, with a label that the node lacks", "unmatched", labelled("b", plain(nil))),
	actorLease("free to wait, with no CPU free to be placed on", "default", placedOn(units{"CPU": 1}, plain(nil))),
	giveBack("first"),
	await("patient"),
	cancelLease("infeasible"),
	cancelLease("unmatched"),
	cancelLease("unknown"),

	lease("an implicit resource", "alone", tied(units{implicit: 1})),
	lease("the same implicit resource", "crowd", tied(units{implicit: 1})),
	giveBack("alone"),
	actorLease("to be listed", "kept", tied(units{"disk": 1})),
	actorLease("to be left off the list before it is constructed", "lost", tied(units{"disk": 2})),
	keepWorkers("kept"),
	killActor("lost"),
	giveBack("lost"),
	giveBack("kept"),
	killActor("unknown"),
	synced(),

	drain("as idle, while busy", raypb.DrainNodeReason_DRAIN_NODE_REASON_IDLE_TERMINATION),
	drain("for preemption", raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION),
	prepare("while draining", bundle("e", 0, units{"CPU": 0.5})),
	lease("tied, while draining", "late", tied(units{"CPU": 0.5})),
}

const implicit = "node:__internal_implicit_resource_one"

// startHead runs a stock head node for the length of the test.
func startHead(t *testing.T, options ...string) (address string) {
	const port = "6390"
	head := exec.Command("ray", append([]string{"start", "--head", "--block", "--port=" + port, "--include-dashboard=false", "--temp-dir=" + shortTempDir(t)}, options...)...)
	head.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, head.Start())
	t.Cleanup(func() {
		must(t, syscall.Kill(-head.Process.Pid, syscall.SIGKILL))
		_ = head.Wait() // it reports the kill
	})
	return "127.0.0.1:" + port
}

// shortTempDir leaves room for the names of Ray's sockets.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "ray")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func awaitHead(ctx context.Context, t *testing.T, gcs *client.Client) *raypb.GcsNodeInfo {
	for {
		nodes, err := gcs.Nodes(ctx)
		must(t, err)
		if len(nodes) > 0 {
			return nodes[0]
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
