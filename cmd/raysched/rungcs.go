package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/dropin"
	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/integration/launch"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const gcsServerCommand = "gcs-server"

const localOnlyNotice = `raysched: this cluster has neither a token nor TLS, so only this machine can join it.
To let others in, set RAY_AUTH_MODE=token or RAY_USE_TLS=1, or use: raysched run --allow-unauthenticated -- ...`

// newGCSServerCommand is what a Ray head node starts under `raysched run`. Until it
// is ready, its output reaches the user through the hook.
func newGCSServerCommand() *cobra.Command {
	return &cobra.Command{
		Use:                gcsServerCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			signal.Ignore(os.Interrupt) // an interrupt is for the program, which may carry on
			daemon, err := startGCSServer(args)
			if err != nil {
				fmt.Println(err)
				return exitStatus(exitBadInput)
			}
			context.AfterFunc(command.Context(), func() { _ = daemon.Close() }) // Wait returns the same error
			return daemon.Wait()
		},
	}
}

func startGCSServer(args []string) (*gcs.Daemon, error) {
	var ray dropin.Flags
	config, err := gcsServerConfig(&ray, args)
	if err == nil {
		err = logTo(ray.Stdout, ray.Stderr)
	}
	if err != nil {
		return nil, err
	}
	daemon, err := gcs.Start(config)
	if err != nil {
		return nil, fmt.Errorf("raysched did not start: %w", err)
	}
	if err := ray.Announce(daemon.Address()); err != nil {
		return nil, cmp.Or(err, daemon.Close())
	}
	config.Logger.Info("raysched started in place of gcs_server", "listen", daemon.Address(), "http", daemon.HTTPAddress(), "data", config.DataDir)
	if config.Reach == gcs.ReachMachine && ray.ExpectsOtherMachines() {
		fmt.Println(localOnlyNotice)
	}
	fmt.Println(launch.Ready)
	return daemon, unix.Dup2(unix.Stderr, unix.Stdout) // the hook reads to the end
}

func gcsServerConfig(ray *dropin.Flags, args []string) (gcs.Config, error) {
	set := pflag.NewFlagSet(gcsServerCommand, pflag.ContinueOnError)
	ours := newServeFlags(set)
	ray.Register(set)
	rayRelease := set.String("ray-release", "", "")
	unparsed := set.Parse(args)
	// Another release explains a flag that we do not know.
	if err := cmp.Or(release.Check(*rayRelease), unparsed); err != nil {
		return gcs.Config{}, err
	}
	settings, err := ray.Settings()
	if err != nil {
		return gcs.Config{}, err
	}
	// Ray takes this switch from either place; the daemon looks in the environment.
	if err := os.Setenv(diagnosis.EarlyExitVariable, settings.Text("enable_infeasible_task_early_exit")); err != nil {
		return gcs.Config{}, err
	}
	ours.config.DataDir = "." // there is no need for a default: Apply sets it
	config, err := ours.resolve()
	if err == nil {
		err = ray.Apply(&config, settings)
	}
	return config, err
}

// logTo sends the log and any crash to the files that Ray has named, if it has.
func logTo(log, crashes string) error {
	return cmp.Or(
		withLogFile(log, func(f *os.File) error { return unix.Dup2(int(f.Fd()), unix.Stderr) }),
		withLogFile(crashes, func(f *os.File) error { return debug.SetCrashOutput(f, debug.CrashOptions{}) }),
	)
}

func withLogFile(path string, use func(*os.File) error) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}
