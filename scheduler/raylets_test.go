package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file plays the store, the clock and the raylets of a [cluster].

// wait lets time pass.
func (c *cluster) wait(d time.Duration) {
	end := c.now.Add(d)
	for c.settle(); c.now.Before(end); c.settle() {
		c.now = end
		if next, due := c.NextStep(); due && next.Before(end) {
			c.now = next
		}
		c.SetTime(c.now)
	}
}

// settle steps until nothing more is due now.
func (c *cluster) settle() {
	for {
		effects := slices.Clone(c.Step())
		for _, effect := range effects {
			c.store(effect)
		}
		for _, effect := range effects {
			if c.intercept == nil || !c.intercept(effect) {
				c.answer(effect)
			}
		}
		if next, due := c.NextStep(); len(effects) == 0 && (!due || next.After(c.now)) {
			return
		}
	}
}

func (c *cluster) store(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.SaveJob:
		c.jobs[string(e.ID)] = e.Job
	case scheduler.SaveGroup:
		c.groups[e.ID] = e.Group
	case scheduler.SaveActor:
		c.actors[e.ID] = e.Actor
	case scheduler.SaveLease:
		c.leases[e.Work.ID] = e.Lease
	case scheduler.ForgetJob:
		delete(c.jobs, string(e.ID))
	case scheduler.ForgetGroup:
		delete(c.groups, string(e.ID))
	case scheduler.ForgetActor:
		delete(c.actors, string(e.ID))
	case scheduler.ForgetLease:
		delete(c.leases, e.Work.ID)
	case scheduler.TaskEnded:
		c.ended[string(e.ID)] = e.Failure
	case scheduler.Notice:
		c.notices = append(c.notices, e)
	}
}

func (c *cluster) answer(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.BundleCall:
		for _, name := range slices.Sorted(maps.Keys(c.leases)) {
			if l := c.leases[name]; e.Phase == placementgroup.Cancelling && l.Work.Request.Group == e.Group && l.Node == e.Node {
				c.WorkerDied(l.Worker, scheduler.Death{Reason: scheduler.WorkerDied, Message: "Its bundle is gone."}, true)
			}
		}
		c.BundlesAnswered(e, placementgroup.Done)
	case scheduler.RequestLease:
		c.LeaseGranted(e.Lease, id.Worker(fmt.Sprint("worker ", e.Seq)), nil, nil)
	case scheduler.StartActor:
		c.ActorStarted(e.Lease)
	case scheduler.ReleaseLease:
		c.LeaseReleased(e.Lease)
	case scheduler.Inspect:
		c.NodeInspected(e, new(c.view(string(e.Node))))
	case scheduler.Sweep:
		c.NodeSwept(e.Node)
	}
}

// view returns what a node's raylet would report now.
func (c *cluster) view(node string) resources.View {
	view := resources.View{Usage: resources.Usage{Used: c.outside[node]}, Bundles: map[resources.BundleID]resources.BundleUsage{}}
	for _, g := range c.groups {
		for i, at := range g.Nodes(len(g.Asked.Bundles)) {
			if bundle := (resources.BundleID{Group: id.Group(g.ID), Index: i}); at == id.Node(node) {
				view.Used, view.Bundles[bundle] = view.Used.Plus(g.Asked.Bundles[i].Resources), c.inside[bundle]
			}
		}
	}
	for _, l := range c.leases {
		bundle := resources.BundleID{Group: l.Work.Request.Group, Index: l.Bundle}
		switch usage, open := view.Bundles[bundle]; {
		case l.Node != id.Node(node) || l.Phase != scheduler.Granted:
		case open:
			usage.Used, usage.Occupied = usage.Used.Plus(l.Grant.Amounts), true
			view.Bundles[bundle] = usage
		default:
			view.Used = view.Used.Plus(l.Grant.Amounts)
		}
	}
	return view
}

// use sets what stock tasks take of a node, and has the node report it.
func (c *cluster) use(node, used string) {
	c.outside[node] = amounts(used)
	c.ObserveNode(id.Node(node), c.view(node))
	c.settle()
}

// catch keeps effects of one type from being answered, and collects them.
func catch[E scheduler.Effect](c *cluster) *[]E {
	var caught []E
	c.intercept = func(effect scheduler.Effect) bool {
		e, is := effect.(E)
		if is {
			caught = append(caught, e)
		}
		return is
	}
	return &caught
}

// restart replaces the scheduler by one that has only the records.
func (c *cluster) restart() {
	c.settle()
	c.config.Epoch++
	c.Scheduler = must(scheduler.Restore(c.config, c.now, scheduler.Records{
		Nodes: values(c.nodes), Jobs: values(c.jobs), Groups: values(c.groups), Actors: values(c.actors), Leases: values(c.leases),
	}))
	c.settle()
}

func values[V any](m map[string]V) (list []V) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, m[key])
	}
	return list
}
