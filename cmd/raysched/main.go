// Command raysched is a control plane and scheduler for Ray clusters.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	exitFine     = 0
	exitNotRun   = 1 // some work did not or would not run
	exitBadInput = 2 // bad input, or no daemon
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := newRootCommand().ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "raysched:", err)
		return exitBadInput
	}
	return exitFine
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "raysched",
		Short:         "A control plane and scheduler for Ray clusters",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newServeCommand(),
		newStatusCommand(),
		newWhyCommand(),
		newPlanCommand(),
		newRunCommand(),
		newSimCommand(),
		newGCSServerCommand(),
		newDashboardCommand(),
		newRayletsCommand(),
		newBenchCommand(),
		newMembersCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newForwardCommand(),
	)
	return root
}
