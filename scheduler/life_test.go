package scheduler_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

func (c *cluster) expectDeath(name string, reason scheduler.DeathReason) {
	c.Helper()
	c.expect(name + ": ended")
	c.assert(c.actors[name].Death.Reason == reason, "%s died of %v", name, c.actors[name].Death)
}

func ownedBy(worker id.Worker, node id.Node) option {
	return func(s *spec) { s.Owner = scheduler.Process{Worker: worker, Node: node} }
}

func madeBy(actor id.Actor) option { return func(s *spec) { s.creator = actor } }

func TestActorRestartsUpToItsLimit(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	c.actor("w", "CPU:1", restarts(3))
	c.crash("w")
	c.KillActor("w", true)
	c.expect("w: a")
	c.kill("a")
	c.expect("w: waits")
	c.join("b CPU:1")
	c.assert(c.actors["w"].Restarts == 3 && c.actors["w"].State == scheduler.ActorAlive, "it is %+v", c.actors["w"])
	c.crash("w")
	c.expectDeath("w", scheduler.WorkerDied)
}

func TestEndsThatAllowNoRestart(t *testing.T) {
	for reason, end := range map[scheduler.DeathReason]func(*cluster){
		scheduler.Killed:     func(c *cluster) { c.KillActor("w", false) },
		scheduler.RefDeleted: func(c *cluster) { c.ActorForgotten("w") },
		scheduler.OwnerDied:  func(c *cluster) { c.finish("job") },
		scheduler.WorkerDied: func(c *cluster) {
			c.WorkerDied(c.leases["w"].Worker, scheduler.Death{Reason: scheduler.WorkerDied}, false)
		},
	} {
		c := newCluster(t, "a CPU:1")
		c.actor("w", "CPU:1", restarts(-1))
		c.actor("next", "CPU:1", of("other"))
		end(c)
		c.expectDeath("w", reason)
		c.expect("next: a")
		c.assert(c.ReviveActor("w", 1) != nil, "it was revived after %v", reason)
	}
}

func TestActorIsNeverAliveTwice(t *testing.T) {
	c := newCluster(t, "a CPU:9")
	c.actor("w", "CPU:1", restarts(1))
	old, kills := c.leases["w"].Worker, catch[scheduler.ReleaseLease](c)
	c.KillActor("w", true)
	c.wait(time.Minute)
	c.assert(c.actors["w"].State == scheduler.ActorRestarting && c.leases["w"].Worker == old, "it has a second worker")
	c.LeaseReleased((*kills)[0].Lease)
	c.settle()
	c.assert(c.actors["w"].State == scheduler.ActorAlive && c.leases["w"].Worker != old, "it has not restarted")
}

func TestWorkerThatNeverRanCostsNoRestart(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	starts := catch[scheduler.StartActor](c)
	c.actor("w", "CPU:1")
	c.intercept = nil
	c.ActorNotStarted((*starts)[0].Lease)
	c.wait(time.Second)
	c.assert(c.actors["w"].State == scheduler.ActorAlive && c.actors["w"].Restarts == 0, "it is %+v", c.actors["w"])
}

func TestFailedEnvironmentEndsTheWork(t *testing.T) {
	for _, kind := range []string{"task", "actor"} {
		c := newCluster(t, "a CPU:1")
		requests := catch[scheduler.RequestLease](c)
		kinds[kind](c, "w", "CPU:1", restarts(-1))
		c.LeaseFailed((*requests)[0].Lease, scheduler.Death{Reason: scheduler.EnvironmentFailed, Message: "no such package"})
		c.expectFailure("w", "no such package")
	}
}

func TestLineageRevivesAnActorThatWentOutOfScope(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	c.actor("w", "CPU:1", restarts(1))
	c.ActorOutOfScope("w", 0)
	c.expectDeath("w", scheduler.OutOfScope)
	c.ok(c.ReviveActor("w", 1))
	c.ok(c.ReviveActor("w", 1)) // repeated
	c.ActorOutOfScope("w", 0)   // late
	c.expect("w: a")
	c.ActorOutOfScope("w", 1)
	c.assert(c.ReviveActor("w", 2) != nil, "it was revived beyond its restarts")
}

func TestPreemptionExcusesOneRestart(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	c.actor("spent", "CPU:1", restarts(1))
	c.actor("fragile", "CPU:1")
	c.crash("spent")
	c.DrainNode("a", true)
	c.join("b CPU:2")
	catch[scheduler.StartActor](c)
	c.kill("a")
	c.expect("spent: b")
	c.expectDeath("fragile", scheduler.NodeDied)
	c.crash("spent") // in its constructor
	c.expectDeath("spent", scheduler.WorkerDied)
}

func TestWorkEndsWithItsOwner(t *testing.T) {
	for name, end := range map[string]func(*cluster){
		"its process": func(c *cluster) { c.WorkerDied("owner", scheduler.Death{}, true) },
		"its node":    func(c *cluster) { c.kill("home") },
	} {
		t.Run(name, func(t *testing.T) {
			c, owned := newCluster(t, "home", "a CPU:3"), ownedBy("owner", "home")
			c.actor("actor", "CPU:1", owned, restarts(-1))
			c.actor("detached", "CPU:1", owned, detached)
			c.ok(c.register("without its arguments", "CPU:1", owned, detached))
			c.task("running", "CPU:1", owned)
			c.task("waiting", "CPU:1", owned)
			end(c)
			c.expectDeath("actor", scheduler.OwnerDied)
			c.expect("detached: a", "without its arguments: ended", "running: ended", "waiting: ended")
		})
	}
}

