package outbound

import (
	"context"
	"time"

	"github.com/raysched/raysched/proto/raypb"
)

// LeaseCall is a request for a worker that may still be out.
type LeaseCall struct {
	ended chan struct{}
	reply *raypb.RequestWorkerLeaseReply // nil if the call failed; set before ended
}

// RequestLease asks the raylet, once, for a worker. That may take as long as a
// runtime environment takes to install. done gets nil if the call failed.
func (r *Raylet) RequestLease(call *LeaseCall, request *raypb.RequestWorkerLeaseRequest, done func(*raypb.RequestWorkerLeaseReply)) {
	r.caller.Go(func() {
		var err error
		if call.reply, err = r.client.RequestWorkerLease(r.ctx, request); err != nil {
			r.LookNow()
		}
		close(call.ended)
		r.report(func() { done(call.reply) })
	})
}

// NewLeaseCall returns the handle for one [Raylet.RequestLease].
func NewLeaseCall() *LeaseCall { return &LeaseCall{ended: make(chan struct{})} }

// WithdrawLease undoes a request whose grant, if there was one, nobody has used.
// call is nil if the request was an earlier leader's.
func (r *Raylet) WithdrawLease(call *LeaseCall, leaseID []byte, done func()) {
	cancel := promptly(r.client.CancelWorkerLease, &raypb.CancelWorkerLeaseRequest{LeaseId: leaseID})
	r.caller.Go(func() {
		_ = r.insist(cancel)
		// The cancel may have overtaken the request.
		for call != nil && !call.endsWithin(100*time.Millisecond) {
			if _ = r.insist(cancel); r.ctx.Err() != nil {
				return
			}
		}
		if call == nil || call.reply == nil || len(call.reply.WorkerAddress.GetWorkerId()) > 0 {
			_ = r.insist(r.discardWorker(leaseID))
		}
		r.report(done)
	})
}

func (c *LeaseCall) endsWithin(d time.Duration) bool {
	select {
	case <-c.ended:
		return true
	case <-time.After(d):
		return false
	}
}

func (r *Raylet) discardWorker(leaseID []byte) func(context.Context) error {
	return promptly(r.client.ReturnWorkerLease, &raypb.ReturnWorkerLeaseRequest{
		LeaseId: leaseID, DisconnectWorker: true, DisconnectWorkerErrorDetail: "the work that it was leased for has ended",
	})
}

// ReturnLease gives a task's worker back. Without a request from the task's owner,
// the worker may still be running the task, and is discarded.
func (r *Raylet) ReturnLease(leaseID []byte, request *raypb.ReturnWorkerLeaseRequest, done func()) {
	call := r.discardWorker(leaseID)
	if request != nil {
		call = promptly(r.client.ReturnWorkerLease, request)
	}
	r.caller.Go(func() {
		_ = r.insist(call)
		r.report(done)
	})
}

// gracePeriod is how long an actor may take over a graceful exit.
const gracePeriod = 30 * time.Second

// KillActor ends an actor's worker. A graceful kill ends in the raylet's report of
// the worker's exit, which must cancel ctx; if none comes, the kill is forced.
func (r *Raylet) KillActor(ctx context.Context, leaseID []byte, request *raypb.KillLocalActorRequest, done func()) {
	r.caller.Go(func() {
		if !request.ForceKill {
			grace, cancel := context.WithTimeout(ctx, gracePeriod)
			_ = r.caller.insist(grace, nil, promptly(r.client.KillLocalActor, request))
			<-grace.Done()
			if cancel(); ctx.Err() != nil {
				return
			}
			request = &raypb.KillLocalActorRequest{
				IntendedActorId: request.IntendedActorId, WorkerId: request.WorkerId, DeathCause: request.DeathCause, ForceKill: true,
			}
		}
		// An error mostly means that the worker died before it could answer, but also
		// comes from one whose constructor has not begun.
		if r.caller.insist(r.ctx, nil, promptly(r.client.KillLocalActor, request)) != nil && ctx.Err() == nil {
			_ = r.insist(r.discardWorker(leaseID))
		}
		r.report(done)
	})
}
