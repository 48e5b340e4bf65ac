package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
)

// statusRows is how many entries of each list are shown without --all.
const statusRows = 20

func newStatusCommand() *cobra.Command {
	var flags clientFlags
	var all, watching bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the replicas, the nodes, who holds what, and the queue",
		Example: "  raysched status --watch\n  raysched status --json | jq .leader",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			report := func(out io.Writer) error { return reportStatus(command.Context(), out, flags, all) }
			if watching {
				return watch(command.Context(), command.OutOrStdout(), command.ErrOrStderr(), report)
			}
			return report(command.OutOrStdout())
		},
	}
	flags.register(command)
	command.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list everything, not the first %d of each kind", statusRows))
	command.Flags().BoolVarP(&watching, "watch", "w", false, fmt.Sprintf("show it again every %s, until interrupted", watchPeriod))
	return command
}

func reportStatus(ctx context.Context, out io.Writer, flags clientFlags, all bool) error {
	request := &apipb.StatusRequest{}
	if !all && !flags.json {
		request.Limit = statusRows
	}
	return flags.call(ctx, func(ctx context.Context, api apipb.SchedulerClient) error {
		reply, err := api.Status(ctx, request)
		if err != nil {
			return err
		}
		if flags.json {
			return printMessage(out, reply)
		}
		printStatus(out, reply)
		return nil
	})
}

func printStatus(out io.Writer, s *apipb.StatusReply) {
	c := s.Counts
	fmt.Fprintf(out, "Leader %s, %s; %s, %s, %s, %s, %d queued\n", s.Leader, plural(len(s.Replicas), "replica"),
		plural(int(c.Nodes), "node"), plural(int(c.Jobs), "job"), plural(int(c.Groups), "group"), plural(int(c.Actors), "actor"), c.Queued)
	if len(s.Replicas) > 1 {
		printReplicas(out, s.Replicas)
	}

	usage := newTable("RESOURCE", "TOTAL", "USED", "RESERVED, IDLE", "FREE")
	for _, u := range s.Resources {
		format := func(units float64) string { return resources.FormatUnits(u.Resource, units) }
		usage.add(u.Resource, format(u.Total), format(u.Used), format(u.ReservedIdle), format(u.Free))
	}
	usage.print(out, 0)

	nodes := newTable("NODE", "STATE", "FREE")
	for _, n := range s.Nodes {
		nodes.add(n.Name, n.State, describeFree(n.Resources))
	}
	nodes.print(out, int(c.Nodes))

	groups := newTable("GROUP", "JOB", "AGE", "STATE", "STRATEGY", "BUNDLES")
	for _, g := range s.Groups {
		groups.add(g.Work.Name, g.Work.Job, age(g.Work), g.State, g.Strategy, describeBundles(g.Bundles))
	}
	groups.print(out, int(c.Groups))

	running := newTable("RUNNING", "JOB", "AGE", "NODE", "HOLDS")
	for _, p := range s.Running {
		holds := describeAmounts(p.Resources)
		if p.Group != nil {
			holds += fmt.Sprintf(" in bundle %d of %s", p.Bundle, p.Group.Name)
		}
		running.add(p.Work.Kind+" "+p.Work.Name, p.Work.Job, age(p.Work), p.Node, holds)
	}
	running.print(out, int(c.Actors+c.Tasks))

	queue := newTable("QUEUED", "COUNT", "JOB", "AGE", "VERDICT", "ASKS FOR")
	for _, q := range s.Queue {
		queue.add(q.Work.Kind+" "+q.Work.Name, fmt.Sprint(q.Count), q.Work.Job, age(q.Work), q.Verdict, q.Asks)
	}
	queue.print(out, 0)
	if len(s.NodesNeeded) > 0 {
		fmt.Fprint(out, "\n", describeNeeded(s.NodesNeeded))
	}
}

func describeFree(usage []*apipb.Usage) string {
	var parts []string
	for _, u := range usage {
		if u.Resource != resources.ObjectStoreMemory {
			parts = append(parts, resources.FormatUnits(u.Resource, u.Free)+" of "+resources.Format(u.Resource, u.Total))
		}
	}
	return strings.Join(parts, ", ")
}
