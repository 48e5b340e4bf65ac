package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// expectTurns ends each piece of work, and expects the next to start at once.
func (c *cluster) expectTurns(node string, names ...string) {
	c.Helper()
	for _, name := range names {
		c.expect(name + ": " + node)
		c.end(name)
	}
}

func TestPriorityThenArrival(t *testing.T) {
	forEachPair(t, func(c *cluster, first, second starter) {
		first(c, "blocker", "CPU:4 name=e1")
		first(c, "low", "CPU:4 name=e1 @priority=0")
		second(c, "early", "CPU:3 name=e1")
		first(c, "late", "CPU:4 name=e1 @priority=50", of("other"))
		second(c, "later", "CPU:3 name=e1")
		second(c, "high", "CPU:4 name=e1 @priority=100")
		c.expectTurns("e1", "blocker", "high", "early", "late", "later", "low")
	})
}

func TestGroupHasItsHighestStatedPriority(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	c.group("blocker", "CPU:1 | CPU:1")
	c.group("ten", "CPU:1 @priority=10 | CPU:1")
	c.group("thirty", "CPU:1 @priority=30 | CPU:1 @priority=20")
	c.group("fifty", "CPU:1 @priority=10 | CPU:1 @priority=50")
	c.expectTurns("a a", "blocker", "fifty", "thirty", "ten")
}

func TestLaterWorkThatFitsPasses(t *testing.T) {
	c := newCluster(t, "a CPU:4")
	c.task("running", "CPU:2")
	c.group("large", "CPU:4")
	c.task("small", "CPU:2")
	c.expect("large: waits", "small: a")
}

// On one node, the right order is easy to state: go down the queue, and start all
// that fits.
func TestReleasesServeTheQueueInOrder(t *testing.T) {
	type work struct {
		name     string
		need     resources.Vector
		priority int
	}
	for seed := range uint64(10) {
		random, c := rand.New(rand.NewPCG(seed, 0)), newCluster(t, "a CPU:16 memory:100 disk:9")
		free := c.nodes["a"].Total
		var running, queue []work
		for i := range 200 {
			if len(running) > 0 && random.IntN(3) == 0 {
				at := random.IntN(len(running))
				c.end(running[at].name)
				free, running = free.Plus(running[at].need), slices.Delete(running, at, at+1)
			} else {
				asks := fmt.Sprintf("CPU:%d memory:%d disk:%d", 1+random.IntN(8), 30+random.IntN(9), random.IntN(4))
				w := work{fmt.Sprint(i), amounts(asks), 49 + random.IntN(3)}
				kinds[[]string{"task", "actor", "group"}[i%3]](c, w.name, fmt.Sprint(asks, " @priority=", w.priority))
				queue = append(queue, w)
				slices.SortStableFunc(queue, func(a, b work) int { return b.priority - a.priority })
			}
			queue = slices.DeleteFunc(queue, func(w work) bool {
				if !free.Covers(w.need) {
					return false
				}
				c.expect(w.name + ": a")
				free, running = free.Beyond(w.need), append(running, w)
				return true
			})
			c.assert(c.Waiting() == len(queue), "seed %d: %d wait, want %d", seed, c.Waiting(), len(queue))
		}
	}
}

func TestLongQueueIsPlacedOverSeveralSteps(t *testing.T) {
	const count = 3000
	c := newCluster(t)
	for i := range count {
		c.assert(c.SubmitTask(newSpec(fmt.Sprint(i), "CPU:1", nil).Work) == nil, "a task was refused")
	}
	c.AddNode(scheduler.Node{ID: "a", Total: amounts("CPU:9999")})
	c.Step()
	c.assert(c.Waiting() > 0 && c.Waiting() < count, "%d wait after one step", c.Waiting())
	c.settle()
	c.assert(c.Waiting() == 0, "%d still wait", c.Waiting())
}

func TestQueueIsBounded(t *testing.T) {
	c := configured(t, func(config *scheduler.Config) { config.MaxWaiting = 1 })
	c.task("first", "CPU:1")
	err := c.createGroup("second", resources.Pack, "CPU:1")
	c.assert(err != nil && strings.Contains(err.Error(), "limit"), "a full queue gave %v", err)
}

