package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

const rescuedWithin = 5 * time.Second

// oneGPUEach returns nodes that a selector can name.
func oneGPUEach(names ...string) (nodes []string) {
	for _, name := range names {
		nodes = append(nodes, fmt.Sprintf("%s GPU:1 name=%[1]s", name))
	}
	return nodes
}

// addPair places a group of two one-GPU bundles on two new nodes.
func (c *cluster) addPair(name, first, second string) {
	c.Helper()
	c.join(first + " GPU:1 first=" + name)
	c.join(second + " GPU:1")
	c.group(name, "GPU:1 first="+name+" | GPU:1")
	c.expect(name + ": " + first + " " + second)
}

func TestRepairGoesBeforeTheQueue(t *testing.T) {
	c := newCluster(t)
	c.addPair("trial", "a", "b")
	c.group("urgent", "GPU:1 @priority=100")
	c.actor("member", "GPU:1", in("trial", 1), restarts(1))
	c.kill("b")
	c.expectNotice("job", "group trial lost bundle 1 (1 GPU) when node b died")
	c.expect("trial: a -", "member: waits")
	c.wait(time.Second)
	c.join("c GPU:1")
	c.expect("trial: a c", "member: c", "urgent: waits")
	c.expectNotice("job", "group trial is whole again, after 1s")
}

func TestGroupThatTheLastLeaderMayHaveCommittedIsRepaired(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	catch[scheduler.BundleCall](c)
	c.group("g", "CPU:1")
	c.restart()
	c.kill("a")
	c.expectNotice("job", "group g lost bundle 0 (1 CPU) when node a died")
}

func TestNoticeOfManyLostBundlesIsShort(t *testing.T) {
	c := newCluster(t, "a CPU:10")
	c.group("g", strings.Repeat("CPU:1 | ", 9)+"CPU:1")
	c.kill("a")
	c.expectNotice("job", "lost bundles 0, 1, 2, 3, 4, 5, 6, 7 and 2 more (10 CPU)")
}

func TestRepairKeepsItsStrategy(t *testing.T) {
	for strategy, want := range map[resources.Strategy][2]string{
		resources.Spread: {"a c", "a a"}, resources.StrictSpread: {"a c", "a -"},
	} {
		c := newCluster(t, "a CPU:4 name=a", "b CPU:4")
		c.groupAs("g", strategy, "CPU:1 name=a | CPU:1")
		c.join("c CPU:4")
		c.kill("b")
		c.expect("g: " + want[0])
		c.kill("c")
		c.expect("g: " + want[1])
	}
}

func TestStuckRepairStopsOnlyItsRivals(t *testing.T) {
	c := newCluster(t, "cpu CPU:1")
	c.addPair("stuck", "a", "b")
	c.kill("b")
	c.wait(time.Hour)
	c.group("unrelated", "CPU:1")
	c.expect("stuck: a -", "unrelated: cpu")
	c.assert(c.groups["stuck"].Attempts == 1, "%d attempts without room", c.groups["stuck"].Attempts)
}

func TestHalfPlacedGroupsDoNotDeadlock(t *testing.T) {
	c := newCluster(t)
	c.addPair("old", "a", "b")
	c.addPair("young", "c", "d")
	c.group("queued", "GPU:1")
	c.kill("b", "d")
	c.wait(rescuedWithin)
	c.expect("old: a c", "young: waits", "queued: waits")
	c.expectNotice("job", "group young gave up its bundles so that the older group old can be made whole")
	c.join("e GPU:2 first=young")
	c.expect("young: e e", "queued: waits")
}

