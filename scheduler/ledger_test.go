package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

func viewOf(used string) resources.View {
	return resources.View{Usage: resources.Usage{Used: amounts(used)}}
}

func TestStockTasksTakeRoom(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "a CPU:2", "b CPU:2")
		c.use("a", "CPU:1")
		c.use("b", "CPU:1")
		start(c, "w", "CPU:2")
		c.expect("w: waits")
		c.use("b", "")
		c.expect("w: b")
	})
}

func TestLateViewGivesNothingBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "a CPU:2")
		c.use("a", "CPU:1")
		start(c, "promised", "CPU:1")
		start(c, "next", "CPU:1")
		c.ObserveNode("a", viewOf("CPU:1")) // from before the promise
		c.wait(time.Minute)
		c.expect("promised: a", "next: waits")
	})
}

func TestLateViewTakesNothingAway(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	c.group("old", "CPU:2")
	c.wait(time.Minute)
	late := c.view("a")
	c.end("old")
	c.ObserveNode("a", late)
	c.group("new", "CPU:2")
	c.expect("new: a")
}

func TestInspectionThatAViewOvertookIsRepeated(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	inspections := catch[scheduler.Inspect](c)
	c.group("unseen", "CPU:1")
	c.wait(3 * time.Second)
	c.use("a", "CPU:1")
	old := c.view("a")
	c.use("a", "")
	c.intercept = nil
	c.NodeInspected((*inspections)[0], &old)
	c.task("t", "CPU:1")
	c.wait(3 * time.Second)
	c.expect("t: a")
}

func TestBlockedTaskLendsItsCPU(t *testing.T) {
	for kind, want := range map[string]string{"task": "a", "actor": "waits", "group": "waits"} {
		c := newCluster(t, "a CPU:1")
		kinds[kind](c, "parent", "CPU:1")
		c.task("child", "CPU:1")
		c.task("second child", "CPU:1")
		c.wait(time.Second)
		view := c.view("a")
		view.Used = nil
		c.ObserveNode("a", view)
		c.expect("child: "+want, "second child: waits")
	}
}

func TestStockTasksTakeRoomInABundle(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	c.group("g", "CPU:1")
	c.inside[resources.BundleID{Group: "g"}] = resources.BundleUsage{Usage: resources.Usage{Used: amounts("CPU:1")}}
	c.use("a", "")
	c.actor("member", "CPU:1", in("g", 0))
	c.expect("member: waits")
	clear(c.inside)
	c.use("a", "")
	c.expect("member: a")
}

func TestLedgerFollowsTheRayletsDevices(t *testing.T) {
	c := newCluster(t, "a GPU:2")
	c.task("first", "GPU:0.5")
	requests := catch[scheduler.RequestLease](c)
	c.task("second", "GPU:0.5")
	c.intercept = nil
	c.LeaseGranted((*requests)[0].Lease, "worker", []resources.Share{{Name: resources.GPU, Device: 1, Quantity: resources.One / 2}}, nil)
	c.task("whole", "GPU:1")
	c.expect("whole: waits")
}

func TestRefusedWorkGoesElsewhereAndComesBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "stubborn CPU:2", "b CPU:1 GPU:1")
		refusals := 0
		c.intercept = func(effect scheduler.Effect) bool {
			if call, is := effect.(scheduler.BundleCall); is && call.Node == "stubborn" {
				c.BundlesAnswered(call, placementgroup.Refused)
			} else if request, is := effect.(scheduler.RequestLease); is && request.Node == "stubborn" {
				c.LeaseRefused(request.Lease, true)
			} else {
				return false
			}
			refusals++
			return true
		}
		start(c, "small", "CPU:1")
		start(c, "large", "CPU:2")
		c.wait(time.Minute)
		c.expect("small: b", "large: waits")
		c.assert(refusals < 30, "the node was asked %d times", refusals)
		c.intercept = nil
		c.wait(5 * time.Second)
		c.expect("large: stubborn")
	})
}

func TestRequestStuckBehindStockTasksMoves(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	catch[scheduler.RequestLease](c)
	c.actor("w", "CPU:1")
	c.intercept = nil
	c.join("b CPU:1")
	c.wait(time.Minute)
	c.expect("w: a") // its worker may just be slow to start
	c.use("a", "CPU:2")
	c.wait(2 * time.Second)
	c.expect("w: b")
}

