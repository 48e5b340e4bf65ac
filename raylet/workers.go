package raylet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

// Workers is where the workers for granted leases come from.
type Workers interface {
	// Start returns a worker for a lease whose resources the node has set aside.
	// It may block; ctx ends with the lease.
	Start(ctx context.Context, node *Node, lease *raypb.LeaseSpec) (Worker, error)
}

// Worker is a process that serves one lease. Its methods are called with the
// node locked, and must not block.
type Worker interface {
	Address() *raypb.Address
	PID() uint32
	// End is called once. With a nil exit the worker was handed back, or is dead.
	// Otherwise it must die, and see to it that the GCS is told.
	End(exit *Exit)
}

// Exit says why a worker dies.
type Exit struct {
	Type   raypb.WorkerExitType
	Detail string
	// Kill and Return are the call, if any, that asks for the death.
	Kill   *raypb.KillLocalActorRequest
	Return *raypb.ReturnWorkerLeaseRequest
}

// pretendWorkers answer on their node's port, and finish every task at once.
type pretendWorkers struct{}

type pretendWorker struct {
	node    *Node
	address *raypb.Address
}

func (pretendWorkers) Start(_ context.Context, n *Node, _ *raypb.LeaseSpec) (Worker, error) {
	return pretendWorker{n, n.addressOf(id.Worker(randomBytes(id.WorkerSize)))}, nil
}

var processID = uint32(os.Getpid())

func (w pretendWorker) Address() *raypb.Address { return w.address }
func (pretendWorker) PID() uint32               { return processID }

func (w pretendWorker) End(exit *Exit) {
	n := w.node
	if exit == nil || !n.Alive() {
		return
	}
	now := time.Now().UnixMilli()
	request := &raypb.ReportWorkerFailureRequest{WorkerFailure: &raypb.WorkerTableData{
		WorkerAddress: w.address, Pid: processID, Timestamp: now, EndTimeMs: uint64(now),
		ExitType: &exit.Type, ExitDetail: &exit.Detail,
	}}
	n.fleet.tasks.Go(func() {
		// The call is repeated through outages; a raylet has no use for the answer.
		_, _ = raypb.NewWorkerInfoGcsServiceClient(n.gcs).ReportWorkerFailure(n.ctx, request)
	})
}

// Crash ends one of the node's workers as if its process had died.
func (n *Node) Crash(worker id.Worker) error {
	n.mu.Lock()
	defer n.settle()
	l := n.workers[worker]
	if l == nil {
		return fmt.Errorf("node %q has no worker %s", n.name, worker)
	}
	n.release(l, &Exit{Type: raypb.WorkerExitType_SYSTEM_ERROR, Detail: "the worker crashed"})
	return nil
}

// SetBlocked says whether a worker waits for a result, and so lends its CPUs.
func (n *Node) SetBlocked(worker id.Worker, blocked bool) {
	n.mu.Lock()
	defer n.settle()
	if l := n.workers[worker]; l != nil && blocked {
		n.books.Block(l.ID)
	} else if l != nil {
		n.books.Unblock(l.ID)
	}
}

// hearOfDeath ends what a dead worker held and what it owned.
func (n *Node) hearOfDeath(worker id.Worker) {
	n.mu.Lock()
	defer n.settle()
	if l := n.workers[worker]; l != nil {
		n.release(l, nil)
	}
	if len(n.leases) > 0 {
		n.books.EndOwner(worker)
	}
}

func (s *service) PushTask(_ context.Context, request *raypb.PushTaskRequest) (*raypb.PushTaskReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.workers[id.Worker(request.IntendedWorkerId)]
	if l == nil {
		return nil, invalid(errors.New("the intended worker is not at this address"))
	}
	if request.TaskSpec.GetType() == raypb.TaskType_ACTOR_CREATION_TASK {
		s.books.Construct(l.ID)
	}
	return &raypb.PushTaskReply{}, nil
}

func (s *service) KillLocalActor(_ context.Context, request *raypb.KillLocalActorRequest) (*raypb.KillLocalActorReply, error) {
	s.mu.Lock()
	defer s.settle()
	l := s.workers[id.Worker(request.WorkerId)]
	switch {
	case l == nil:
	case l.Actor != id.Actor(request.IntendedActorId) || !s.books.Constructed(l.ID):
		return nil, invalid(errors.New("the worker is not the intended actor"))
	default:
		s.release(l, &Exit{Type: raypb.WorkerExitType_INTENDED_SYSTEM_EXIT, Detail: "its actor was killed", Kill: request})
	}
	return &raypb.KillLocalActorReply{}, nil
}

func (s *service) ReleaseUnusedActorWorkers(_ context.Context, request *raypb.ReleaseUnusedActorWorkersRequest) (*raypb.ReleaseUnusedActorWorkersReply, error) {
	s.mu.Lock()
	defer s.settle()
	var keep []id.Lease
	for _, worker := range request.WorkerIdsInUse {
		if l := s.workers[id.Worker(worker)]; l != nil {
			keep = append(keep, l.ID)
		}
	}
	s.books.KeepActors(keep...)
	return &raypb.ReleaseUnusedActorWorkersReply{}, nil
}
