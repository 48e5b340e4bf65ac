package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/apipb"
)

func newMembersCommand() *cobra.Command {
	command := newMembersList("members", "List, add and remove replicas, and hand over leadership")
	command.Example = `  raysched members
  raysched members add 10.0.0.4:6379
  raysched members remove 10.0.0.1:6379
  raysched members hand-over`
	handOverCommand := newMembersChange("hand-over [ADDRESS]", "Make another replica the leader", cobra.MaximumNArgs(1), handOver)
	handOverCommand.Aliases = []string{"transfer"}
	command.AddCommand(
		newMembersList("list", "List the replicas; this needs no leader"),
		newMembersChange("add ADDRESS", "Admit a replica that was started empty, with --peers, and wait until it votes", cobra.ExactArgs(1), addMember),
		newMembersChange("remove ADDRESS", "Take a replica out of the cluster", cobra.ExactArgs(1), removeMember),
		handOverCommand,
	)
	return command
}

func newMembersList(use, short string) *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return showMembers(command, &flags) },
	}
	flags.register(command)
	return command
}

func newMembersChange(use, short string, args cobra.PositionalArgs, change func(context.Context, *grpc.ClientConn, *apipb.MemberRequest) error) *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(command *cobra.Command, args []string) error {
			request := &apipb.MemberRequest{}
			if len(args) > 0 {
				request.Address = args[0]
			}
			err := flags.connectAtLength(command.Context(), func(ctx context.Context, conn *grpc.ClientConn) error {
				return change(ctx, conn, request)
			})
			if err != nil {
				return err
			}
			return showMembers(command, &flags)
		},
	}
	flags.register(command)
	return command
}

func addMember(ctx context.Context, conn *grpc.ClientConn, request *apipb.MemberRequest) error {
	_, err := apipb.NewAdminClient(conn).AddMember(ctx, request)
	return err
}

func removeMember(ctx context.Context, conn *grpc.ClientConn, request *apipb.MemberRequest) error {
	// A leader that removed itself would leave the others to an election. If none can
	// take over, the removal says why.
	if leader, err := awaitLeader(ctx, conn, ""); err == nil && leader == request.Address {
		_ = handOver(ctx, conn, &apipb.MemberRequest{})
	}
	_, err := apipb.NewAdminClient(conn).RemoveMember(ctx, request)
	return err
}

func handOver(ctx context.Context, conn *grpc.ClientConn, request *apipb.MemberRequest) error {
	former, err := awaitLeader(ctx, conn, "")
	if err != nil || former == request.Address {
		return err
	}
	// By way of a follower, success can take the answer with it.
	if _, err := apipb.NewAdminClient(conn).HandOver(ctx, request); err != nil && status.Code(err) != codes.Unavailable {
		return err
	}
	leader, err := awaitLeader(ctx, conn, former)
	if err == nil && request.Address != "" && leader != request.Address {
		return fmt.Errorf("%s won the election, and not %s", leader, request.Address)
	}
	return err
}

func showMembers(command *cobra.Command, flags *clientFlags) error {
	var members *apipb.ListMembersReply
	err := flags.connect(command.Context(), func(ctx context.Context, conn *grpc.ClientConn) (err error) {
		members, err = apipb.NewMembersClient(conn).ListMembers(ctx, &apipb.ListMembersRequest{})
		return err
	})
	if stranded, ok := errors.AsType[*strandedError](err); ok {
		members = stranded.members
	} else if err != nil {
		return err
	}
	out := command.OutOrStdout()
	if flags.json {
		return printMessage(out, members)
	}
	if members.Leader == "" {
		fmt.Fprintf(out, "No leader, %s\n", plural(len(members.Replicas), "replica"))
	} else {
		fmt.Fprintf(out, "Leader %s, %s\n", members.Leader, plural(len(members.Replicas), "replica"))
	}
	printReplicas(out, members.Replicas)
	return nil
}

func printReplicas(out io.Writer, replicas []*apipb.Replica) {
	rows := newTable("REPLICA", "ROLE", "LOG", "TROUBLE")
	for _, r := range replicas {
		rows.add(r.Address, r.Role, fmt.Sprint(r.LastIndex), r.Trouble)
	}
	rows.print(out, 0)
}