func TestRequestForABundleLeavesADrainingNode(t *testing.T) {
	c := newCluster(t, "a CPU:1 name=a", "b CPU:1")
	c.group("g", "CPU:1 name=a | CPU:1")
	catch[scheduler.RequestLease](c)
	c.actor("w", "CPU:1", in("g", resources.AnyBundle))
	c.expect("w: a")
	c.intercept = nil
	c.DrainNode("a", false)
	c.expect("w: b")
}

func TestFailedRequestIsRecalled(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	requests := catch[scheduler.RequestLease](c)
	c.actor("w", "CPU:1")
	recalls, failed := catch[scheduler.RecallLease](c), (*requests)[0].Lease
	c.LeaseRefused(failed, false)
	c.wait(5 * time.Second)
	c.expect("w: a")
	c.assert(len(*recalls) == 1 && (*recalls)[0].ID == failed.ID, "recalled %v", *recalls)
}

func TestVanishedBundleIsReplaced(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	c.group("g", "CPU:1 | CPU:1")
	c.wait(time.Minute)
	lacking := c.view("a")
	delete(lacking.Bundles, resources.BundleID{Group: "g", Index: 1})
	c.ObserveNode("a", lacking)
	c.wait(time.Minute)
	c.assert(len(c.notices) == 0, "a view that nobody asked for led to %v", c.notices)

	inspections := catch[scheduler.Inspect](c)
	c.ObserveNode("a", lacking)
	c.wait(2 * time.Second)
	c.NodeInspected((*inspections)[0], &lacking)
	c.expect("g: a a")
	c.expectNotice("job", "lost bundle 1 (1 CPU) because node a no longer holds it")
	c.expectNotice("job", "whole again")
}

func TestSlowCommitIsAudited(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	calls := catch[scheduler.BundleCall](c)
	c.group("g", "CPU:1")
	c.answer((*calls)[0])
	c.wait(time.Minute)
	inspections := catch[scheduler.Inspect](c)
	c.answer((*calls)[1])
	c.wait(3 * time.Second)
	c.assert(len(*inspections) == 1, "a bundle that no view shows led to %d inspections", len(*inspections))
}

func TestStrayBundleIsSwept(t *testing.T) {
	c := newCluster(t, "a CPU:9")
	c.group("g", "CPU:1")
	c.actor("old", "CPU:1")
	requests := catch[scheduler.RequestLease](c)
	c.actor("starting", "CPU:1")
	sweeps, view := catch[scheduler.Sweep](c), c.view("a")
	view.Bundles[resources.BundleID{Group: "stray"}] = resources.BundleUsage{}
	c.ObserveNode("a", view)
	c.wait(3 * time.Second)
	c.assert(len(*sweeps) == 1, "%d sweeps", len(*sweeps))
	sweep := (*sweeps)[0]
	c.assert(slices.Equal(sweep.Bundles, []resources.BundleID{{Group: "g"}}) && len(sweep.Workers) == 1 &&
		sweep.Workers[0] == c.leases["old"].Worker, "the keep lists are %v", sweep)

	c.answer((*requests)[0])
	c.task("new", "CPU:1")
	c.expect("new: waits")
	c.assert(c.actors["starting"].State == scheduler.ActorPending, "an actor that is not on the keep list has started")
	c.NodeSwept("a")
	c.expect("new: a")
	c.assert(c.actors["starting"].State == scheduler.ActorAlive, "the actor has not started after the sweep")
}

func TestOutsideUseIsSweptOnlyAfterADoubt(t *testing.T) {
	c := newCluster(t, "a CPU:9")
	sweeps := 0
	c.intercept = func(effect scheduler.Effect) bool {
		if _, is := effect.(scheduler.Sweep); is {
			sweeps++
		}
		return false
	}
	churn := func(seconds int) int {
		sweeps = 0
		for i := range seconds {
			c.use("a", []string{"CPU:1", "CPU:2", "CPU:3"}[i%3])
			c.wait(time.Second)
		}
		return sweeps
	}
	c.assert(churn(100) == 0, "a node that was never in doubt was swept")
	c.DoubtNode("a")
	c.assert(churn(5) > 0, "lasting use was not swept")
	churn(200)
	c.assert(churn(200) == 0, "the doubt never ends")
}
