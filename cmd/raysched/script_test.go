package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"raysched": main}) }

// TestScripts runs the command as a process of its own. $CLUSTER is the address of a
// daemon whose one node is reserved by group "trainer", so that task "load" is blocked.
func TestScripts(t *testing.T) {
	cpu := integration.Amounts{"CPU": 1}
	c := integration.Start(t, integration.Nodes("cpu", 1, cpu))
	job := c.Job()
	job.Group("trainer", integration.Bundles(resources.Pack, cpu)).AwaitRunning()
	job.Task("load", integration.Needs(cpu))
	c.Await(func() error {
		if len(c.Status().Queue) == 0 {
			return errors.New("the task is not queued")
		}
		return nil
	})
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("CLUSTER", c.Addresses()[0])
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command and checks its status: "exits 2 raysched status".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d", status)
	}
}
