package raylet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// lease is a request for a worker, from its arrival until the books let it go.
type lease struct {
	books.Lease
	decided  chan struct{} // closed once the books have granted or ended it
	answered chan struct{} // closed once reply is final
	reply    *raypb.RequestWorkerLeaseReply

	worker  Worker             // nil until one has started
	abandon context.CancelFunc // stops that start
}

// endings says how each fate that ends a lease reads on the wire.
var endings = map[books.Fate]struct {
	failure raypb.RequestWorkerLeaseReply_SchedulingFailureType
	detail  string
}{
	books.Unschedulable: {raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_UNSCHEDULABLE, "the node to which the work is tied cannot take it"},
	books.Cancelled:     {raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_INTENDED, "the lease was cancelled"},
	books.GroupRemoved:  {raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED, "its placement group was removed"},
	books.Unlisted:      {raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_INTENDED, "the GCS no longer uses the worker"},
	books.Orphaned:      {raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_INTENDED, "its job or owner has ended"},
}

func parseLease(spec *raypb.LeaseSpec) (books.Lease, error) {
	key, keyErr := id.Parse[id.Lease](spec.GetLeaseId())
	actor, actorErr := id.Optional[id.Actor](spec.GetActorId())
	root, rootErr := id.Optional[id.Actor](spec.GetRootDetachedActorId())
	request, requestErr := wire.ParseRequest(spec)
	return books.Lease{
		ID: key, Request: request, Job: id.Job(spec.GetJobId()), Actor: actor,
		Owner: id.Worker(spec.GetCallerAddress().GetWorkerId()), OwnerNode: id.Node(spec.GetCallerAddress().GetNodeId()),
		Detached: spec.GetIsDetachedActor() || root != "",
	}, errors.Join(keyErr, actorErr, rootErr, requestErr)
}

func (s *service) RequestWorkerLease(ctx context.Context, request *raypb.RequestWorkerLeaseRequest) (*raypb.RequestWorkerLeaseReply, error) {
	wanted, err := parseLease(request.LeaseSpec)
	if err != nil {
		return nil, invalid(err)
	}
	if other := s.betterNode(wanted); other != nil {
		return referral(request, other), nil
	}

	s.mu.Lock()
	l, repeated := s.leases[wanted.ID]
	if repeated {
		return s.repeat(ctx, l)
	}
	l = &lease{Lease: wanted, decided: make(chan struct{}), answered: make(chan struct{})}
	s.leases[l.ID] = l
	s.books.Request(wanted)
	s.settle()

	// A raylet does not notice that the caller has gone, and grants all the same.
	defer close(l.answered)
	for {
		var again <-chan time.Time
		if period := s.fleet.config.Reconsider; period > 0 {
			again = time.After(period)
		}
		select {
		case <-l.decided:
			return s.staff(l, request.LeaseSpec), nil
		case <-again:
			s.reconsider(l, request)
		case <-s.Done():
			return nil, errNodeDown
		}
	}
}

// referral sends a caller to another node, or back to the one that sent it.
func referral(request *raypb.RequestWorkerLeaseRequest, other *Node) *raypb.RequestWorkerLeaseReply {
	if request.GrantOrReject {
		return &raypb.RequestWorkerLeaseReply{Rejected: true}
	}
	return &raypb.RequestWorkerLeaseReply{RetryAtRayletAddress: other.addressOf("")}
}

// reconsider gives up a queued lease if another node has come to have room.
func (n *Node) reconsider(l *lease, request *raypb.RequestWorkerLeaseRequest) {
	if n.pins(l.Request) {
		return
	}
	if other := n.otherWithRoom(l.Request); other != nil {
		n.mu.Lock()
		defer n.settle()
		if n.books.CancelLease(l.ID) {
			l.reply = referral(request, other)
		}
	}
}

