//go:build ray

package stockray

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

const (
	waiting = "still waiting"
	// A lease counts as waiting after briefly; one that is expected to be answered
	// gets time for Python to start.
	briefly = time.Second
	atLast  = 45 * time.Second
)

// step is one call of the script. It returns the answer as text in which nothing
// depends on who gave it.
type step struct {
	about string
	play  func(*subject) string
}

type exchange struct{ answer, view string }

// subject is a raylet under test.
type subject struct {
	ctx      context.Context
	t        *testing.T
	node     id.Node
	job      id.Job
	gcs      raypb.NodeResourceInfoGcsServiceClient
	raylet   raypb.NodeManagerServiceClient
	patience time.Duration
	leases   map[string]chan *raypb.RequestWorkerLeaseReply
	workers  map[string][]byte // by the name of their lease
}

func newSubject(ctx context.Context, t *testing.T, gcs *client.Client, node id.Node, address string) *subject {
	job, err := gcs.StartJob(ctx, client.JobOptions{})
	must(t, err)
	conn, err := transport.Security{}.Dial(address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return &subject{
		ctx: ctx, t: t, node: node, job: job.ID(),
		gcs: raypb.NewNodeResourceInfoGcsServiceClient(gcs.Conn()), raylet: raypb.NewNodeManagerServiceClient(conn),
		leases: map[string]chan *raypb.RequestWorkerLeaseReply{}, workers: map[string][]byte{},
	}
}

// lead plays a step to a raylet that acts at once.
func (s *subject) lead(next step) exchange {
	s.patience = briefly
	return exchange{next.play(s), s.view()}
}

// follow plays a step to a raylet that may need time to get where the other did.
func (s *subject) follow(next step, want exchange) exchange {
	if s.patience = atLast; want.answer == waiting {
		s.patience = briefly
	}
	got := exchange{next.play(s), s.view()}
	for start := time.Now(); got.view != want.view && time.Since(start) < atLast; got.view = s.view() {
		time.Sleep(20 * time.Millisecond)
	}
	return got
}

func (s *subject) load() *raypb.ResourcesData {
	reply, err := s.raylet.GetResourceLoad(s.ctx, &raypb.GetResourceLoadRequest{})
	must(s.t, err)
	return reply.Resources
}

func (s *subject) view() string {
	data := s.load()
	var queue []string
	for _, d := range data.ResourceLoadByShape.GetResourceDemands() {
		if d.NumReadyRequestsQueued+d.NumInfeasibleRequestsQueued > 0 {
			queue = append(queue, fmt.Sprintf("%v: %d ready, %d infeasible", d.Shape, d.NumReadyRequestsQueued, d.NumInfeasibleRequestsQueued))
		}
	}
	slices.Sort(queue)
	return readable(fmt.Sprintf("total %v, free %v, queue %v, draining %t", data.ResourcesTotal, data.ResourcesAvailable, queue, data.IsDraining))
}

// padded makes an id of a name, and readable undoes that for groups.
func padded(name string, size int) []byte { return fmt.Appendf(nil, "%*s", size, name) }

func readable(text string) string {
	return strings.ReplaceAll(text, strings.Repeat("20", id.GroupSize-1), "")
}

func groupID(name string) id.Group { return id.Group(padded(name, id.GroupSize)) }

func bundle(group string, index int, amounts units) *raypb.Bundle {
	return wire.Bundle(groupID(group), index, resources.MustVector(amounts))
}

func plain(amounts units) resources.Request {
	return resources.Request{Resources: resources.MustVector(amounts)}
}

func in(group string, index int, amounts units) resources.Request {
	r := plain(amounts)
	r.Group, r.Bundle = groupID(group), index
	return r
}

// tied asks for the subject's node, and for a refusal if that is busy.
func tied(amounts units) resources.Request {
	r := plain(amounts)
	r.Affinity.FailWhenBusy = true
	return r
}

func labelled(zone string, r resources.Request) resources.Request {
	r.Where.Selector = resources.Selector{{Key: "zone", Values: []string{zone}}}
	return r
}

func placedOn(amounts units, r resources.Request) resources.Request {
	r.Placement = resources.MustVector(amounts)
	return r
}

func (s *subject) done(_ any, err error) string {
	must(s.t, err)
	return "done"
}

func prepare(about string, bundles ...*raypb.Bundle) step {
	return step{"prepare " + about, func(s *subject) string {
		reply, err := s.raylet.PrepareBundleResources(s.ctx, &raypb.PrepareBundleResourcesRequest{BundleSpecs: bundles})
		must(s.t, err)
		return fmt.Sprint(reply.Success)
	}}
}

func commit(about string, bundles ...*raypb.Bundle) step {
	return step{"commit " + about, func(s *subject) string {
		return s.done(s.raylet.CommitBundleResources(s.ctx, &raypb.CommitBundleResourcesRequest{BundleSpecs: bundles}))
	}}
}

func cancelBundle(about string, b *raypb.Bundle) step {
	return step{"cancel " + about, func(s *subject) string {
		return s.done(s.raylet.CancelResourceReserve(s.ctx, &raypb.CancelResourceReserveRequest{BundleSpec: b}))
	}}
}

func keepBundles(bundles ...*raypb.Bundle) step {
	return step{fmt.Sprintf("keep %d bundles", len(bundles)), func(s *subject) string {
		return s.done(s.raylet.ReleaseUnusedBundles(s.ctx, &raypb.ReleaseUnusedBundlesRequest{BundlesInUse: bundles}))
	}}
}

func keepWorkers(name string) step {
	return step{"keep only the worker of " + name, func(s *subject) string {
		return s.done(s.raylet.ReleaseUnusedActorWorkers(s.ctx, &raypb.ReleaseUnusedActorWorkersRequest{WorkerIdsInUse: [][]byte{s.workers[name]}}))
	}}
}

func (s *subject) actorID(name string) []byte {
	return append(padded(name, id.ActorSize-id.JobSize), s.job...)
}

func killActor(name string) step {
	return step{"kill the actor " + name, func(s *subject) string {
		worker := s.workers[name]
		if worker == nil {
			worker = padded(name, id.WorkerSize)
		}
		_, err := s.raylet.KillLocalActor(s.ctx, &raypb.KillLocalActorRequest{IntendedActorId: s.actorID(name), WorkerId: worker, ForceKill: true})
		return status.Code(err).String()
	}}
}

func lease(about, name string, r resources.Request) step {
	return step{"lease " + about, func(s *subject) string { return s.request(name, s.spec(name, r)) }}
}

func actorLease(about, name string, r resources.Request) step {
	return step{"lease for an actor " + about, func(s *subject) string {
		spec := s.spec(name, r)
		spec.Type, spec.ActorId = raypb.TaskType_ACTOR_CREATION_TASK, s.actorID(name)
		return s.request(name, spec)
	}}
}

func (s *subject) spec(name string, r resources.Request) *raypb.LeaseSpec {
	if r.Affinity.FailWhenBusy {
		r.Affinity.Node = s.node
	}
	spec := &raypb.LeaseSpec{
		LeaseId: padded(name, id.LeaseSize), JobId: []byte(s.job),
		CallerAddress:  &raypb.Address{NodeId: []byte(s.node), WorkerId: padded("owner", id.WorkerSize), IpAddress: "127.0.0.1"},
		RuntimeEnvInfo: &raypb.RuntimeEnvInfo{SerializedRuntimeEnv: "{}"},
	}
	wire.SetRequest(spec, r)
	return spec
}

func (s *subject) request(name string, spec *raypb.LeaseSpec) string {
	answer := make(chan *raypb.RequestWorkerLeaseReply, 1)
	s.leases[name] = answer
	go func() {
		if reply, err := s.raylet.RequestWorkerLease(s.ctx, &raypb.RequestWorkerLeaseRequest{LeaseSpec: spec, GrantOrReject: true}); err == nil {
			answer <- reply
		}
	}()
	return await(name).play(s)
}

func await(name string) step {
	return step{"await the lease " + name, func(s *subject) string {
		select {
		case reply := <-s.leases[name]:
			return s.describe(name, reply)
		case <-time.After(s.patience):
			return waiting
		}
	}}
}

func (s *subject) describe(name string, reply *raypb.RequestWorkerLeaseReply) string {
	worker := reply.WorkerAddress.GetWorkerId()
	if len(worker) == 0 {
		return fmt.Sprintf("canceled %t, rejected %t, %s", reply.Canceled, reply.Rejected, reply.FailureType)
	}
	same := slices.Equal(worker, s.workers[name])
	s.workers[name] = worker
	mapping := map[string][]string{}
	for _, entry := range reply.ResourceMapping {
		for _, device := range entry.ResourceIds {
			mapping[entry.Name] = append(mapping[entry.Name], fmt.Sprintf("%g of #%d", device.Quantity, device.Index))
		}
	}
	return readable(fmt.Sprintf("granted %v, the same worker as before: %t", mapping, same))
}

func cancelLease(name string) step {
	return step{"cancel the lease " + name, func(s *subject) string {
		reply, err := s.raylet.CancelWorkerLease(s.ctx, &raypb.CancelWorkerLeaseRequest{LeaseId: padded(name, id.LeaseSize)})
		must(s.t, err)
		return fmt.Sprint(reply.Success)
	}}
}

func giveBack(name string) step {
	return step{"return the lease " + name, func(s *subject) string {
		return s.done(s.raylet.ReturnWorkerLease(s.ctx, &raypb.ReturnWorkerLeaseRequest{LeaseId: padded(name, id.LeaseSize)}))
	}}
}

func drain(about string, reason raypb.DrainNodeReason) step {
	return step{"drain " + about, func(s *subject) string {
		reply, err := s.raylet.DrainRaylet(s.ctx, &raypb.DrainRayletRequest{Reason: reason})
		must(s.t, err)
		return fmt.Sprint(reply.IsAccepted)
	}}
}

// synced checks that the view which the raylet sends is the one that it reports.
func synced() step {
	return step{"compare the GCS's copy of the view", func(s *subject) string {
		for start := time.Now(); time.Since(start) < atLast; time.Sleep(20 * time.Millisecond) {
			reply, err := wire.Checked(s.gcs.GetAllAvailableResources(s.ctx, &raypb.GetAllAvailableResourcesRequest{}))
			must(s.t, err)
			for _, node := range reply.ResourcesList {
				if id.Node(node.NodeId) == s.node && maps.Equal(node.ResourcesAvailable, s.load().ResourcesAvailable) {
					return "equal"
				}
			}
		}
		s.t.Errorf("the GCS never got the view %s", s.view())
		return "different"
	}}
}
