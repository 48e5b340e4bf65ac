package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file tests the choices that Ray offers.

func TestHybridStaysNearItsOwnerUntilHalfFull(t *testing.T) {
	c := newCluster(t, "a CPU:4", "b CPU:4")
	for i := range 3 {
		c.task(fmt.Sprint("t", i), "CPU:1", func(s *spec) { s.Owner.Node = "b" })
	}
	c.expect("t0: b", "t1: b", "t2: a")
}

func TestSpreadTakesNodesInTurn(t *testing.T) {
	c := newCluster(t, "a CPU:9", "b CPU:9", "c CPU:9")
	count := map[string]int{}
	for i := range 6 {
		c.task(fmt.Sprint(i), "CPU:1", func(s *spec) { s.Request.Spread = true })
		count[c.at(fmt.Sprint(i))]++
	}
	c.assert(count["a"] == 2 && count["b"] == 2 && count["c"] == 2, "tasks by node: %v", count)
}

func TestNodeAffinity(t *testing.T) {
	type affinity = resources.Affinity
	for name, test := range map[string]struct {
		affinity
		want, failure string
	}{
		"hard":                    {affinity{Node: "idle"}, "idle", ""},
		"hard, busy":              {affinity{Node: "busy"}, "waits", ""},
		"hard, busy, not to wait": {affinity{Node: "busy", FailWhenBusy: true}, "ended", "asked not to wait"},
		"hard, too small":         {affinity{Node: "small"}, "ended", "has 1 CPU in all"},
		"hard, draining":          {affinity{Node: "draining"}, "ended", "is draining"},
		"hard, unknown":           {affinity{Node: "dead"}, "ended", "is dead"},
		"soft, busy":              {affinity{Node: "busy", Soft: true}, "waits", ""},
		"soft, busy, to spill":    {affinity{Node: "busy", Soft: true, SpillWhenBusy: true}, "idle", ""},
		"soft, too small":         {affinity{Node: "small", Soft: true}, "idle", ""},
		"soft, unknown":           {affinity{Node: "dead", Soft: true}, "idle", ""},
	} {
		t.Run(name, func(t *testing.T) {
			for _, kind := range []string{"task", "actor"} {
				c := newCluster(t, "busy CPU:2", "idle CPU:2", "small CPU:1", "draining CPU:2")
				c.DrainNode("draining", false)
				c.task("blocker", "CPU:1", on(affinity{Node: "busy"}))
				kinds[kind](c, "w", "CPU:2", on(test.affinity))
				if c.expect("w: " + test.want); test.failure != "" {
					c.expectFailure("w", test.failure)
				}
				if test.want == "waits" {
					c.end("blocker")
					c.expect("w: busy")
				}
			}
		})
	}
}

func TestWaitingForANodeThatDies(t *testing.T) {
	c := newCluster(t, "a CPU:1", "b CPU:1")
	c.task("blocker", "CPU:1", on(resources.Affinity{Node: "a"}))
	c.task("hard", "CPU:1", on(resources.Affinity{Node: "a"}))
	c.task("soft", "CPU:1", on(resources.Affinity{Node: "a", Soft: true}))
	c.kill("a")
	c.expectFailure("hard", "is dead")
	c.expect("soft: b")
}

func TestSelectorOnANodeIDPinsWork(t *testing.T) {
	node := strings.Repeat("n", id.NodeSize)
	c := newCluster(t, "other CPU:9", node+" CPU:1")
	pin := " ray.io/node-id=" + id.Node(node).String()
	c.task("fits", "CPU:1"+pin)
	c.task("too large", "CPU:2"+pin)
	c.expect("fits: " + node)
	c.expectFailure("too large", "has 1 CPU in all")
}

func TestNodeLabelStrategy(t *testing.T) {
	c := newCluster(t, "plain CPU:9", "slow CPU:1 disk=hdd", "fast CPU:1 disk=ssd")
	labels := func(s *spec) {
		s.Request.Where.Selector = resources.Selector{{Key: "disk", Operator: resources.Exists}}
		s.Request.Preferred = where("disk=ssd").Selector
	}
	for _, name := range []string{"first", "second", "third"} {
		c.task(name, "CPU:1", labels)
	}
	c.expect("first: fast", "second: slow", "third: waits")
}

func TestActorThatNeedsNothingObeysLabels(t *testing.T) {
	c := newCluster(t, "a CPU:1 disk=ssd", "b CPU:1", "c CPU:1 disk=hdd")
	for i := range 4 {
		c.actor(fmt.Sprint(i), "", func(s *spec) {
			s.Request.Where.Selector = resources.Selector{{Key: "disk", Operator: resources.DoesNotExist}}
		})
		c.expect(fmt.Sprint(i, ": b"))
	}
}

func TestLabelSelectors(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		for selector, want := range map[string]string{
			"tier=b": "b", "tier=in(q,_c)": "c", "tier=!in(b,_c)": "bare", "tier=!b zone=east": "c", "tier=q": "waits",
		} {
			c := newCluster(t, "b CPU:1 tier=b zone=east", "c CPU:1 tier=c zone=east", "bare CPU:1")
			start(c, "w", "CPU:1 "+selector)
			c.expect("w: " + want)
		}
	})
}