// repeat answers a lease that the node knows, and unlocks the node.
func (n *Node) repeat(ctx context.Context, l *lease) (*raypb.RequestWorkerLeaseReply, error) {
	worker := l.worker
	n.mu.Unlock()
	if worker != nil {
		return &raypb.RequestWorkerLeaseReply{WorkerAddress: worker.Address(), WorkerPid: worker.PID()}, nil
	}
	select {
	case <-l.answered:
		if !n.Alive() {
			return nil, errNodeDown
		}
		return l.reply, nil
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// betterNode returns another node with room, if this one has none.
func (n *Node) betterNode(wanted books.Lease) *Node {
	r := wanted.Request
	if n.pins(r) {
		return nil
	}
	n.mu.Lock()
	stays := n.leases[wanted.ID] != nil || n.books.Available(r)
	n.mu.Unlock()
	if stays {
		return nil
	}
	return n.otherWithRoom(r)
}

func (n *Node) pins(r resources.Request) bool {
	return r.Affinity.Node == n.id && !r.Affinity.SpillWhenBusy
}

func (n *Node) otherWithRoom(r resources.Request) *Node {
	nodes := n.fleet.all()
	start := int(n.fleet.cursor.Load())
	for i := range nodes {
		if other := nodes[(start+i)%len(nodes)]; other != n && other.hasRoom(r) {
			n.fleet.cursor.Store(uint32(other.ordinal + 1))
			return other
		}
	}
	return nil
}

func (n *Node) hasRoom(r resources.Request) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.Alive() && n.books.Available(r)
}

// staff finds a worker for a lease that the books have decided, unless they
// ended it, and returns the answer.
func (n *Node) staff(l *lease, spec *raypb.LeaseSpec) *raypb.RequestWorkerLeaseReply {
	n.mu.Lock()
	defer n.settle()
	if l.reply != nil {
		return l.reply
	}
	starting, abandon := context.WithCancel(n.ctx)
	defer abandon()
	l.abandon = abandon
	n.mu.Unlock()
	worker, err := n.fleet.config.Workers.Start(starting, n, spec)
	n.mu.Lock()
	if err == nil && (l.reply != nil || !n.Alive()) {
		err = errors.New("the lease ended while its worker was starting")
		worker.End(nil)
	}
	switch {
	case l.reply != nil:
	case err != nil:
		n.release(l, nil)
		l.reply = cancellation(raypb.RequestWorkerLeaseReply_SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED, fmt.Sprintf("no worker: %v", err))
	default:
		l.worker = worker
		n.workers[l.workerID()] = l
		if _, pretend := worker.(pretendWorker); !pretend {
			n.books.Construct(l.ID) // the constructor is pushed to it unseen
		}
		l.reply = &raypb.RequestWorkerLeaseReply{
			WorkerAddress: worker.Address(), WorkerPid: worker.PID(), ResourceMapping: mappingOf(n.books.Mapping(l.ID)),
		}
	}
	return l.reply
}

func (l *lease) workerID() id.Worker { return id.Worker(l.worker.Address().WorkerId) }

func mappingOf(shares []resources.Share) []*raypb.ResourceMapEntry {
	var mapping []*raypb.ResourceMapEntry
	for i, share := range shares {
		if i == 0 || share.Name != shares[i-1].Name {
			mapping = append(mapping, &raypb.ResourceMapEntry{Name: share.Name})
		}
		entry := mapping[len(mapping)-1]
		entry.ResourceIds = append(entry.ResourceIds, &raypb.ResourceId{Index: int64(share.Device), Quantity: share.Quantity.Float()})
	}
	return mapping
}

func cancellation(failure raypb.RequestWorkerLeaseReply_SchedulingFailureType, detail string) *raypb.RequestWorkerLeaseReply {
	return &raypb.RequestWorkerLeaseReply{Canceled: true, FailureType: failure, SchedulingFailureMessage: detail}
}

// carryOut acts on one decision of the books.
func (n *Node) carryOut(outcome books.Outcome) {
	l := n.leases[outcome.Lease]
	if ending, ends := endings[outcome.Fate]; ends {
		if l.reply == nil {
			l.reply = cancellation(ending.failure, ending.detail)
		}
		delete(n.leases, l.ID)
		n.dismiss(l, &Exit{Type: raypb.WorkerExitType_INTENDED_SYSTEM_EXIT, Detail: ending.detail})
	}
	if !outcome.Killed {
		close(l.decided)
	}
}

// release frees a granted lease. Its worker dies, unless exit is nil.
func (n *Node) release(l *lease, exit *Exit) {
	n.books.Return(l.ID)
	delete(n.leases, l.ID)
	n.dismiss(l, exit)
}

func (n *Node) dismiss(l *lease, exit *Exit) {
	if l.abandon != nil {
		l.abandon()
	}
	if l.worker != nil && n.workers[l.workerID()] == l {
		delete(n.workers, l.workerID())
		l.worker.End(exit)
	}
}

func (s *service) CancelWorkerLease(_ context.Context, request *raypb.CancelWorkerLeaseRequest) (*raypb.CancelWorkerLeaseReply, error) {
	s.mu.Lock()
	defer s.settle()
	if l := s.leases[id.Lease(request.LeaseId)]; l != nil && l.abandon != nil && l.reply == nil { // its worker is starting
		l.reply = cancellation(endings[books.Cancelled].failure, endings[books.Cancelled].detail)
		s.release(l, nil)
		return &raypb.CancelWorkerLeaseReply{Success: true}, nil
	}
	return &raypb.CancelWorkerLeaseReply{Success: s.books.CancelLease(id.Lease(request.LeaseId))}, nil
}

func (s *service) ReturnWorkerLease(_ context.Context, request *raypb.ReturnWorkerLeaseRequest) (*raypb.ReturnWorkerLeaseReply, error) {
	var exit *Exit
	if request.DisconnectWorker || request.WorkerExiting {
		exit = &Exit{Type: raypb.WorkerExitType_SYSTEM_ERROR, Detail: "the worker was returned as unusable: " + request.DisconnectWorkerErrorDetail, Return: request}
	}
	s.mu.Lock()
	defer s.settle()
	if l := s.leases[id.Lease(request.LeaseId)]; l != nil && l.worker != nil {
		s.release(l, exit)
	}
	return &raypb.ReturnWorkerLeaseReply{}, nil
}

func (*service) ReportWorkerBacklog(context.Context, *raypb.ReportWorkerBacklogRequest) (*raypb.ReportWorkerBacklogReply, error) {
	return &raypb.ReportWorkerBacklogReply{}, nil
}

func (*service) GetWorkerFailureCause(context.Context, *raypb.GetWorkerFailureCauseRequest) (*raypb.GetWorkerFailureCauseReply, error) {
	return &raypb.GetWorkerFailureCauseReply{}, nil
}