func TestWorkThatItsOwnersEndOvertook(t *testing.T) {
	c := newCluster(t, "a CPU:2", "home")
	c.kill("home")
	c.actor("orphan", "CPU:1", ownedBy("owner", "home"))
	c.expectDeath("orphan", scheduler.OwnerDied)
	c.finish("job")
	c.actor("actor", "CPU:1")
	c.group("group", "CPU:1")
	c.expect("actor: ended", "group: ended")
}

func TestNamesAreUniqueInANamespace(t *testing.T) {
	for kind, create := range map[string]func(*cluster, string, ...option) error{
		"actor": func(c *cluster, name string, o ...option) error { return c.register(name, "", o...) },
		"group": func(c *cluster, name string, o ...option) error {
			return c.createGroup(name, resources.Pack, "CPU:1", o...)
		},
	} {
		c := newCluster(t)
		c.ok(create(c, "first", named("ann")))
		c.ok(create(c, "first", named("ann"))) // repeated
		c.ok(create(c, "abroad", named("ann"), of("foreign")))
		c.ok(create(c, "neighbour", named("bob")))
		c.restart()
		err := create(c, "second", named("ann"), of("other"))
		c.assert(errors.Is(err, scheduler.ErrNameTaken), "a second %s gave %v", kind, err)
		c.end("first")
		c.ok(create(c, "second", named("ann"), of("other")))
	}
}

func TestTaskCanBeCancelledUntilItHasAWorker(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	c.task("running", "CPU:1")
	c.task("waiting", "CPU:1")
	c.assert(!c.CancelTask("running") && c.CancelTask("waiting"), "the wrong task was cancelled")
	grants := catch[scheduler.TaskGranted](c)
	c.restart()
	c.task("running", "CPU:1")
	c.assert(len(*grants) == 1, "a repeated request got %d grants", len(*grants))
	c.expect("running: a", "waiting: ended")
}

func TestGroupLifetimes(t *testing.T) {
	c := newCluster(t, "a CPU:9")
	c.actor("ordinary", "")
	c.actor("lasting", "", detached)
	c.group("driver's", "CPU:1")
	c.group("detached", "CPU:1", detached)
	c.group("ordinary's", "CPU:1", madeBy("ordinary"))
	c.group("lasting's", "CPU:1", madeBy("lasting"))
	c.end("ordinary")
	c.expect("ordinary's: a")
	c.restart()
	c.finish("job")
	c.group("its task's", "CPU:1")
	c.expect("driver's: ended", "ordinary's: ended", "lasting's: a", "its task's: a")
	c.end("lasting")
	c.expect("lasting's: ended", "its task's: ended", "detached: a")
}

func TestHistoryKeepsWhatIsNeeded(t *testing.T) {
	c := configured(t, func(config *scheduler.Config) { config.History = 2 }, "a CPU:9")
	c.actor("survivor", "CPU:1", detached, restarts(1))
	c.finish("job")
	c.actor("revivable", "CPU:1", of("other"), restarts(1))
	c.ActorOutOfScope("revivable", 0)
	for i := range 5 {
		name := fmt.Sprint(i)
		c.AddJob(scheduler.Job{ID: id.Job(name), Driver: driverOf(name)})
		c.actor("actor "+name, "CPU:1", of(name))
		c.group("group "+name, "CPU:1", of(name))
		c.finish(name)
	}
	c.assert(len(c.groups) == 2 && c.groups["group 4"] != nil && len(c.actors) == 2+2 && len(c.jobs) == 3+2,
		"%d groups, %d actors and %d jobs are kept", len(c.groups), len(c.actors), len(c.jobs))
	c.assert(!c.jobs["job"].Released, "the survivor's job was released")
	c.restart()
	c.crash("survivor")
	c.ok(c.ReviveActor("revivable", 1))
	c.expect("survivor: a", "revivable: a")
	c.end("survivor")
	c.assert(c.jobs["job"].Released, "a job that nothing needs was not released")
}

func TestDeathsBeyondTheHistoryAreTold(t *testing.T) {
	c := configured(t, func(config *scheduler.Config) { config.History = 1 }, "a CPU:1")
	for i := range 3 {
		c.actor(fmt.Sprint(i), "CPU:2")
	}
	c.settle()
	saved := catch[scheduler.SaveActor](c)
	c.finish("job")
	c.settle()
	c.assert(len(*saved) == 3 && len(c.actors) == 1, "%d deaths were told, and %d actors are kept", len(*saved), len(c.actors))
}

func TestFailWaitingActsOnlyOnWhatWasJudged(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "a CPU:1")
		start(c, "w", "GPU:1")
		outdated := c.Freeze()()
		c.join("b CPU:1")
		c.assert(!c.FailWaiting(outdated.Waiting[0].Work, outdated.Membership, "no GPU"), "it failed though a node has joined")
		current := c.Freeze()()
		c.assert(c.FailWaiting(current.Waiting[0].Work, current.Membership, "no GPU"), "it did not fail")
		c.expectFailure("w", "no GPU")
	})
}

func TestAJobWhoseNodeHasDiedIsFinishedOnArrival(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	c.kill("a")
	c.AddJob(scheduler.Job{ID: "late", Driver: scheduler.Process{Worker: "driver", Node: "a"}})
	c.settle()
	c.assert(c.jobs["late"].Finished, "the job still runs")
}
