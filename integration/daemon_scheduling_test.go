package integration_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
)

func TestARestartAtEachStepOfACommitFinishesIt(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]raylet.Fault{
		"before a prepare": {Call: raylet.Prepare},
		"after a prepare":  {Call: raylet.Prepare, After: true},
		"before a commit":  {Call: raylet.Commit},
		"after a commit":   {Call: raylet.Commit, After: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cpu := integration.Amounts{"CPU": 1}
			c := integration.Start(t, integration.Nodes("cpu", 2, cpu))
			fault.Effect = raylet.Stall
			stall := c.Node("cpu-1").Inject(fault)
			group := c.Job().Group("pair", integration.Bundles(resources.StrictSpread, cpu, cpu))
			<-stall.Struck()
			c.Restart()
			stall.Heal()
			group.AwaitRunningOn("cpu-0", "cpu-1")
			c.AwaitCleanBooks()
		})
	}
}

func TestARestartFinishesARemoval(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 1}
	c := integration.Start(t, integration.Nodes("cpu", 1, cpu))
	job := c.Job()
	first := job.Group("first", integration.Bundles(resources.Pack, cpu))
	first.AwaitRunning()
	second := job.Group("second", integration.Bundles(resources.Pack, cpu))
	lost := c.Node("cpu-0").Inject(raylet.Fault{Call: raylet.Cancel, Effect: raylet.Refuse})
	first.End()
	<-lost.Struck()
	c.Replicas()[0].Stop()
	lost.Heal()
	c.Replicas()[0].Start()
	second.AwaitRunning()
	c.AwaitCleanBooks()
}

func TestWorkThatANodeRefusesGoesElsewhere(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 1}
	c := integration.Start(t, integration.Nodes("cpu", 2, integration.Amounts{"CPU": 4}))
	c.Node("cpu-0").Inject(raylet.Fault{Call: raylet.Prepare, Effect: raylet.Refuse})
	c.Node("cpu-0").Inject(raylet.Fault{Call: raylet.Lease, Effect: raylet.Refuse})
	job := c.Job()
	job.Group("group", integration.Bundles(resources.Spread, cpu, cpu)).AwaitRunningOn("cpu-1", "cpu-1")
	job.Actor("actor", integration.Needs(cpu)).AwaitRunningOn("cpu-1")
	job.Task("task", integration.Needs(cpu)).AwaitRunningOn("cpu-1")
	c.AwaitCleanBooks()
}

func TestWorkWaitsForTasksThatRayletsPlaced(t *testing.T) {
	t.Parallel()
	cpu := integration.Amounts{"CPU": 2}
	c := integration.Start(t, integration.Nodes("cpu", 1, cpu))
	release, err := c.Node("cpu-0").Occupy(cpu.Vector())
	if err != nil {
		t.Fatal(err)
	}
	group := c.Job().Group("later", integration.Bundles(resources.Pack, cpu))
	c.Await(func() error {
		if s := c.Status(); s.Counts.Queued != 1 || s.Resources[0].Used != 2 {
			return fmt.Errorf("the group is not queued behind the tasks: %v", s)
		}
		return nil
	})
	release()
	group.AwaitRunningOn("cpu-0")
}

func TestKeysAndValuesOutliveARestart(t *testing.T) {
	t.Parallel()
	c := integration.Start(t)
	kv, other := c.Client.KV("ns"), c.Client.KV("n")
	large := bytes.Repeat([]byte("0123456789"), 2<<20) // spans several log entries, and causes a snapshot
	expect := func(want bool) func(bool, error) {
		return func(got bool, err error) {
			t.Helper()
			if err != nil || got != want {
				t.Fatalf("got %v, %v; want %v", got, err, want)
			}
		}
	}
	expect(true)(kv.Put(c.Context(), "large", large))
	expect(true)(kv.Put(c.Context(), "small", []byte("old")))
	expect(false)(kv.Put(c.Context(), "small", []byte("new")))
	expect(false)(kv.Add(c.Context(), "small", []byte("ignored")))
	expect(true)(kv.Add(c.Context(), "gone", nil))
	expect(true)(kv.Delete(c.Context(), "gone"))
	expect(true)(other.Put(c.Context(), "ssmall", []byte("elsewhere")))

	c.Restart()
	if keys, err := kv.Keys(c.Context(), ""); err != nil || !slices.Equal(keys, []string{"large", "small"}) {
		t.Fatalf("the keys are %q, %v", keys, err)
	}
	for key, want := range map[string][]byte{"large": large, "small": []byte("new")} {
		if got, err := kv.Get(c.Context(), key); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has %d bytes, %v; want %d", key, len(got), err, len(want))
		}
	}
}