func TestWhichWholeGroupYields(t *testing.T) {
	stockTask := func(usage resources.BundleUsage) func(*cluster) {
		// No view tells of it: the raylet has to be asked.
		return func(c *cluster) { c.inside[resources.BundleID{Group: "donor"}] = usage }
	}
	for name, test := range map[string]struct {
		bundle  string
		options []option
		then    func(*cluster)
		yields  bool
	}{
		"an idle one":         {yields: true},
		"of lower priority":   {bundle: "@priority=10", yields: true},
		"of higher priority":  {bundle: "@priority=60"},
		"of another job":      {options: []option{of("other")}},
		"a detached one":      {options: []option{detached}},
		"after ready()":       {then: func(c *cluster) { c.task("ready", "", in("donor", -1)); c.end("ready") }, yields: true},
		"used once":           {then: func(c *cluster) { c.task("t", "GPU:1", in("donor", 0)); c.end("t") }},
		"with an actor":       {then: func(c *cluster) { c.actor("member", "", in("donor", 0)) }},
		"with a stock task":   {then: stockTask(resources.BundleUsage{Usage: resources.Usage{Used: amounts("GPU:1")}, Occupied: true})},
		"with a weightless":   {then: stockTask(resources.BundleUsage{Occupied: true})},
		"on a silent node":    {then: func(c *cluster) { catch[scheduler.Inspect](c) }},
		"used, then restored": {then: func(c *cluster) { c.MarkGroupUsed("donor"); c.settle(); c.restart() }},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addPair("damaged", "a", "b")
			c.join("c GPU:1")
			c.group("donor", "GPU:1 "+test.bundle, test.options...)
			if test.then != nil {
				test.then(c)
			}
			c.kill("b")
			if c.wait(rescuedWithin); test.yields {
				c.expect("damaged: a c", "donor: waits")
			} else {
				c.wait(2 * scheduler.DeadlockAfter)
				c.expect("damaged: a -", "donor: c")
			}
		})
	}
}

func TestOlderGroupDoesNotYield(t *testing.T) {
	c := newCluster(t, "c GPU:1")
	c.group("old", "GPU:1")
	c.addPair("damaged", "a", "b")
	c.kill("b")
	c.wait(2 * scheduler.DeadlockAfter)
	c.expect("damaged: a -", "old: c")
}

func TestOnlyTheYoungestUsefulGroupYields(t *testing.T) {
	c := newCluster(t)
	c.addPair("damaged", "a", "b")
	for _, node := range oneGPUEach("c", "d", "e") {
		c.join(node)
		c.group("on "+node[:1], "GPU:1")
	}
	c.join("f CPU:1")
	c.group("useless", "CPU:1")
	c.inside[resources.BundleID{Group: "on e"}] = resources.BundleUsage{Occupied: true}
	c.kill("b")
	c.wait(rescuedWithin)
	c.expect("damaged: a d", "on c: c", "on d: waits", "on e: e", "useless: f")
}

func TestDonorGivesUpItsNameToo(t *testing.T) {
	c := newCluster(t, "a GPU:2")
	c.group("damaged", "GPU:1 @apart=trials")
	c.join("b GPU:2")
	c.group("donor", "GPU:1 @apart=trials")
	c.kill("a")
	c.wait(rescuedWithin)
	c.expect("damaged: b", "donor: waits")
}

// deadlock returns two damaged groups of different jobs, each with an actor in the
// one bundle that it has left.
func deadlock(t *testing.T, youngSecond string) *cluster {
	c := newCluster(t)
	c.addPair("old", "a", "b")
	c.join("c GPU:1 name=c")
	c.join("d GPU:1 name=d")
	c.group("young", "GPU:1 name=c | GPU:1 "+youngSecond, of("other"))
	c.actor("old's", "GPU:1", in("old", 0))
	c.actor("young's", "GPU:1", in("young", 0), of("other"))
	c.kill("b", "d")
	return c
}

func TestDeadlockEndsAfterAMinute(t *testing.T) {
	c := deadlock(t, "")
	c.wait(scheduler.DeadlockAfter - time.Second)
	c.expect("old: a -", "young: c -")
	c.wait(rescuedWithin)
	c.expect("old: a c", "old's: a", "young: waits", "young's: ended")
	for _, job := range []string{"job", "other"} {
		c.expectNotice(job, "each had blocked the other's repair")
	}
}

func TestDeadlockWaitsForANodeThatIsComing(t *testing.T) {
	c := deadlock(t, "")
	c.ExpectNodes(true)
	c.wait(2 * scheduler.DeadlockAfter)
	c.expect("young's: c")
	c.ExpectNodes(false)
	c.wait(rescuedWithin)
	c.expect("old: a c")
}

func TestNoDeadlockWithAGroupThatLacksANode(t *testing.T) {
	c := deadlock(t, "name=d")
	c.wait(2 * scheduler.DeadlockAfter)
	c.expect("old: a -", "young's: c")
}

func TestNoDeadlockWhileATaskIsInTheWay(t *testing.T) {
	c := newCluster(t, "busy GPU:1")
	c.task("task", "GPU:1")
	c.addPair("old", "a", "b")
	c.addPair("young", "c", "d")
	c.MarkGroupUsed("young")
	c.kill("b", "d")
	c.wait(2 * scheduler.DeadlockAfter)
	c.expect("young: c -")
	c.end("task")
	c.expect("old: a busy", "young: c -")
}
