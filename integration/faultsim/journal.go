package faultsim

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// journal is what is durable: as rows on two replicas, and as the records that
// went into them.
type journal struct {
	store, replica *store.Store
	unapplied      []*logpb.Change

	groups map[id.Group]*scheduler.Group
	actors map[id.Actor]*scheduler.Actor
	leases map[id.Lease]*scheduler.Lease
	// forgotten holds the ids of the records that were deleted, and firstForgotten
	// the term in which a lease first was on a node.
	forgotten      map[string]bool
	firstForgotten map[leaseOn]uint64
}

type leaseOn struct {
	lease id.Lease
	node  id.Node
}

func newJournal() *journal {
	return &journal{
		store: store.New(), replica: store.New(),
		groups: map[id.Group]*scheduler.Group{}, actors: map[id.Actor]*scheduler.Actor{}, leases: map[id.Lease]*scheduler.Lease{},
		forgotten: map[string]bool{}, firstForgotten: map[leaseOn]uint64{},
	}
}

// save adds a record's rows to the open step.
func (l *leader) save(record scheduler.Effect) {
	l.open.records = append(l.open.records, record)
	u := &l.world.users
	switch e := record.(type) {
	case scheduler.SaveJob:
		l.write(store.Jobs.Put(&logpb.Job{Data: jobData(e.Job), Released: e.Released}))
	case scheduler.SaveGroup:
		l.write(store.Groups.Put(records.GroupRow(e.Group, u.groupSpecs[e.ID])))
	case scheduler.SaveActor:
		spec, last := u.actorSpecs[e.ID], l.actors[id.Actor(e.ID)]
		if last == nil {
			last = records.NewActorTableData(spec, e.Actor)
			l.write(store.ActorSpecs.Put(&logpb.ActorSpec{Task: spec}))
		}
		row := records.ActorRow(e.Actor, last)
		l.actors[id.Actor(e.ID)] = row.Data
		if l.write(store.Actors.Put(row)); e.Released {
			l.write(store.ActorSpecs.Delete([]byte(e.ID)))
		}
	case scheduler.SaveLease:
		l.write(store.Leases.Put(records.LeaseRow(e.Lease)))
	case scheduler.ForgetJob:
		l.write(store.Jobs.Delete([]byte(e.ID)))
	case scheduler.ForgetGroup:
		l.write(store.Groups.Delete([]byte(e.ID)))
	case scheduler.ForgetActor:
		delete(l.actors, e.ID)
		l.write(store.Actors.Delete([]byte(e.ID)))
		l.write(store.ActorSpecs.Delete([]byte(e.ID)))
	case scheduler.ForgetLease:
		l.write(store.Leases.Delete([]byte(e.ID)))
	default:
		l.world.fail("the simulation does not know the effect %T", record)
	}
}

// commit makes a step durable.
func (w *world) commit(s step) {
	j := w.journal
	j.unapplied = append(j.unapplied, s.changes...)
	for _, record := range s.records {
		switch e := record.(type) {
		case scheduler.SaveGroup:
			j.groups[id.Group(e.ID)] = e.Group
			w.checkNoLeak(id.Group(e.ID))
		case scheduler.SaveActor:
			j.actors[id.Actor(e.ID)] = e.Actor
		case scheduler.SaveLease:
			j.leases[e.ID] = e.Lease
		case scheduler.ForgetGroup:
			delete(j.groups, e.ID)
			j.forgotten[string(e.ID)] = true
			w.checkNoLeak(e.ID)
		case scheduler.ForgetActor:
			delete(j.actors, e.ID)
			j.forgotten[string(e.ID)] = true
		case scheduler.ForgetLease:
			delete(j.leases, e.ID)
			j.forgotten[string(e.ID)] = true
			if key := (leaseOn{e.ID, e.Node}); j.firstForgotten[key] == 0 {
				j.firstForgotten[key] = w.terms
			}
		}
	}
}

// load reads the records back. One replica takes the changes as the leader made
// them, and the other off the wire; they take turns to lead.
func (w *world) load() scheduler.Records {
	j := w.journal
	batch, received := &logpb.Batch{Changes: j.unapplied}, &logpb.Batch{}
	w.require(received.UnmarshalVT(must(batch.MarshalVT())))
	must(j.store.Apply(batch))
	must(j.replica.Apply(received))
	j.store, j.replica, j.unapplied = j.replica, j.store, nil
	w.checkReplicas()
	stored := must(records.Load(j.store.View()))
	checkLoaded(w, stored.Groups, j.groups, func(g *scheduler.Group) id.Group { return id.Group(g.ID) }, describeGroup)
	checkLoaded(w, stored.Actors, j.actors, func(a *scheduler.Actor) id.Actor { return id.Actor(a.ID) }, describeActor)
	checkLoaded(w, stored.Leases, j.leases, func(l *scheduler.Lease) id.Lease { return l.ID }, describeLease)
	return stored
}

func checkLoaded[K comparable, R any](w *world, loaded []*R, saved map[K]*R, key func(*R) K, describe func(*R) string) {
	if len(loaded) != len(saved) {
		w.fail("%d records were saved, but %d loaded", len(saved), len(loaded))
	}
	for _, record := range loaded {
		if got, want := describe(record), describe(saved[key(record)]); got != want {
			w.fail("the store turned %q into %q", want, got)
		}
	}
}

func (w *world) checkReplicas() {
	a, b := w.journal.store.View(), w.journal.replica.View()
	if !equalRows(store.Nodes, a, b) || !equalRows(store.Jobs, a, b) || !equalRows(store.Groups, a, b) ||
		!equalRows(store.Actors, a, b) || !equalRows(store.ActorSpecs, a, b) || !equalRows(store.Leases, a, b) {
		w.fail("the replicas differ")
	}
}

func equalRows[T any](table *store.Table[T], a, b store.View) bool {
	return slices.EqualFunc(slices.Collect(table.All(a)), slices.Collect(table.All(b)), func(x, y *T) bool {
		return proto.Equal(any(x).(proto.Message), any(y).(proto.Message))
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(violation{err})
	}
	return value
}

func describeGroup(g *scheduler.Group) string {
	var legs []string
	for _, leg := range g.Legs {
		legs = append(legs, describeLeg(leg))
	}
	return fmt.Sprint("group ", id.Short(id.Group(g.ID)), " ", g.State, g.Seq, g.Used, g.JobGone, g.CreatorGone, g.Damaged.IsZero(), legs)
}

func describeLeg(leg placementgroup.LegRecord) string {
	return fmt.Sprint(" ", phases[leg.Phase], " on ", id.Short(leg.Node), " ", leg.Holdings)
}

func describeActor(a *scheduler.Actor) string {
	return fmt.Sprint("actor ", id.Short(id.Actor(a.ID)), " ", a.State, a.Seq, a.Restarts, a.PreemptionRestarts, a.LineageRestarts, a.Released)
}

func describeLease(l *scheduler.Lease) string {
	return fmt.Sprint("lease ", id.Short(l.ID), " on ", id.Short(l.Node), " ", l.Seq, l.Phase, l.Bundle, l.Grant, " ", id.Short(l.Worker), l.Where.Apart)
}
