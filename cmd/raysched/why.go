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
	"github.com/raysched/raysched/resources"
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

func printWhy(out io.Writer, reply *apipb.WhyReply) {
	var counts []string
	for _, verdict := range diagnosis.Verdicts {
		if count := reply.Counts[string(verdict)]; count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, verdict))
		}
	}
	var paragraphs []string
	for _, d := range reply.Diagnoses {
		paragraphs = append(paragraphs, formatDiagnosis(d))
	}
	switch total := strings.Join(counts, ", "); {
	case len(paragraphs) == 0:
		paragraphs = append(paragraphs, "Nothing is waiting.\n")
	case reply.Omitted > 0 && total == "":
		paragraphs = append(paragraphs, fmt.Sprintf("%d more are not shown; --limit shows them.\n", reply.Omitted))
	case reply.Omitted > 0:
		paragraphs = append(paragraphs, fmt.Sprintf("In all: %s. %d are not shown; ask by name, or raise --limit.\n", total, reply.Omitted))
	case len(paragraphs) > 1 && total != "":
		paragraphs = append(paragraphs, fmt.Sprintf("In all: %s.\n", total))
	}
	if len(reply.NodesNeeded) > 0 {
		paragraphs = append(paragraphs, describeNeeded(reply.NodesNeeded))
	}
	if len(reply.Unseen) > 0 {
		paragraphs = append(paragraphs, "This cluster runs Ray's own GCS, which does not tell everything:\n  "+strings.Join(reply.Unseen, "\n  ")+"\n")
	}
	fmt.Fprint(out, strings.Join(paragraphs, "\n"))
}

// formatDiagnosis returns the headline, and the details under it.
func formatDiagnosis(d *apipb.Diagnosis) string {
	var text strings.Builder
	fmt.Fprintln(&text, resources.Printable(d.Headline))
	section := func(heading string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(&text, "  %-9s %s\n", heading, resources.Printable(line))
				heading = ""
			}
		}
	}
	verdict := d.Verdict
	if d.Reason != "" {
		verdict += " (" + d.Reason + ")"
	}
	section("Verdict", verdict+describeOwner(d.Work))
	section("Asks for", d.Asks)
	var nodes, holders []string
	for _, tally := range d.Nodes {
		nodes = append(nodes, fmt.Sprintf("%d %s", tally.Count, tally.Why))
	}
	for _, h := range d.Holders {
		holders = append(holders, describeHolder(h))
	}
	if d.OtherHolders > 0 {
		holders = append(holders, fmt.Sprintf("and %d more", d.OtherHolders))
	}
	section("Nodes", nodes...)
	section("Holders", holders...)
	section("Try", d.Changes...)
	section("Outlook", d.Fate)
	return text.String()
}

// describeOwner returns ", job 01000000, for 5m", as far as that is known.
func describeOwner(w *apipb.WorkRef) (text string) {
	if w.GetJob() != "" {
		text += ", job " + w.Job
	}
	if w.GetAgeSeconds() >= 1 {
		text += ", for " + age(w)
	}
	return text
}

func describeHolder(h *apipb.Holder) string {
	who := h.Work.GetKind() + " " + h.Work.GetName()
	if h.Count > 1 {
		who = fmt.Sprintf("%d × %s", h.Count, who)
	}
	text := fmt.Sprintf("%s: %s%s", strings.TrimSpace(who), describeAmounts(h.Holds), describeOwner(h.Work))
	if h.JobFinished {
		text += "; its job has finished"
	}
	return text
}
