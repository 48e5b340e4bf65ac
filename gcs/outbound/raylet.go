package outbound

import (
	"context"
	"net"
	"strconv"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// writeBuffer is small, as calls to a raylet are, and thousands can be written at once.
const writeBuffer = 4 << 10

// Raylet is the connection to one node. Callbacks may be skipped once it is
// closed.
type Raylet struct {
	caller *Caller
	id     id.Node
	ctx    context.Context
	close  context.CancelFunc
	conn   *grpc.ClientConn
	client raypb.NodeManagerServiceClient
	// doubt is told of each call that failed and might still arrive.
	doubt func()

	prepares, commits batcher
	cancels           chan struct{} // a semaphore
	watch             watch
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// RayletAddress returns the host and port at which a node's raylet listens.
func RayletAddress(info *raypb.GcsNodeInfo) string {
	return hostPort(info.NodeManagerAddress, info.NodeManagerPort)
}

// Raylet returns a connection to a node, which is opened on first use.
func (c *Caller) Raylet(info *raypb.GcsNodeInfo, doubt func()) (*Raylet, error) {
	conn, err := c.security.Dial(RayletAddress(info), grpc.WithWriteBufferSize(writeBuffer))
	if err != nil {
		return nil, err
	}
	r := &Raylet{
		caller: c, id: id.Node(info.NodeId), conn: conn, client: raypb.NewNodeManagerServiceClient(conn), doubt: doubt,
		cancels: make(chan struct{}, maxCancels),
	}
	r.ctx, r.close = context.WithCancel(c.ctx)
	context.AfterFunc(r.ctx, func() { _ = conn.Close() })
	return r, nil
}

// Close ends all calls to the node.
func (r *Raylet) Close() { r.close() }

// FailureCause asks why a lease's worker died, and waits for the answer.
func (r *Raylet) FailureCause(ctx context.Context, request *raypb.GetWorkerFailureCauseRequest) (*raypb.GetWorkerFailureCauseReply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.client.GetWorkerFailureCause(ctx, request)
}

// Drain asks the raylet to take no more work, and waits for the answer.
func (r *Raylet) Drain(ctx context.Context, request *raypb.DrainRayletRequest) (*raypb.DrainRayletReply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.client.DrainRaylet(ctx, request)
}

// Shutdown asks the raylet to exit.
func (r *Raylet) Shutdown() {
	r.caller.Go(func() {
		_ = r.caller.insist(r.ctx, nil, promptly(r.client.ShutdownRaylet, &raypb.ShutdownRayletRequest{Graceful: true}))
	})
}

func (r *Raylet) insist(call func(context.Context) error) error {
	return r.caller.insist(r.ctx, r.doubt, call)
}

// AnnounceLeader makes the raylet and its workers subscribe again.
func (r *Raylet) AnnounceLeader() {
	r.caller.Go(func() {
		_ = r.caller.insist(r.ctx, nil, promptly(r.client.NotifyGCSRestart, &raypb.NotifyGCSRestartRequest{}))
	})
}

// Inspect reports a fresh view of the node, or nil. It always calls done.
func (r *Raylet) Inspect(done func(*resources.View)) {
	r.caller.Go(func() {
		load, err := r.load(callTimeout)
		if err != nil || len(load.ResourcesTotal) == 0 {
			done(nil)
			return
		}
		done(new(wire.ParseView(load.ResourcesTotal, load.ResourcesAvailable, load.IsDraining)))
	})
}

// Sweep has the raylet destroy all bundles and actors but those listed.
func (r *Raylet) Sweep(bundles []resources.BundleID, workers []id.Worker, done func()) {
	keepBundles, keepWorkers := &raypb.ReleaseUnusedBundlesRequest{}, &raypb.ReleaseUnusedActorWorkersRequest{}
	for _, b := range bundles {
		keepBundles.BundlesInUse = append(keepBundles.BundlesInUse, wire.Bundle(b.Group, b.Index, nil))
	}
	for _, worker := range workers {
		keepWorkers.WorkerIdsInUse = append(keepWorkers.WorkerIdsInUse, []byte(worker))
	}
	// A keep list names no node. Sent to a new raylet on the old one's port, or by a
	// deposed leader, it would destroy work that is wanted.
	guarded := func(call func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			if _, err := r.load(callTimeout); err != nil {
				return err
			}
			if err := r.caller.confirm(ctx); err != nil {
				return err
			}
			return call(ctx)
		}
	}
	r.caller.Go(func() {
		_ = r.insist(guarded(promptly(r.client.ReleaseUnusedActorWorkers, keepWorkers)))
		_ = r.insist(guarded(promptly(r.client.ReleaseUnusedBundles, keepBundles)))
		r.report(done)
	})
}

// report calls done unless the call ended only because the connection did.
func (r *Raylet) report(done func()) {
	if r.ctx.Err() == nil {
		done()
	}
}
