// Command raysched is a control plane and scheduler for Ray clusters.
//
// This package is flags, output and wiring; the rules live in the packages that it calls.
// Each command has a file of its name, and one ending in "report" if it has much to print.
//
// Every command takes its flags from the environment too, and but for run exits with one
// of the three statuses below. Users' text reaches the terminal only as text, and a pipe
// gets no escapes.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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
		printError(os.Stderr, err)
		return exitBadInput
	}
	return exitFine
}

func printError(out io.Writer, err error) {
	fmt.Fprintln(out, terminalOf(out).paint(red, "raysched:"), err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "raysched",
		Short: "A control plane and scheduler for Ray clusters",
		Long: `raysched is a control plane and scheduler for Ray clusters.

The exit status is 0 if all is fine, 1 if some work did not or would not run, and 2 for
bad input or no daemon.`,
		Example: `  raysched run -- python job.py    # a Ray program, on raysched
  raysched status --watch          # who holds what
  raysched why                     # why work is not running`,
		Version:           describeVersion(),
		PersistentPreRunE: readEnvironment,
		SilenceUsage:      true,
		SilenceErrors:     true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run a cluster:", newRunCommand(), newServeCommand(), newDashboardCommand(), newForwardCommand(), newGCSServerCommand())
	group("Ask a cluster:", newStatusCommand(), newWhyCommand(), newPlanCommand())
	group("Try things on synthetic nodes:", newSimCommand(), newRayletsCommand(), newBenchCommand())
	group("Look after replicas:", newMembersCommand(), newBackupCommand(), newRestoreCommand())
	addHelp(root)
	return root
}
