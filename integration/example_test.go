package integration_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// A group takes every CPU, and a task outside it is told so. In a test, use
// integration.Start(t, …) in place of Run.
func Example() {
	node := integration.Amounts{"CPU": 4, "GPU": 1}
	err := integration.Run(func(c *integration.Cluster) {
		job := c.Job()
		trainer := job.Group("trainer", integration.Bundles(resources.Pack, node, node))
		trainer.AwaitRunningOn("gpu-0", "gpu-1")

		task := job.Task("read-data", integration.Needs(integration.Amounts{"CPU": 1}))
		why := task.AwaitVerdict(diagnosis.Blocked)
		fmt.Println(why.Reason, why.Holders[0].Work.Name)

		c.AddNodes("cpu", 1, integration.Amounts{"CPU": 2})
		fmt.Println(task.AwaitRunning())
	}, integration.Nodes("gpu", 2, node))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// own-group trainer
	// [cpu-0]
}

// A node dies between the two phases of a group's commit, and nothing leaks.
func ExampleCluster_Node() {
	node := integration.Amounts{"GPU": 1}
	err := integration.Run(func(c *integration.Cluster) {
		c.Node("gpu-0").Inject(raylet.Fault{Call: raylet.Commit, Effect: raylet.Die})
		trainer := c.Job().Group("trainer", integration.Bundles(resources.StrictSpread, node, node))
		<-c.Node("gpu-0").Done()

		c.AddNodes("gpu", 1, node)
		fmt.Println(slices.Sorted(slices.Values(trainer.AwaitRunning())))
		c.AwaitCleanBooks()
	}, integration.Nodes("gpu", 2, node))
	if err != nil {
		log.Fatal(err)
	}
	// Output: [gpu-1 gpu-2]
}

// Work outlives the leader of three replicas, and more can be placed.
func ExampleReplicas() {
	cpu := integration.Amounts{"CPU": 1}
	err := integration.Run(func(c *integration.Cluster) {
		job := c.Job()
		first := job.Actor("first", integration.Needs(cpu))
		first.AwaitRunning()

		c.Leader().Stop()
		fmt.Println(first.AwaitRunning(), job.Actor("second", integration.Needs(cpu)).AwaitRunning())
	}, integration.Replicas(3), integration.Nodes("cpu", 1, integration.Amounts{"CPU": 2}))
	if err != nil {
		log.Fatal(err)
	}
	// Output: [cpu-0] [cpu-0]
}
