package leader

import (
	"context"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

type group struct {
	spec     []byte
	outcome  *promise[GroupOutcome] // set while anyone waits
	wasReady bool
	// releaseViews is set while views are held back for the group.
	releaseViews func()
}

// wideGroup is how many nodes a group must span for views to wait until it is committed.
const wideGroup = 128

// GroupOutcome is how a wait for a group ends.
type GroupOutcome struct {
	Ready bool
	// Failure is set if the group was removed without its user asking.
	Failure string
}

// CreateGroup queues a placement group.
func (l *Leader) CreateGroup(ctx context.Context, spec *raypb.PlacementGroupSpec) error {
	record, err := records.Group(spec)
	if err != nil {
		return &Refusal{err}
	}
	encoded, err := spec.MarshalVT()
	if err != nil {
		return &Refusal{err}
	}
	return l.do(ctx, func() error {
		if l.groups[id.Group(record.ID)] != nil {
			return nil
		}
		added, err := l.core.CreateGroup(record)
		if added {
			l.groups[id.Group(record.ID)] = &group{spec: encoded}
		}
		return err
	})
}

// AwaitGroup waits until a group is whole or removed.
func (l *Leader) AwaitGroup(ctx context.Context, groupID id.Group) (GroupOutcome, error) {
	pending, err := ask(ctx, l, func() *promise[GroupOutcome] {
		g := l.groups[groupID]
		if g == nil {
			g = &group{}
		}
		if g.outcome == nil {
			g.outcome = newPromise[GroupOutcome]()
		}
		pending := g.outcome
		state, failure, _ := l.core.GroupState(groupID)
		l.settle(g, state, failure)
		return pending
	})
	if err != nil {
		return GroupOutcome{}, err
	}
	outcome, err := pending.await(ctx, l)
	if err != nil {
		return outcome, err
	}
	return outcome, l.Journal.Confirm(ctx)
}

// settle answers those who wait for a group, if its state calls for that.
func (l *Leader) settle(g *group, state placementgroup.State, failure string) {
	pending := g.outcome
	switch {
	case pending == nil:
	case state == placementgroup.Created:
		// Any leader would get this far from what was durable before the first commit
		// was sent, so there is no need to wait for the disk again.
		g.outcome = nil
		pending.keep(GroupOutcome{Ready: true})
	case state == placementgroup.Removed:
		g.outcome = nil
		l.then(func() { pending.keep(GroupOutcome{Failure: failure}) })
	}
}

func (l *Leader) saveGroup(record *scheduler.Group) {
	g := l.groups[id.Group(record.ID)]
	l.write(store.Groups.Put(records.GroupRow(record, g.spec)))
	l.settle(g, record.State, record.Failure)
	l.holdViews(g, len(record.Legs) >= wideGroup && (record.State == placementgroup.Pending || record.State == placementgroup.Decided))
	if !g.wasReady && !record.Ready.IsZero() {
		g.wasReady = true
		l.config.Metrics.placed(record.Work, record.Ready)
	}
}

// holdViews spares the cluster the views between a group's prepares and its commits,
// which every node would get of every other, and lets those calls go first.
func (l *Leader) holdViews(g *group, hold bool) {
	switch {
	case hold && g.releaseViews == nil:
		g.releaseViews = l.Relay.Hold()
	case !hold && g.releaseViews != nil:
		g.releaseViews()
		g.releaseViews = nil
	}
}

func (l *Leader) forgetGroup(groupID id.Group) {
	l.holdViews(l.groups[groupID], false)
	l.settle(l.groups[groupID], placementgroup.Removed, "")
	delete(l.groups, groupID)
	l.write(store.Groups.Delete([]byte(groupID)))
}

func (l *Leader) callAboutBundles(call scheduler.BundleCall) {
	raylet := l.raylet(call.Node)
	if raylet == nil {
		return
	}
	send := func() {
		out := outbound.BundleCall{Bundles: make([]*raypb.Bundle, len(call.Holdings)), Alone: call.Alone, Done: func(answer placementgroup.Answer) {
			l.config.Metrics.answered(call.Phase, answer)
			l.post(func() { l.core.BundlesAnswered(call, answer) })
		}}
		for i, h := range call.Holdings {
			out.Bundles[i] = wire.Bundle(call.Group, h.Bundle, h.Grant.Amounts)
			out.Bundles[i].NodeId = []byte(call.Node)
		}
		switch call.Phase {
		case placementgroup.Preparing:
			raylet.Prepare(out)
		case placementgroup.Committing:
			raylet.Commit(out)
		default:
			raylet.Cancel(out)
		}
	}
	if call.Unlogged {
		send()
	} else {
		l.then(send)
	}
}
