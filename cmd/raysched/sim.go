package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/stock"
	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/integration/sim"
	"github.com/raysched/raysched/integration/sim/report"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/clusterfile"
)

type simFlags struct {
	set                       *pflag.FlagSet
	address, from, cluster    string
	gpuNodes, infeasibleAfter string
	html                      string
	json, all                 bool
	seed                      uint64
	speed, fill               float64
}

func newSimCommand() *cobra.Command {
	var flags simFlags
	command := &cobra.Command{
		Use:   "sim SCENARIO",
		Short: "Play a scenario in virtual time, or against a daemon",
		Long: `Play a scenario in virtual time, on the daemon's own scheduler, until nothing more can change.

SCENARIO is YAML or JSON with node_types, work, faults and expectations, or a pod list in the
CSV format of Alibaba's openb trace. The exit status is 1 if an expectation fails, or if work
does not run and no expectation names its state.`,
		Example: `  raysched sim examples/half-a-group.yaml --html report.html
  raysched sim work.yaml --cluster raycluster.yaml --gpu-nodes reserved
  raysched sim work.yaml --from head.example:6379
  raysched sim work.yaml --address 127.0.0.1:6379 --speed 60
  raysched sim pods.csv --cluster nodes.csv --fill 130`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			go tuneCollector(command.Context(), usualGrowth)
			return flags.simulate(command.Context(), command.OutOrStdout(), args[0])
		},
	}
	set := command.Flags()
	flags.set = set
	set.StringVar(&flags.cluster, "cluster", "", "take the node types from this cluster file, or the nodes from an openb node list")
	set.StringVar(&flags.from, "from", "", "start from a copy of the live cluster at this host:port, raysched's or Ray's")
	set.StringVar(&flags.address, "address", "", "play in real time against the daemon at this host:port, on synthetic nodes")
	set.Float64Var(&flags.speed, "speed", 1, "with --address, how many seconds of the scenario pass in a real one")
	set.StringVar(&flags.gpuNodes, "gpu-nodes", "", `"preferred" or "reserved", as for serve, in place of the scenario's gpu_nodes`)
	set.StringVar(&flags.infeasibleAfter, "infeasible-after", "", `a duration or "never", as for serve, in place of the scenario's infeasible_after`)
	set.Uint64Var(&flags.seed, "seed", 0, "in place of the scenario's seed")
	set.Float64Var(&flags.fill, "fill", 0, "ignore a trace's times, and submit its pods at random until they ask for this percentage of the GPUs")
	set.BoolVar(&flags.json, "json", false, "print JSON")
	set.StringVar(&flags.html, "html", "", "also write a report with timelines and charts to this file")
	set.BoolVar(&flags.all, "all", false, "list all work and every explanation")
	for _, daemonsOwn := range []string{"from", "gpu-nodes", "infeasible-after"} {
		command.MarkFlagsMutuallyExclusive("address", daemonsOwn)
	}
	return command
}

func (f *simFlags) simulate(ctx context.Context, out io.Writer, path string) error {
	s, err := f.load(ctx, path)
	if err != nil {
		return err
	}
	progress := newSimProgress()
	result, err := f.play(ctx, s, sim.Options{Timeline: f.html != "", Progress: progress.show})
	progress.clear()
	if err != nil {
		return err
	}
	if f.json {
		err = report.JSON(out, result)
	} else {
		printSimulation(out, path, result, f.all)
	}
	if err == nil && f.html != "" {
		err = writePage(f.html, filepath.Base(path), result)
	}
	if err == nil && !result.OK {
		return exitStatus(exitNotRun)
	}
	return err
}

func (f *simFlags) play(ctx context.Context, s *scenario.Scenario, options sim.Options) (*sim.Result, error) {
	switch {
	case f.address == "" && f.set.Changed("speed"):
		return nil, errors.New("--speed goes with --address; virtual time passes as fast as it can")
	case f.address == "":
		return sim.Run(ctx, s, options)
	case !(f.speed > 0) || math.IsInf(f.speed, 0):
		return nil, fmt.Errorf("--speed takes a positive number, not %g", f.speed)
	}
	// The driver would wait for an absent daemon; this says at once what is wrong.
	addresses := strings.Split(f.address, ",")
	err := (&clientFlags{address: addresses[0]}).call(ctx, func(ctx context.Context, daemon apipb.SchedulerClient) error {
		_, err := daemon.Status(ctx, &apipb.StatusRequest{Limit: 1})
		return err
	})
	if err != nil {
		return nil, err
	}
	security, err := transport.FromEnvironment()
	if err != nil {
		return nil, err
	}
	return sim.RunLive(ctx, s, sim.Target{Addresses: addresses, Security: security, Speed: f.speed}, options)
}

func isTrace(path string) bool { return strings.EqualFold(filepath.Ext(path), ".csv") }

func (f *simFlags) load(ctx context.Context, path string) (*scenario.Scenario, error) {
	base, err := f.loadBase(ctx)
	if err != nil {
		return nil, err
	}
	load := scenario.Load
	switch {
	case isTrace(path) && len(base.Types)+len(base.Nodes) == 0:
		return nil, errors.New("a trace has no nodes of its own; pass --cluster with a node list or a cluster file")
	case isTrace(path):
		load = scenario.Trace
	case f.set.Changed("fill"):
		return nil, errors.New("--fill goes with a trace, whose name ends in .csv")
	}
	s, err := load(path, base)
	if err != nil {
		return nil, err
	}
	return s, f.override(s)
}

func (f *simFlags) loadBase(ctx context.Context) (base scenario.Base, err error) {
	if isTrace(f.cluster) && f.from != "" {
		return base, errors.New("--from and a node list each give the nodes; pass one of them")
	}
	if isTrace(f.cluster) {
		return scenario.TraceNodes(f.cluster)
	}
	if f.from != "" {
		err = (&clientFlags{address: f.from}).connect(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
			facts, _, err := stock.Read(ctx, conn)
			if err == nil {
				base = scenario.FromFacts(facts)
			}
			return err
		})
	}
	if err == nil && f.cluster != "" {
		base.Cluster, err = clusterfile.Load(f.cluster)
	}
	return base, err
}

func (f *simFlags) override(s *scenario.Scenario) (err error) {
	if f.set.Changed("seed") {
		s.Seed = f.seed
	}
	if f.set.Changed("gpu-nodes") {
		if s.ReserveGPUNodes, err = parseGPUNodes(f.gpuNodes); err != nil {
			return err
		}
	}
	if f.set.Changed("infeasible-after") {
		settings, err := parseInfeasibleAfter(f.infeasibleAfter)
		if err != nil {
			return err
		}
		s.EarlyExit = &settings
	}
	switch {
	case !f.set.Changed("fill"):
		return nil
	case !(f.fill > 0):
		return fmt.Errorf("--fill takes a positive percentage, not %g", f.fill)
	}
	if err := s.Fill(f.fill); err != nil {
		return fmt.Errorf("--fill: %w", err)
	}
	return nil
}

func writePage(path, title string, result *sim.Result) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(report.HTML(file, title, result), file.Close())
}
