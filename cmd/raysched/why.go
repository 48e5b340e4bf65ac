package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/gcs/stock"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

func newWhyCommand() *cobra.Command {
	var flags clientFlags
	request := &apipb.WhyRequest{}
	command := &cobra.Command{
		Use:   "why [NAME or ID]",
		Short: "Say why work is not running",
		Long: `Say why tasks, actors and placement groups are not running, and what would let them.

NAME is a group's or an actor's name, an actor's class or a task's function; ID is at
least the first four digits of an id. Without either, all waiting work is explained.
The exit status is 1 if any of it is blocked, infeasible or failed.

This also works, read-only, on a cluster that runs Ray's own GCS.`,
		Example: "  raysched why\n  raysched why train-run-7\n  raysched why --address head.example:6379 --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			request.Name = strings.ToValidUTF8(strings.Join(args, ""), "?")
			var reply *apipb.WhyReply
			err := flags.connect(command.Context(), func(ctx context.Context, conn *grpc.ClientConn) (err error) {
				reply, err = askWhy(ctx, conn, request)
				return err
			})
			if err != nil {
				return err
			}
			return reportWhy(command.OutOrStdout(), request.Name, reply, flags.json)
		},
	}
	flags.register(command)
	command.ValidArgsFunction = flags.completeQueued
	command.Flags().Uint32Var(&request.Limit, "limit", api.DefaultDiagnoses, "how many kinds of request to explain")
	return command
}

// askWhy works the answer out itself if the control plane is Ray's own.
func askWhy(ctx context.Context, conn *grpc.ClientConn, request *apipb.WhyRequest) (*apipb.WhyReply, error) {
	reply, err := apipb.NewSchedulerClient(conn).Why(ctx, request)
	if status.Code(err) != codes.Unimplemented {
		return reply, err
	}
	facts, unseen, err := stock.Read(ctx, conn)
	if status.Code(err) == codes.Unimplemented {
		return nil, fmt.Errorf("%s is neither a raysched daemon nor Ray's GCS", conn.Target())
	} else if err != nil {
		return nil, err
	}
	reply = api.Why(facts, request)
	reply.Unseen = unseen
	return reply, nil
}

func reportWhy(out io.Writer, name string, reply *apipb.WhyReply, asJSON bool) error {
	if name != "" && len(reply.Diagnoses) == 0 {
		hint := "`raysched why` lists all that waits"
		if reply.NearName != "" {
			hint = fmt.Sprintf("did you mean %q?", reply.NearName)
		}
		return fmt.Errorf("no task, actor or group has the name or id %q; %s", name, hint)
	}
	if !asJSON {
		printWhy(out, reply)
	} else if err := printMessage(out, reply); err != nil {
		return err
	}
	for verdict := range reply.Counts {
		if diagnosis.Verdict(verdict).Stuck() {
			return exitStatus(exitNotRun)
		}
	}
	return nil
}
