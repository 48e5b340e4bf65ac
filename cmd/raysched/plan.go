package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
	"github.com/raysched/raysched/scheduler/diagnosis"
	"github.com/raysched/raysched/scheduler/policy"
)

func newPlanCommand() *cobra.Command {
	var flags clientFlags
	var work proposalFlags
	var cluster string
	command := &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Say whether and where work would fit",
		Long: `Say whether work would fit, on which nodes, and if not, what is missing. Nothing changes.

The work is given by flags, or as the "work" list of a scenario FILE. It is tried on the live
cluster or, with --cluster, on the empty cluster that a file describes. Nodes are added as far
as the node types allow. The exit status is 1 if any of the work does not fit.`,
		Example: `  raysched plan --resources CPU=8,GPU=1,memory=32Gi --selector ray.io/accelerator-type=A100
  raysched plan --bundle CPU=4 --bundle 6:CPU=4,GPU=1 --strategy STRICT_SPREAD
  raysched plan work.yaml --cluster raycluster.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			request, err := work.request(command, args)
			if err != nil {
				return err
			}
			var reply *apipb.PlanReply
			if cluster != "" {
				reply, err = planOnFile(cluster, request)
			} else {
				err = flags.call(command.Context(), func(ctx context.Context, daemon apipb.SchedulerClient) (err error) {
					reply, err = daemon.Plan(ctx, request)
					return err
				})
			}
			if err != nil {
				return err
			}
			return reportPlan(command.OutOrStdout(), reply, flags.json)
		},
	}
	flags.register(command)
	work.register(command)
	command.Flags().StringVar(&cluster, "cluster", "", "try the work on this cluster file instead of a live cluster")
	command.MarkFlagsMutuallyExclusive("cluster", "address")
	return command
}

func planOnFile(path string, request *apipb.PlanRequest) (*apipb.PlanReply, error) {
	cluster, err := clusterfile.Load(path)
	if err != nil {
		return nil, err
	}
	return api.Plan(diagnosis.AtStart(cluster, policy.DefaultConfig()), request)
}

func reportPlan(out io.Writer, reply *apipb.PlanReply, asJSON bool) error {
	if !asJSON {
		for _, p := range reply.Work {
			printProspect(out, p)
		}
	} else if err := printMessage(out, reply); err != nil {
		return err
	}
	if !reply.Fits {
		return exitStatus(exitNotRun)
	}
	return nil
}

func printProspect(out io.Writer, p *apipb.Prospect) {
	subject := strings.TrimSpace(p.Kind + " " + resources.Printable(p.Name))
	if placed := len(p.Placed); placed > 0 {
		var nodes []string
		for _, one := range p.Placed {
			nodes = append(nodes, one.Nodes...)
		}
		if p.Count > 1 {
			subject = fmt.Sprintf("%d of %d × %s", placed, p.Count, subject)
		}
		fmt.Fprintf(out, "Fits: %s (%s) on %s.\n", subject, resources.Printable(p.Asks), describeNodes(nodes))
	}
	if len(p.Launched) > 0 {
		fmt.Fprintf(out, "  %s must be launched first: %s.\n", plural(len(p.Launched), "node"), describeNodes(p.Launched))
	}
	if p.Rest != nil {
		fmt.Fprint(out, "Does not fit: ", formatDiagnosis(p.Rest))
	}
}

// describeNodes folds repeats: "a ×2, b".
func describeNodes(nodes []string) string {
	counts := map[string]int{}
	distinct := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		counts[node]++
		return counts[node] > 1
	})
	for i, node := range distinct {
		distinct[i] = resources.Printable(node)
		if counts[node] > 1 {
			distinct[i] += fmt.Sprintf(" ×%d", counts[node])
		}
	}
	return abridge(distinct, ", ")
}
