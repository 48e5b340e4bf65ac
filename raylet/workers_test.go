package raylet_test

import (
	"context"
	"testing"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources/id"
)

// ask requests a worker in the background.
func ask(ctx context.Context, calls raypb.NodeManagerServiceClient, request *raypb.RequestWorkerLeaseRequest) <-chan *raypb.RequestWorkerLeaseReply {
	answer := make(chan *raypb.RequestWorkerLeaseReply, 1)
	go func() {
		reply, _ := calls.RequestWorkerLease(ctx, request) // nil is no reply that a test wants
		answer <- reply
	}()
	return answer
}

func TestQueuedLeaseFollowsTheRoom(t *testing.T) {
	ctx, fleet, _ := startFleet(t, raylet.Config{Reconsider: time.Millisecond})
	nodes := fleet.Nodes()
	var releaseLast func()
	for _, n := range nodes {
		release, err := n.Occupy(oneCPU)
		must(t, err)
		releaseLast = release
	}
	answer := ask(ctx, callsTo(t, nodes[0]), leaseRequest(""))
	eventually(ctx, t, "the lease was queued", func() bool { return len(nodes[0].Inventory().Queued) == 1 })
	releaseLast()
	if reply := <-answer; id.Node(reply.GetRetryAtRayletAddress().GetNodeId()) != nodes[2].ID() {
		t.Fatalf("got %v; want a redirect to the node that became free", reply)
	}
}

// slowWorkers never finish starting.
type slowWorkers chan struct{}

func (starting slowWorkers) Start(ctx context.Context, _ *raylet.Node, _ *raypb.LeaseSpec) (raylet.Worker, error) {
	close(starting)
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestLeaseIsCancelledWhileItsWorkerStarts(t *testing.T) {
	starting := make(slowWorkers)
	ctx, fleet, _ := startFleet(t, raylet.Config{Workers: starting})
	node, request := fleet.Nodes()[0], leaseRequest("")
	calls := callsTo(t, node)
	answer := ask(ctx, calls, request)
	<-starting
	cancelled, err := calls.CancelWorkerLease(ctx, &raypb.CancelWorkerLeaseRequest{LeaseId: request.LeaseSpec.LeaseId})
	must(t, err)
	if reply := <-answer; !cancelled.Success || reply.GetFailureType() != raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_INTENDED {
		t.Fatalf("the cancel got %v and the request %v", cancelled, reply)
	}
	_, err = node.Occupy(oneCPU)
	must(t, err)
}