// starving returns a cluster in which "large" has waited long for a node that
// "s0" to "s3" fill, and has just been left one GPU.
func starving(t *testing.T) *cluster {
	c := newCluster(t, "a GPU:4")
	for i := range 4 {
		c.group(fmt.Sprint("s", i), "GPU:1")
	}
	c.group("large", "GPU:4", of("other"))
	c.wait(scheduler.HoldAfter)
	c.end("s0")
	return c
}

func TestLargeGroupDoesNotStarve(t *testing.T) {
	c := starving(t)
	for i := 1; i < 4; i++ {
		c.group(fmt.Sprint("late", i), "GPU:1")
		c.wait(20 * time.Second) // each gain renews the hold
		c.expect(fmt.Sprint("late", i, ": waits"))
		c.end(fmt.Sprint("s", i))
	}
	c.expect("large: a", "late1: waits")
	c.end("large")
	c.expect("late1: a", "late2: a", "late3: a")
}

func TestWhomAHoldYieldsTo(t *testing.T) {
	for name, test := range map[string]struct{ kind, asks, job, want string }{
		"a holder's task":     {"task", "GPU:1", "job", "a"},
		"a holder's actor":    {"actor", "GPU:1", "job", "a"},
		"a holder's group":    {"group", "GPU:1", "job", "waits"},
		"a stranger's task":   {"task", "GPU:1", "foreign", "waits"},
		"work that is before": {"group", "GPU:1 @priority=60", "foreign", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			c := starving(t)
			c.group("passer", "GPU:1")
			kinds[test.kind](c, "at once", test.asks, of(test.job))
			kinds[test.kind](c, "on release", test.asks, of(test.job))
			c.end("s1")
			c.expect("passer: waits", "at once: "+test.want, "on release: "+test.want)
		})
	}
}

func TestHoldLapsesWithBackoff(t *testing.T) {
	c := starving(t)
	for round, pause := range []time.Duration{30 * time.Second, time.Minute} {
		held, free := fmt.Sprint("held", round), fmt.Sprint("free", round)
		c.group(held, "GPU:1")
		c.wait(29 * time.Second)
		c.expect(held + ": waits")
		c.wait(time.Second)
		c.expectTurns("a", held)
		c.wait(pause - time.Second)
		c.group(free, "GPU:1")
		c.expectTurns("a", free)
		c.wait(time.Second)
	}
}

func TestFirstFeasibleGroupHolds(t *testing.T) {
	c := newCluster(t, "a GPU:2")
	c.group("running", "GPU:1")
	c.group("impossible", "GPU:1 | GPU:1 | GPU:1")
	c.wait(scheduler.HoldAfter)
	c.group("passer", "GPU:1")
	c.expectTurns("a", "passer")

	c.join("b GPU:1")
	c.wait(time.Second)
	c.group("late", "GPU:1")
	c.expect("late: waits")
}

func TestHoldGoesToAGroupThatComesBefore(t *testing.T) {
	c := newCluster(t, "a GPU:2", "b CPU:2")
	c.group("running", "GPU:1 | CPU:1")
	c.group("old", "GPU:2")
	c.wait(scheduler.HoldAfter)
	c.group("after old", "GPU:1")
	c.group("urgent", "CPU:2 @priority=90")
	c.wait(scheduler.HoldAfter)
	c.expect("after old: waits")
	c.group("after urgent", "CPU:1")
	c.expect("after urgent: waits")
}

func TestHoldLeavesOtherNodesAlone(t *testing.T) {
	c := starving(t)
	c.group("held", "GPU:1")
	c.join("b GPU:1")
	c.expect("held: b")
}

func TestHoldEndsWhenItsNodeDies(t *testing.T) {
	c := starving(t)
	c.group("held", "GPU:1")
	c.join("b GPU:4 name=b")
	c.expect("large: b", "held: a")

	c.group("second", "GPU:4")
	c.wait(scheduler.HoldAfter)
	c.end("s1")
	c.group("passer", "GPU:1")
	c.expect("passer: waits")
	c.kill("a")
	c.join("c GPU:4")
	c.expect("s2: c", "second: waits")
}
