package integration_test

import (
	"testing"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

func TestWorkOutlivesARestart(t *testing.T) {
	t.Parallel()
	gpu, cpu := integration.Amounts{"CPU": 4, "GPU": 1}, integration.Amounts{"CPU": 1}
	c := integration.Start(t, integration.Nodes("gpu", 2, gpu), integration.Nodes("cpu", 1, cpu))
	job := c.Job()
	trainer := job.Group("trainer", integration.Bundles(resources.Pack, gpu, gpu))
	trainer.AwaitRunningOn("gpu-0", "gpu-1")
	task := job.Task("load", integration.Needs(cpu))
	task.AwaitRunningOn("cpu-0")
	worker := job.Actor("worker", trainer.Inside(gpu))
	home := worker.AwaitRunning()
	c.AwaitCleanBooks()
	task.End()

	c.Restart()
	worker.AwaitRunningOn(home...)
	c.Node(home[0]).Kill()
	c.AddNodes("gpu", 1, gpu)
	trainer.AwaitRunning()
	worker.AwaitRunning()
	trainer.End()
	c.AwaitCleanBooks()
}