func TestFallbacks(t *testing.T) {
	c := newCluster(t, "third CPU:1 tier=3", "second CPU:1 tier=2", "first CPU:1 tier=1", "none CPU:9")
	for _, name := range []string{"a", "b", "c", "d"} {
		c.task(name, "CPU:1 tier=1", func(s *spec) { s.Request.Fallbacks = []resources.Where{where("tier=2"), where("tier=3")} })
	}
	c.expect("a: first", "b: second", "c: third", "d: waits")
	c.end("c")
	c.expect("d: third")
}

func TestBundleSelectorsAndSoftTarget(t *testing.T) {
	c := newCluster(t, "a CPU:4 zone=east", "b CPU:4 zone=west")
	c.group("zoned", "CPU:1 zone=west | CPU:1 zone=!west")
	for _, name := range []string{"aimed", "crowded out"} {
		c.groupAs(name, resources.StrictPack, "CPU:1 | CPU:1", func(s *spec) { s.target = "b" })
	}
	c.expect("zoned: b a", "aimed: b b", "crowded out: a a")
}

func TestWorkInsideAGroup(t *testing.T) {
	c := newCluster(t, "a CPU:1", "b CPU:2")
	c.task("blocker", "CPU:2")
	c.group("g", "CPU:1 | CPU:2")
	c.actor("early", "CPU:1", in("g", 0))
	c.expect("early: waits")
	c.end("blocker")
	for _, name := range []string{"any", "next", "last"} {
		c.task(name, "CPU:1", in("g", resources.AnyBundle))
	}
	c.expect("g: a b", "early: a", "any: b", "next: b", "last: waits")
	c.end("early")
	c.expect("last: a")

	c.task("too large", "CPU:2", in("g", 0))
	c.expectFailure("too large", "bundle 0 of group g has only 1 CPU")
	c.task("larger than any", "CPU:3", in("g", resources.AnyBundle))
	c.expectFailure("larger than any", "at most 2 CPU")
	c.actor("beyond", "CPU:1", in("g", 2))
	c.expectFailure("beyond", "only bundles 0 to 1")
	c.actor("queued", "CPU:2", in("g", 1))
	c.end("g")
	c.expectFailure("queued", "was removed")
}

func TestImplicitResourcesAllowOnePerNode(t *testing.T) {
	c := newCluster(t, "a CPU:4", "b CPU:4")
	for _, name := range []string{"x", "y", "z"} {
		c.actor(name, "node:__internal_implicit_resource_replica:1")
	}
	freed := c.at("x")
	c.assert(freed != c.at("y"), "both are on %s", freed)
	c.expect("z: waits")
	c.end("x")
	c.expect("z: " + freed)
}

func TestDefaultActorNeedsACPUAndHoldsNone(t *testing.T) {
	c := newCluster(t, "a CPU:1")
	byDefault := func(s *spec) { s.Request.Placement = amounts("CPU:1") }
	c.actor("first", "", byDefault)
	c.task("task", "CPU:1")
	c.actor("second", "", byDefault)
	c.expect("first: a", "task: a", "second: waits")
	c.end("task")
	c.expect("second: a")
}

func TestDrainingNodeKeepsItsWorkAndTakesNoMore(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "a CPU:4")
		start(c, "old", "CPU:1")
		c.ObserveNode("a", resources.View{Draining: true})
		start(c, "new", "CPU:1")
		c.expect("old: a", "new: waits")
		c.join("b CPU:1")
		c.expect("new: b")
	})
}

func TestUnreachableNodeTakesWorkOnceItAnswers(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	c.group("g", "CPU:1")
	c.SetReachable("a", false)
	c.task("outside", "CPU:1")
	c.task("inside", "CPU:1", in("g", 0))
	c.expect("outside: waits", "inside: waits")
	c.SetReachable("a", true)
	c.expect("outside: a", "inside: a")
}

func TestResizedNodeKeepsItsBooks(t *testing.T) {
	c := newCluster(t, "a CPU:2")
	c.group("g", "CPU:1")
	for _, name := range []string{"x", "y", "z"} {
		c.task(name, "CPU:1")
	}
	view := c.view("a")
	view.Total = amounts("CPU:3")
	c.ObserveNode("a", view)
	c.expect("x: a", "y: a", "z: waits")
}

func TestCPUWorkPrefersNodesWithoutGPUs(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "gpu CPU:8 GPU:1", "cpu CPU:2")
		start(c, "first", "CPU:2")
		start(c, "overflow", "CPU:2")
		c.expect("first: cpu", "overflow: gpu")
	})
}

func TestReservedGPUNodes(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := configured(t, func(config *scheduler.Config) { config.Policy.ReserveGPUNodes = true }, "gpu CPU:8 GPU:1")
		start(c, "plain", "CPU:1")
		start(c, "insistent", "CPU:1 @gpu=true")
		c.actor("pinned", "CPU:1", on(resources.Affinity{Node: "gpu"}))
		c.group("mixed", "CPU:1 | GPU:1")
		c.expect("plain: waits", "insistent: gpu", "pinned: gpu", "mixed: gpu gpu")
	})
}
