package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/raypb"
	synthetic "github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const earlyExitEnv = `{"env_vars": {"` + diagnosis.EarlyExitVariable + `": "true"}}`

// handle is an item's, of which the one for its kind is set.
type handle struct {
	task  *client.Task
	actor *client.Actor
	group *client.Group
}

func (h handle) hexID() string {
	switch {
	case h.task != nil:
		return h.task.ID().String()
	case h.actor != nil:
		return h.actor.ID().String()
	}
	return h.group.ID().String()
}

// submit returns once the item runs or is in the daemon's queue, which keeps the
// order of arrival.
func (l *live) submit(it *item) {
	job, request, h := l.drivers[it.job], it.Request, &l.handles[it.serial]
	if it.group != nil {
		request.Group = l.handles[it.group.serial].group.ID()
	}
	l.call("submitting "+it.String(), func(ctx context.Context) (err error) {
		switch it.Kind {
		case scheduler.TaskKind:
			h.task = job.NewTask(request, it.Name)
		case scheduler.ActorKind:
			h.actor, err = job.RegisterActor(ctx, request, client.ActorOptions{Name: it.name(), Class: it.Name, MaxRestarts: -1})
		case scheduler.GroupKind:
			h.group, err = job.CreateGroup(ctx, it.Group, client.GroupOptions{Name: it.name()})
		}
		return err
	})
	if submitted := *h; l.err == nil {
		l.waiters.Go(func() { l.awaitPlace(it, submitted) })
		l.standing(it)
	}
}

// awaitPlace runs beside the play, until the daemon has placed or failed an item.
func (l *live) awaitPlace(it *item, h handle) {
	var grant client.Grant
	var err error
	switch {
	case h.task != nil:
		grant, err = h.task.Lease(l.ctx)
	case h.actor != nil:
		_, err = h.actor.Create(l.ctx)
	default:
		err = h.group.Wait(l.ctx)
	}
	l.post(func() {
		switch failure, refused := errors.AsType[*client.Failure](err); {
		case it.over():
		case refused:
			l.failed(it, failure.Message)
		case h.task == nil && (err == nil || h.group != nil):
			l.locate(it)
		case err != nil:
			l.abort(err)
		default:
			l.followGrant(it, grant.Node)
		}
	})
}

// followGrant takes in a task's node, which may have died since the grant.
func (l *live) followGrant(it *item, node id.Node) {
	if l.movedTo(it, node); it.phase == queued {
		l.schedule(it, arriveEvent, l.now)
	}
}

// locate asks where an actor or a group is.
func (l *live) locate(it *item) {
	l.call("looking for "+it.String(), func(ctx context.Context) error {
		switch h := l.handles[it.serial]; {
		case h.actor != nil:
			info, err := h.actor.Info(ctx)
			if err == nil && info.State == raypb.ActorTableData_ALIVE {
				l.movedTo(it, id.Node(info.Address.GetNodeId()))
			} else if err == nil {
				l.moved(it, nil)
			}
			return err
		case h.group != nil:
			return l.locateGroup(ctx, it, h.group)
		}
		return nil
	})
}

func (l *live) locateGroup(ctx context.Context, it *item, group *client.Group) error {
	info, err := group.Info(ctx)
	if err != nil {
		return err
	}
	if info.State == raypb.PlacementGroupTableData_REMOVED {
		l.failed(it, l.ask(it).GetHeadline())
		return nil
	}
	nodes, err := group.Nodes(ctx)
	if err == nil && (info.State == raypb.PlacementGroupTableData_CREATED || slices.Contains(nodes, "")) {
		l.movedTo(it, nodes...)
	}
	return err
}

// ask returns what `raysched why` says of an item, or nil.
func (l *live) ask(it *item) (d *apipb.Diagnosis) {
	l.call("asking about "+it.String(), func(ctx context.Context) error {
		reply, err := l.api.Why(ctx, &apipb.WhyRequest{Name: l.handles[it.serial].hexID(), Limit: 1})
		if len(reply.GetDiagnoses()) > 0 {
			d = reply.Diagnoses[0]
		}
		return err
	})
	return d
}

// standing waits out an item's start. It returns why the item needs room, or nil if
// it no longer does.
func (l *live) standing(it *item) *apipb.Diagnosis {
	deadline := time.Now().Add(callLimit)
	for pause := time.Millisecond; it.phase == queued && l.err == nil; pause = min(2*pause, pollEvery) {
		if l.listen(pause); it.phase != queued {
			break
		}
		switch d := l.ask(it); {
		case slices.Contains(diagnosis.Verdicts[:], diagnosis.Verdict(d.GetVerdict())) && !diagnosis.Reason(d.Reason).UnderWay():
			return d
		case time.Now().After(deadline):
			l.abort(errors.New("the daemon neither started nor queued " + it.String()))
		case it.started != never:
			l.locate(it)
		}
	}
	return nil
}

// anyStarts reports whether the first of some entry's waiting items is placed after all.
func (l *live) anyStarts() bool {
	for _, e := range l.entries {
		if at := slices.IndexFunc(e.items, func(it item) bool { return it.phase == queued }); at >= 0 && l.standing(&e.items[at]) == nil {
			l.stirredAt = time.Now()
			return true
		}
	}
	return false
}

func (l *live) explain(items []*item, _ bool) {
	for _, it := range items {
		if d := l.standing(it); d != nil {
			it.why = &explanation{verdict: diagnosis.Verdict(d.Verdict), code: diagnosis.Reason(d.Reason), text: d.Headline}
			if d.Fate != "" {
				it.why.text += " " + d.Fate
			}
		}
	}
}

func (*live) block(*item) {}

// end returns once the nodes have let go of the item.
func (l *live) end(it *item) {
	h := l.handles[it.serial]
	l.call("ending "+it.String(), func(ctx context.Context) (err error) {
		switch {
		case h.task != nil:
			err = h.task.End(ctx)
		case h.actor != nil:
			err = h.actor.Kill(ctx)
		default:
			err = h.group.Remove(ctx)
		}
		for err == nil && slices.ContainsFunc(it.nodes, func(n *node) bool { return l.own[n] != nil && h.isIn(l.own[n].Inventory()) }) {
			time.Sleep(time.Millisecond)
			err = ctx.Err()
		}
		return err
	})
}

func (h handle) isIn(inventory synthetic.Inventory) bool {
	if h.group != nil {
		return slices.ContainsFunc(inventory.Bundles, func(b books.HeldBundle) bool { return b.ID.Group == h.group.ID() })
	}
	return slices.ContainsFunc(inventory.Workers, func(w synthetic.LeasedWorker) bool {
		return h.actor != nil && w.Actor == h.actor.ID() || h.task != nil && w.ID == h.task.ID()
	})
}
