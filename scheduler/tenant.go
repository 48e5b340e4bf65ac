package scheduler

import (
	"errors"
	"fmt"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/policy"
)

// tenant is work that needs a worker: a task, or an actor.
type tenant struct {
	ticket
	work  *Work
	actor *actor // nil for a task
	lease *lease
	// wanted says that the tenant should have a worker. When a lease ends, a
	// tenant that is still wanted waits for another.
	wanted bool
	// withdrawals counts the leases that were given up as stuck.
	withdrawals int
	// failure is why a task is no longer wanted, if not by its owner's wish.
	failure Death
}

func (t *tenant) order() uint64 { return t.work.Seq }

func (t *tenant) init(w *Work) {
	t.work = w
	t.ticket = ticket{tenant: t, rank: rank{boost: w.Request.Where.Boost, seq: w.Seq}}
}

// own ties a tenant to the life of its owner.
func (s *Scheduler) own(t *tenant) {
	owner := t.work.Owner
	if s.owners[owner.Worker] == nil {
		s.owners[owner.Worker] = set[*tenant]{}
		if n := s.nodes[owner.Node]; n != nil {
			n.owners.add(owner.Worker)
		}
	}
	s.owners[owner.Worker].add(t)
}

func (s *Scheduler) disown(t *tenant) {
	owner := t.work.Owner
	if delete(s.owners[owner.Worker], t); len(s.owners[owner.Worker]) == 0 {
		delete(s.owners, owner.Worker)
		if n := s.nodes[owner.Node]; n != nil {
			delete(n.owners, owner.Worker)
		}
	}
}

func (s *Scheduler) ownerDied(owner id.Worker, how string) {
	for _, t := range inOrder(s.owners[owner]) {
		if t.actor == nil {
			s.endTask(t, Death{})
			continue
		}
		s.destroyActor(t.actor, Death{Reason: OwnerDied, Message: fmt.Sprintf(
			"The actor ended because its owner has died: %s (worker %s).", how, owner)})
	}
}

// want makes a tenant wait for a worker, once it has let go of any that it has.
func (s *Scheduler) want(t *tenant) {
	t.wanted = true
	if t.lease != nil || t.class != nil {
		return
	}
	w := t.work
	if g := s.groups[w.Request.Group]; g != nil && (w.Kind == ActorKind || len(w.Request.Resources) > 0) {
		s.markUsed(g)
	}
	var buffer [128]byte
	s.enqueue(&t.ticket, w.AppendClass(buffer[:0]), func() wish { return wishOfTenant(w) })
}

// AppendClass appends the [Waiter.Class] of a task or an actor.
func (w *Work) AppendClass(key []byte) []byte {
	key = append(append(key, byte(w.Kind)), w.Job...)
	return append(w.Request.AppendKey(key), w.Namespace...)
}

// unwant stops a tenant from waiting, and releases any worker that it has.
func (s *Scheduler) unwant(t *tenant, death Death) {
	t.wanted = false
	s.dequeue(&t.ticket)
	if t.lease != nil {
		s.releaseLease(t.lease, death)
	}
}

func (s *Scheduler) failTenant(t *tenant, death Death) {
	if t.actor != nil {
		s.destroyActor(t.actor, death)
	} else {
		s.endTask(t, death)
	}
}

// errNoRoom means that work must wait.
var errNoRoom = errors.New("no room")

func (s *Scheduler) placeTenant(t *tenant) bool {
	choose := s.chooseNode
	if t.work.Request.Group != "" {
		choose = s.chooseBundle
	}
	spot, err := choose(t)
	if errors.Is(err, errNoRoom) {
		return false
	}
	if err != nil {
		s.failTenant(t, Death{Reason: Unschedulable, Message: fmt.Sprintf("%s cannot run: %v.", t.work, err)})
		return true
	}
	s.dequeue(&t.ticket)
	s.requestLease(t, spot)
	return true
}

// spot is where a tenant is to run.
type spot struct {
	node   *node
	books  *ledger
	bundle int
	where  resources.Where
}

func (s *Scheduler) chooseNode(t *tenant) (spot, error) {
	choice, err := s.board.Pick(s.asPolicyWork(t))
	if err != nil {
		return spot{}, err
	}
	if choice.Node == nil {
		return spot{}, errNoRoom
	}
	n := s.nodes[choice.Node.ID]
	return spot{node: n, books: &n.ledger, bundle: resources.AnyBundle, where: choice.Where}, nil
}

func (s *Scheduler) asPolicyWork(t *tenant) policy.Work {
	w := t.work.ForPolicy()
	w.Avoid = t.avoided()
	return w
}

// ForPolicy returns a task or an actor as a board takes it.
func (w *Work) ForPolicy() policy.Work {
	return policy.Work{Request: w.Request, Namespace: w.Namespace, Actor: w.Kind == ActorKind, Near: w.Owner.Node}
}
