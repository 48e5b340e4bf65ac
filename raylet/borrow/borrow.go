// Package borrow gives synthetic nodes real workers, so that users' code runs on
// them. The workers come from one stock raylet on this machine, which offers no
// resources and is asked for none: all accounting stays with the synthetic node.
package borrow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// cancelRetry is the pause before a cancel is repeated, as it may have overtaken
// its request.
const cancelRetry = 50 * time.Millisecond

// Raylet locates the stock raylet that lends.
type Raylet struct {
	ID      id.Node
	Address string
	// Socket is the path at which its workers talk to it.
	Socket string
}

// Lender implements [raylet.Workers].
type Lender struct {
	node   id.Node
	conn   *grpc.ClientConn
	client raypb.NodeManagerServiceClient
	tap    *tap

	ctx    context.Context
	cancel context.CancelFunc
	calls  sync.WaitGroup
	lent   sync.Map // id.Worker to *worker
}

// Connect must come before the raylet has started any worker.
func Connect(stock Raylet, security transport.Security) (*Lender, error) {
	conn, err := security.Dial(stock.Address)
	if err != nil {
		return nil, err
	}
	l := &Lender{node: stock.ID, conn: conn, client: raypb.NewNodeManagerServiceClient(conn)}
	if l.tap, err = newTap(stock.Socket, l.setBlocked); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot listen in on the raylet's workers: %w", err), conn.Close())
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// Close cuts the raylet off from its workers. The fleet must be closed first.
func (l *Lender) Close() {
	l.cancel()
	l.calls.Wait()
	l.tap.close()
	l.conn.Close()
}

func (l *Lender) setBlocked(workerID id.Worker, blocked bool) {
	if w, lent := l.lent.Load(workerID); lent {
		w.(*worker).node.SetBlocked(workerID, blocked)
	}
}

// Start leases a worker of the right job and runtime environment.
func (l *Lender) Start(ctx context.Context, node *raylet.Node, lease *raypb.LeaseSpec) (raylet.Worker, error) {
	spec := proto.CloneOf(lease)
	spec.LeaseId = make([]byte, id.LeaseSize) // the caller may use its own again at another node
	rand.Read(spec.LeaseId)
	wire.SetRequest(spec, resources.Request{Affinity: resources.Affinity{Node: l.node}})

	waiting, answered := context.WithCancel(l.ctx)
	defer answered()
	defer context.AfterFunc(ctx, func() { l.withdraw(waiting, spec.LeaseId) })()
	reply, err := l.client.RequestWorkerLease(l.ctx, &raypb.RequestWorkerLeaseRequest{LeaseSpec: spec})
	if err != nil {
		return nil, fmt.Errorf("the raylet that lends workers does not answer: %w", err)
	}
	if len(reply.WorkerAddress.GetWorkerId()) == 0 {
		return nil, errors.New(reply.SchedulingFailureMessage)
	}
	// The address keeps the lender's node id. A Ray process that has known one worker under
	// two of them crashes when either node dies.
	w := &worker{lender: l, node: node, lease: spec.LeaseId, actor: spec.ActorId, address: reply.WorkerAddress, pid: reply.WorkerPid}
	l.lent.Store(w.id(), w)
	return w, nil
}

// withdraw cancels a request for as long as it is waiting.
func (l *Lender) withdraw(waiting context.Context, lease []byte) {
	for waiting.Err() == nil {
		_, _ = l.client.CancelWorkerLease(waiting, &raypb.CancelWorkerLeaseRequest{LeaseId: lease}) // the request's own answer tells
		select {
		case <-waiting.Done():
		case <-time.After(cancelRetry):
		}
	}
}
