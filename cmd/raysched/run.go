package main

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raysched/raysched/integration/launch"
)

// daemonFlags are those of `serve` that `run` takes too.
var daemonFlags = []string{"allow-unauthenticated", "gpu-nodes", "http", "infeasible-after", "log-level"}

func newRunCommand() *cobra.Command {
	serveSet := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	daemon := newServeFlags(serveSet)
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run an unmodified Ray program, or a Ray head node, on raysched",
		Example: `  raysched run -- python job.py
  raysched run -- ray start --head`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("run needs a command, as in: raysched run -- python job.py")
			}
			daemon.config.DataDir = "." // there is no need for a default
			if _, err := daemon.resolve(); err != nil {
				return err
			}
			return runDropIn(command.Flags(), args)
		},
	}
	command.Flags().SetInterspersed(false)
	serveSet.VisitAll(func(flag *pflag.Flag) {
		if slices.Contains(daemonFlags, flag.Name) {
			command.Flags().AddFlag(flag)
		}
	})
	return command
}

// runDropIn becomes the command, which so keeps its own signals, terminal and exit
// status. The daemon starts when Ray would start gcs_server.
func runDropIn(set *pflag.FlagSet, args []string) error {
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	gcsServer := []string{self, gcsServerCommand}
	set.Visit(func(flag *pflag.Flag) { gcsServer = append(gcsServer, "--"+flag.Name+"="+flag.Value.String()) })
	if err := launch.Hook(gcsServer); err != nil {
		return err
	}
	return &os.PathError{Op: "run", Path: program, Err: syscall.Exec(program, args, os.Environ())}
}
