package scheduler

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

type lease struct {
	Lease
	saveStatus
	tenant *tenant
	node   *node
	books  *ledger // the node's, or a bundle's
	firm   bool
	// doubted says that the request may yet reach the raylet, after its withdrawal.
	doubted bool
}

func (l *lease) order() uint64 { return l.Seq }

func (l *lease) record() *Lease {
	record := l.Lease
	return &record
}

func (l *lease) save(s *Scheduler) {
	if l.forgotten {
		s.published.leases.Delete(l.Seq)
		s.emit(ForgetLease{&l.Lease})
		return
	}
	record := l.record()
	s.published.leases.Set(l.Seq, record)
	s.emit(SaveLease{record})
}

func (s *Scheduler) requestLease(t *tenant, at spot) {
	grant, _ := at.books.pool.Take(t.work.Request.Resources)
	l := &lease{Lease: Lease{
		ID: id.Lease(t.work.ID), Seq: s.nextSeq(), Work: t.work,
		Node: at.node.ID, Bundle: at.bundle, Grant: grant, Where: at.where, Since: s.now,
	}}
	if t.actor != nil {
		l.ID = id.Lease(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte(t.work.ID), s.config.Epoch), l.Seq))
	}
	s.openLease(l, t, at.node, at.books)
	s.changed(l)
	s.emit(RequestLease{l.record()})
}

// openLease books a lease whose grant has been taken.
func (s *Scheduler) openLease(l *lease, t *tenant, n *node, books *ledger) {
	l.tenant, l.node, l.books, t.lease = t, n, books, l
	s.leases[l.ID] = l
	n.leases.add(l)
	books.promise(s.now, l.Grant.Amounts)
	if t.actor == nil {
		books.inTasks = books.inTasks.Plus(l.Grant.Amounts)
	}
	s.enter(n, l.Work.Namespace, l.Where)
	s.taken(n)
}

// current returns the lease that an answer is about, unless it has moved on.
func (s *Scheduler) current(asked *Lease, phase LeasePhase) *lease {
	if l := s.leases[asked.ID]; l != nil && l.Seq == asked.Seq && l.Phase == phase {
		return l
	}
	return nil
}

// LeaseGranted takes in a raylet's grant, with the devices that it chose if it
// named them.
func (s *Scheduler) LeaseGranted(asked *Lease, worker id.Worker, devices []resources.Share, detail any) {
	l := s.current(asked, Requested)
	if l == nil {
		return
	}
	l.Phase, l.Worker, l.Detail = Granted, worker, detail
	l.node.refusals, l.tenant.since = 0, time.Time{}
	s.confirmLease(l)
	s.adoptDevices(l, devices)
	s.changed(l)
	switch {
	case l.tenant.actor == nil:
		s.emit(TaskGranted{l.record()})
	case l.node.sweeping:
		l.node.audit.unlisted = append(l.node.audit.unlisted, l)
	default:
		s.emit(StartActor{l.record()})
	}
}

func (s *Scheduler) confirmLease(l *lease) {
	s.workers[l.Worker] = l
	l.firm = true
	l.books.confirm(s.now, l.Grant.Amounts)
	s.scheduleAudit(l.node)
}

// adoptDevices moves a lease to the devices that its raylet chose, if our ledger
// has room there. If it has not, the two merely number the devices differently.
func (s *Scheduler) adoptDevices(l *lease, devices []resources.Share) {
	n := l.node
	if len(devices) != len(l.Grant.Devices) || slices.Equal(devices, l.Grant.Devices) || l.books != &n.ledger {
		return
	}
	ours := n.pool.Clone()
	ours.Give(l.Grant)
	ours.Give(n.overlaid)
	for _, share := range devices {
		free := ours.Devices(share.Name)
		if share.Quantity != min(l.Grant.Amounts.Get(share.Name), resources.One) ||
			share.Device < 0 || share.Device >= len(free) || free[share.Device] < share.Quantity {
			return
		}
	}
	n.pool.Give(l.Grant)
	l.Grant.Devices = devices
	n.pool.Claim(l.Grant)
	s.gained(n)
}

// LeaseRefused takes in a raylet's answer that it has no room after all. If sure
// is false, the call failed instead, and the raylet may yet act on it.
func (s *Scheduler) LeaseRefused(asked *Lease, sure bool) {
	if l := s.current(asked, Releasing); l != nil && !sure {
		l.doubted = true
	}
	l := s.current(asked, Requested)
	if l == nil {
		return
	}
	s.passOver(&l.tenant.ticket, l.node)
	s.refused(l.node)
	if sure {
		s.closeLease(l)
	} else {
		l.doubted = true
		s.DoubtNode(l.Node)
		s.releaseLease(l, Death{})
	}
}

// LeaseFailed takes in a raylet's answer that the work cannot run anywhere, as
// when its runtime environment cannot be set up.
func (s *Scheduler) LeaseFailed(asked *Lease, death Death) {
	if l := s.current(asked, Requested); l != nil {
		l.Phase = Releasing // there is nothing to release
		s.failTenant(l.tenant, death)
		s.closeLease(l)
	}
}

func (s *Scheduler) releaseLease(l *lease, death Death) {
	if l.Phase == Releasing {
		return
	}
	l.Phase = Releasing
	s.unconfirmLease(l)
	s.changed(l)
	s.emit(ReleaseLease{l.record(), death})
}

func (s *Scheduler) unconfirmLease(l *lease) {
	if l.firm {
		l.firm = false
		l.books.unconfirm(s.now, l.Grant.Amounts)
	}
}

// LeaseReleased takes in the end of a [ReleaseLease].
func (s *Scheduler) LeaseReleased(asked *Lease) {
	if l := s.current(asked, Releasing); l != nil {
		if s.closeLease(l); l.doubted {
			s.recallLater(l)
		}
	}
}

// closeLease frees the room of a lease that its raylet no longer holds.
func (s *Scheduler) closeLease(l *lease) {
	t, n := l.tenant, l.node
	s.unconfirmLease(l)
	l.books.release(s.now, l.Grant)
	if t.actor == nil {
		l.books.inTasks = l.books.inTasks.Beyond(l.Grant.Amounts)
	}
	delete(s.leases, l.ID)
	delete(n.leases, l)
	if s.workers[l.Worker] == l {
		delete(s.workers, l.Worker)
	}
	s.forget(l)
	s.leave(n, l.Work.Namespace, l.Where)
	if l.books == &n.ledger {
		s.gained(n)
	} else {
		s.bundleGained(resources.BundleID{Group: l.Work.Request.Group, Index: l.Bundle}, l.books)
		s.scheduleAudit(n)
	}

	t.lease = nil
	switch {
	case t.wanted:
		s.want(t)
	case t.actor == nil:
		s.endTask(t, Death{})
	case t.actor.Released:
		s.archiveActor(t.actor)
	}
}

// WorkerDied deals with the death of a worker or a driver. An actor that it
// hosted dies of death, unless it may restart.
func (s *Scheduler) WorkerDied(worker id.Worker, death Death, mayRestart bool) {
	s.ownerDied(worker, "its process ended")
	if l := s.workers[worker]; l != nil {
		s.workerLost(l, death, mayRestart)
	}
}

// workerLost ends a lease that is gone with its worker or its node.
func (s *Scheduler) workerLost(l *lease, death Death, mayRestart bool) {
	running := l.Phase == Granted
	l.Phase = Releasing // there is nothing to release
	switch t := l.tenant; {
	case !running:
	case t.actor != nil:
		s.restartActor(t.actor, death, mayRestart)
	default:
		s.endTask(t, death)
	}
	s.closeLease(l)
}
