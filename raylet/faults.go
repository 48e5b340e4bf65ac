package raylet

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet/books"
)

// Call names a method of a node, by its full gRPC name.
type Call string

// The calls that faults are usually aimed at.
const (
	AnyCall     Call = ""
	Prepare     Call = raypb.NodeManagerService_PrepareBundleResources_FullMethodName
	Commit      Call = raypb.NodeManagerService_CommitBundleResources_FullMethodName
	Cancel      Call = raypb.NodeManagerService_CancelResourceReserve_FullMethodName
	KeepBundles Call = raypb.NodeManagerService_ReleaseUnusedBundles_FullMethodName
	Lease       Call = raypb.NodeManagerService_RequestWorkerLease_FullMethodName
	KillActor   Call = raypb.NodeManagerService_KillLocalActor_FullMethodName
	PushTask    Call = raypb.CoreWorkerService_PushTask_FullMethodName
	HealthCheck Call = grpc_health_v1.Health_Check_FullMethodName
)

// Effect is what a fault does to a call.
type Effect uint8

// The effects. A call that is held takes effect in the end even if its caller
// has given up, as a late message does.
const (
	Refuse Effect = iota // no room, for a prepare or a lease; otherwise UNAVAILABLE
	Stall                // hold the call until the fault is healed
	Delay                // hold the call for Fault.Delay
	Die                  // kill the node
)

// Fault describes misbehaviour. To die between prepare and commit is
// Fault{Call: Commit, Effect: Die}.
type Fault struct {
	Call   Call
	Effect Effect
	Delay  time.Duration
	// After lets the call take effect first, and strikes its reply. With Refuse,
	// the caller gets UNAVAILABLE for a call that worked.
	After bool
	// Times limits how many calls are struck; zero is all until the fault is healed.
	Times int
}

// Injection is a fault in force.
type Injection struct {
	fault   Fault
	from    *faults
	hits    int // guarded by from.mu
	first   sync.Once
	struck  chan struct{}
	strikes chan struct{}
	healed  chan struct{}
}

// Inject makes the node misbehave. Of several faults that match a call, the
// oldest strikes.
func (n *Node) Inject(fault Fault) *Injection { return n.faults.add(fault) }

// Inject makes every node misbehave, present and future. Times counts over all.
func (f *Fleet) Inject(fault Fault) *Injection { return f.faults.add(fault) }

// Struck is closed when the fault first strikes a call or, with After, its reply.
func (i *Injection) Struck() <-chan struct{} { return i.struck }

// Strikes yields a value whenever the fault has struck since the last was taken.
func (i *Injection) Strikes() <-chan struct{} { return i.strikes }

func (i *Injection) strike() {
	i.first.Do(func() { close(i.struck) })
	select {
	case i.strikes <- struct{}{}:
	default:
	}
}

// Heal ends the fault, and lets the calls that it holds go on.
func (i *Injection) Heal() {
	f := i.from
	f.mu.Lock()
	defer f.mu.Unlock()
	if at := slices.Index(f.active, i); at >= 0 {
		f.active = slices.Delete(f.active, at, at+1)
		f.count.Add(-1)
		close(i.healed)
	}
}

type faults struct {
	count  atomic.Int32 // len(active), for the calls of a healthy node
	mu     sync.Mutex
	active []*Injection
}

func (f *faults) any() bool { return f.count.Load() > 0 }

func (f *faults) add(fault Fault) *Injection {
	i := &Injection{fault: fault, from: f, struck: make(chan struct{}), strikes: make(chan struct{}, 1), healed: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.active = append(f.active, i)
	f.count.Add(1)
	return i
}

// match takes spared for a call that cannot be refused.
func (f *faults) match(call Call, spared bool) *Injection {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, i := range f.active {
		if spared && i.fault.Effect == Refuse && !i.fault.After {
			continue
		}
		if (i.fault.Call == AnyCall || i.fault.Call == call) && (i.fault.Times == 0 || i.hits < i.fault.Times) {
			i.hits++
			return i
		}
	}
	return nil
}

// misbehave is the interceptor of a node that may have a fault.
func (n *Node) misbehave(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	call := Call(info.FullMethod)
	// To refuse a prepare is to say that the node holds none of its bundles.
	spared := call == Prepare && n.holdsAny(request.(*raypb.PrepareBundleResourcesRequest).BundleSpecs)
	i := n.faults.match(call, spared)
	if i == nil {
		i = n.fleet.faults.match(call, spared)
	}
	switch {
	case i == nil:
		return handle(ctx, request)
	case i.fault.After:
		reply, err := handle(ctx, request)
		if failure := n.suffer(i); failure != nil {
			return nil, failure
		}
		return reply, err
	case i.fault.Effect == Refuse && call == Prepare:
		i.strike()
		return &raypb.PrepareBundleResourcesReply{}, nil
	case i.fault.Effect == Refuse && call == Lease:
		i.strike()
		return &raypb.RequestWorkerLeaseReply{Rejected: true}, nil
	}
	if failure := n.suffer(i); failure != nil {
		return nil, failure
	}
	return handle(ctx, request)
}

func (n *Node) holdsAny(bundles []*raypb.Bundle) bool {
	return slices.ContainsFunc(n.Inventory().Bundles, func(held books.HeldBundle) bool {
		return slices.ContainsFunc(bundles, func(spec *raypb.Bundle) bool { return bundleID(spec) == held.ID })
	})
}

// suffer returns nil if the call may go on.
func (n *Node) suffer(i *Injection) error {
	i.strike()
	var over <-chan time.Time
	switch i.fault.Effect {
	case Refuse:
		return status.Error(codes.Unavailable, "an injected fault refused the call")
	case Die:
		n.Kill()
		return errNodeDown
	case Delay:
		over = time.After(i.fault.Delay)
	case Stall:
	}
	select {
	case <-over:
	case <-i.healed:
	case <-n.Done():
		return errNodeDown
	}
	return nil
}
