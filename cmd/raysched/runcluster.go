package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration/launch"
)

// syntheticFlags are the flags of `run` that need --cluster.
type syntheticFlags struct {
	set         *pflag.FlagSet
	kills, adds []string
	stuckAfter  time.Duration
	python      string
	json        bool
}

func newSyntheticFlags() *syntheticFlags {
	f := &syntheticFlags{set: pflag.NewFlagSet("run", pflag.ContinueOnError)}
	f.set.StringArrayVar(&f.kills, "kill-node", nil, "kill a node that long after the program connects: `NODE@TIME`, such as gpu-0@30s (repeatable)")
	f.set.StringArrayVar(&f.adds, "add-node", nil, "add a node that long after the program connects: `TYPE@TIME`, such as gpu@1m (repeatable)")
	f.set.DurationVar(&f.stuckAfter, "stuck-after", 5*time.Minute, "give up when work is blocked and nothing has changed for this long; 0 is never")
	f.set.StringVar(&f.python, "python", "", "the Python that has Ray (default: the command if it is a Python, else python3)")
	f.set.BoolVar(&f.json, "json", false, "print the report as JSON, and the program's output on standard error")
	return f
}

func (f *syntheticFlags) config(daemon gcs.Config, program string) (launch.Config, error) {
	config := launch.Config{Cluster: daemon.Diagnosis.Cluster, Daemon: daemon, Python: cmp.Or(f.python, "python3"), StuckAfter: f.stuckAfter}
	if f.python == "" && strings.HasPrefix(filepath.Base(program), "python") {
		config.Python = program
	}
	if f.stuckAfter < 0 {
		return config, fmt.Errorf("--stuck-after cannot be negative, as %s is", f.stuckAfter)
	}
	for _, kill := range f.kills {
		node, at, err := parseTimed(kill)
		if err != nil {
			return config, fmt.Errorf("--kill-node takes NODE@TIME, such as gpu-0@30s: %w", err)
		}
		config.Faults = append(config.Faults, launch.Fault{At: at, Kill: node})
	}
	for _, add := range f.adds {
		nodeType, at, err := parseTimed(add)
		if err != nil {
			return config, fmt.Errorf("--add-node takes TYPE@TIME, such as gpu@1m: %w", err)
		}
		config.Faults = append(config.Faults, launch.Fault{At: at, Add: nodeType})
	}
	return config, nil
}

func parseTimed(text string) (name string, at time.Duration, err error) {
	cut := strings.LastIndexByte(text, '@')
	if at, err = time.ParseDuration(text[cut+1:]); cut < 1 || err != nil || at < 0 {
		return "", 0, fmt.Errorf("%q is not of that form", text)
	}
	return text[:cut], at, nil
}

func (f *syntheticFlags) run(ctx context.Context, daemon gcs.Config, args []string) error {
	config, err := f.config(daemon, args[0])
	if err != nil {
		return err
	}
	program := exec.Command(args[0], args[1:]...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	if f.json {
		program.Stdout = os.Stderr
	}
	report, err := launch.Run(ctx, config, program)
	if err != nil {
		return err
	}
	if !f.json {
		printRun(os.Stderr, report, f.stuckAfter)
	} else if err := printRunJSON(os.Stdout, report); err != nil {
		return err
	}
	return exitStatus(report.Status)
}
