package scheduler_test

import (
	"strings"
	"testing"

	"github.com/raysched/raysched/resources"
)

var zoned = []string{"e1 CPU:4 ray.io/zone=east name=e1", "e2 CPU:4 ray.io/zone=east name=e2", "w1 CPU:4 ray.io/zone=west name=w1"}

// forEachPair tests a selector between every two kinds of work.
func forEachPair(t *testing.T, test func(c *cluster, first, second starter)) {
	forEachKind(t, func(t *testing.T, first starter) {
		forEachKind(t, func(t *testing.T, second starter) { test(newCluster(t, zoned...), first, second) })
	})
}

func TestGPUSelector(t *testing.T) {
	forEachKind(t, func(t *testing.T, start starter) {
		c := newCluster(t, "cpu CPU:1", "gpu CPU:4 GPU:1")
		start(c, "with", "CPU:1 @gpu=true")
		start(c, "without", "CPU:1 @gpu=false")
		start(c, "more without", "CPU:1 @gpu=false")
		c.expect("with: gpu", "without: cpu", "more without: waits")
	})
}

func TestApart(t *testing.T) {
	forEachPair(t, func(c *cluster, first, second starter) {
		first(c, "cat", "CPU:1 name=e1 @apart=cats")
		second(c, "dog", "CPU:1 name=e1 @apart=dogs")
		second(c, "foreign cat", "CPU:1 name=e1 @apart=cats", of("foreign"))
		second(c, "rival", "CPU:1 name=e1 @apart=cats", of("other"))
		second(c, "neighbour", "CPU:1 ray.io/zone=east @apart=cats")
		c.expect("dog: e1", "foreign cat: e1", "rival: waits", "neighbour: e2")
		c.restart()
		second(c, "late", "CPU:1 ray.io/zone=east @apart=cats")
		c.expect("late: waits")
		c.end("rival", "cat")
		c.expect("late: e1")
	})
}

func TestTogether(t *testing.T) {
	forEachPair(t, func(c *cluster, first, second starter) {
		first(c, "ant", "CPU:3 name=e2 @together=ants")
		first(c, "bee", "CPU:1 name=w1 @together=bees")
		second(c, "second ant", "CPU:1 @together=ants")
		second(c, "second bee", "CPU:1 @together=bees")
		second(c, "foreign ant", "CPU:1 name=e1 @together=ants", of("foreign"))
		second(c, "lost bee", "CPU:1 name=e1 @together=bees")
		c.expect("second ant: e2", "second bee: w1", "foreign ant: e1", "lost bee: waits")
		c.end("bee", "second bee")
		c.expect("lost bee: e1")
	})
}

func TestApartByTopology(t *testing.T) {
	forEachPair(t, func(c *cluster, first, second starter) {
		first(c, "wide", "CPU:1 name=e1 @apart=cats @topology=zone")
		second(c, "narrow", "CPU:1 @apart=cats")
		second(c, "third", "CPU:1 @apart=cats @topology=zone")
		c.expect("narrow: w1", "third: waits")
	})
}

func TestTogetherByTopology(t *testing.T) {
	forEachPair(t, func(c *cluster, first, second starter) {
		first(c, "ant", "CPU:4 name=e1 @together=ants")
		second(c, "narrow", "CPU:2 @together=ants")
		c.expect("narrow: waits")
		second(c, "wide", "CPU:2 @together=ants @topology=zone")
		second(c, "overflow", "CPU:3 @together=ants @topology=zone")
		c.expect("wide: e2", "narrow: e2", "overflow: waits")
	})
}

func TestGroupStaysWithinOneDomain(t *testing.T) {
	c := newCluster(t, zoned...)
	c.group("g", "CPU:4 name=e1 | CPU:4 @topology=zone")
	c.expect("g: e1 e2")
	c.kill("e2")
	c.expect("g: e1 -")
	c.join("e3 CPU:4 ray.io/zone=east")
	c.expect("g: e1 e3")
}

func TestBundlesOfOneGroupUnderOneName(t *testing.T) {
	c := newCluster(t, zoned...)
	c.group("aloof", "CPU:1 name=e1 @apart=cats | CPU:1 name=e1 @apart=cats")
	c.groupAs("close", resources.Spread, "CPU:1 name=w1 @together=ants | CPU:1 @together=ants")
	c.expect("aloof: e1 e1", "close: w1 w1")
}

func TestAmbiguousTopologyIsAnError(t *testing.T) {
	c := newCluster(t, "a CPU:4 ray.io/zone=east", "b CPU:4 example.com/zone=west")
	const why = "example.com/zone and ray.io/zone"
	c.task("task", "CPU:1 @topology=zone")
	c.expectFailure("task", why)
	c.actor("actor", "CPU:1 @topology=zone")
	c.expectFailure("actor", why)
	err := c.createGroup("group", resources.Pack, "CPU:1 @topology=zone")
	c.assert(err != nil && strings.Contains(err.Error(), why), "the group gave %v", err)
}
