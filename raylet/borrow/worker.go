package borrow

import (
	"bytes"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources/id"
)

// noActor is what a worker that has run no constructor takes for its actor's id.
var noActor = bytes.Repeat([]byte{0xff}, id.ActorSize)

// worker is a Python process, on loan to one node for one lease.
type worker struct {
	lender       *Lender
	node         *raylet.Node
	lease, actor []byte
	address      *raypb.Address
	pid          uint32
}

func (w *worker) id() id.Worker           { return id.Worker(w.address.WorkerId) }
func (w *worker) Address() *raypb.Address { return w.address }
func (w *worker) PID() uint32             { return w.pid }

// End leaves it to the stock raylet to report a death.
func (w *worker) End(exit *raylet.Exit) {
	w.lender.lent.CompareAndDelete(w.id(), w)
	w.lender.calls.Go(func() {
		switch {
		case exit == nil:
			w.giveBack(&raypb.ReturnWorkerLeaseRequest{})
		case exit.Return != nil && !exit.Return.DisconnectWorker:
			w.giveBack(exit.Return) // it leaves by itself, once nobody needs its objects
		case exit.Kill != nil && !exit.Kill.ForceKill && w.kill(exit.Kill):
		default:
			w.destroy(exit)
		}
	})
}

func (w *worker) giveBack(request *raypb.ReturnWorkerLeaseRequest) {
	request.LeaseId, request.WorkerPort = w.lease, w.address.Port
	_, _ = w.lender.client.ReturnWorkerLease(w.lender.ctx, request) // fails only if the raylet is gone, and its workers with it
}

func (w *worker) kill(request *raypb.KillLocalActorRequest) (accepted bool) {
	_, err := w.lender.client.KillLocalActor(w.lender.ctx, request)
	return err == nil
}

// destroy asks the process to exit, for a worker that is merely returned as unusable
// carries on with its task. It obeys only a call that names the actor that it is.
func (w *worker) destroy(exit *raylet.Exit) {
	cause := exit.Kill.GetDeathCause()
	if cause == nil {
		cause = &raypb.ActorDeathCause{Context: &raypb.ActorDeathCause_ActorDiedErrorContext{
			ActorDiedErrorContext: &raypb.ActorDiedErrorContext{ErrorMessage: exit.Detail},
		}}
	}
	killAs := func(actor []byte) bool {
		return w.kill(&raypb.KillLocalActorRequest{IntendedActorId: actor, WorkerId: w.address.WorkerId, ForceKill: true, DeathCause: cause})
	}
	if len(w.actor) > 0 && killAs(w.actor) || killAs(noActor) {
		return
	}
	w.giveBack(&raypb.ReturnWorkerLeaseRequest{DisconnectWorker: true, DisconnectWorkerErrorDetail: exit.Detail})
}
