package integration_test

import (
	"strings"
	"testing"

	"github.com/raysched/raysched/gcs"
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

func TestWorkArrivesInTheOrderSubmitted(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 1}
	job := integration.Start(t, integration.Nodes("cpu", 1, cpu)).Job()
	queue := []*integration.Work{
		job.Task("a", integration.Needs(cpu)), job.Actor("b", integration.Needs(cpu)),
		job.Task("c", integration.Needs(cpu)), job.Group("d", integration.Bundles(resources.Pack, cpu)),
	}
	for _, work := range queue {
		work.AwaitRunningOn("cpu-0")
		work.End()
	}
}

func TestInfeasibleWorkFailsWithItsCause(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 1}
	job := integration.Start(t, integration.Nodes("cpu", 1, cpu), integration.Daemon(func(c *gcs.Config) { c.Diagnosis.EarlyExit = true })).Job()
	picky := integration.Needs(cpu)
	picky.Where = integration.Selector(map[string]string{"zone": "north"})
	for cause, work := range map[string]*integration.Work{
		"north": job.Task("picky", picky),
		"GPU":   job.Group("greedy", integration.Bundles(resources.Pack, integration.Amounts{"GPU": 1})),
	} {
		if message := work.AwaitFailure(); !strings.Contains(message, cause) {
			t.Errorf("%q does not name %s", message, cause)
		}
	}
}

func TestRunReturnsTheFirstFailure(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 1}
	err := integration.Run(func(c *integration.Cluster) {
		c.Job().Actor("worker", integration.Needs(cpu)).AwaitRunningOn("gpu-0")
		t.Error("the function went on after a failure")
	}, integration.Nodes("cpu", 1, cpu))
	if want := "worker runs on [cpu-0], not on [gpu-0]"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}
