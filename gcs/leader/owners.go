package leader

import (
	"context"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

// An actor's owner says twice that it is done with the actor: it reports when the last
// handle goes, and it answers a call of ours when not even lineage refers to the actor.
// Such a call costs both sides memory for as long as it is open, and the report always
// comes first. So an owner of many actors is asked about the rest once they are dead.
const (
	// maxOwnerCalls is how many living actors one owner is asked about. These calls
	// also tell of an owner that has vanished.
	maxOwnerCalls = 64
	// registrationPatience is how far, at least, a report may be ahead of its actor's registration.
	registrationPatience = 30 * time.Second
)

// watchOwner asks an actor's owner to say when nothing refers to the actor, if that
// is due.
func (l *Leader) watchOwner(actorID id.Actor, a *actor) {
	owner := a.data.OwnerAddress
	ownerID := id.Worker(owner.GetWorkerId())
	if a.data.IsDetached || a.stopWatching != nil || a.data.State != raypb.ActorTableData_DEAD && l.ownerCalls[ownerID] >= maxOwnerCalls {
		return
	}
	ctx, cancel := context.WithCancel(l.ctx)
	l.ownerCalls[ownerID]++
	a.stopWatching = func() {
		if cancel(); l.ownerCalls[ownerID] == 1 {
			delete(l.ownerCalls, ownerID)
		} else {
			l.ownerCalls[ownerID]--
		}
	}
	wait := func(ctx context.Context, client raypb.CoreWorkerServiceClient) error {
		_, err := client.WaitForActorRefDeleted(ctx, &raypb.WaitForActorRefDeletedRequest{IntendedWorkerId: owner.GetWorkerId(), ActorId: []byte(actorID)})
		return err
	}
	l.then(func() {
		// An error means that another worker has the owner's address, so it is gone.
		l.caller.CallWorker(ctx, owner, wait, l.recheckWorker(owner), func(error) {
			l.post(func() { l.core.ActorForgotten(actorID) })
		})
	})
}

// ActorOutOfScope takes in an owner's report that no handle to an actor is left. That
// can overtake the registration of an actor whose handle was dropped at once. It then
// waits, so that the owner repeats it if this leader is lost.
func (l *Leader) ActorOutOfScope(ctx context.Context, actorID id.Actor, revivals uint64) error {
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		known := false
		err := l.do(ctx, func() error {
			known = l.actors[actorID] != nil
			l.core.ActorOutOfScope(actorID, revivals)
			return nil
		})
		if err != nil || known || pause > registrationPatience {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		case <-l.ctx.Done():
		}
	}
}
