package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raysched/raysched/integration/bench"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources"
)

type benchFlags struct {
	plan             bench.Plan
	addresses, peers []string
	only, stock      string
	strategy         string
	json             bool
}

// sizeFlags change the size of the chosen workloads.
var sizeFlags = []struct {
	name, usage string
	field       func(*bench.Size) *int
}{
	{"nodes", "synthetic nodes, of 64 CPUs each", func(s *bench.Size) *int { return &s.Nodes }},
	{"readers", "nodes that read every broadcast; 0 is all", func(s *bench.Size) *int { return &s.Readers }},
	{"clients", "clients, each a job of its own", func(s *bench.Size) *int { return &s.Clients }},
	{"connections", "connections that the clients share; 0 is one each", func(s *bench.Size) *int { return &s.Connections }},
	{"bundles", "bundles in a group", func(s *bench.Size) *int { return &s.Bundles }},
	{"count", "groups in the queue, or actors (and groups, in capacity) for each node", func(s *bench.Size) *int { return &s.Count }},
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench [WORKLOAD... | suite]",
		Short: "Put load on raysched, on stock Ray's GCS, or on both in turn",
		Long: "Starts raysched, and stock Ray's gcs_server if it can be found, and measures each under the same\n" +
			"synthetic nodes and clients. The exit status is 1 if the nodes' books show a leak or an\n" +
			"over-commit, or a run other than stock's does not finish. The default workload is the first:\n\n" + listWorkloads(),
		Example: "  raysched bench\n  raysched bench suite --only raysched --json",
		RunE:    f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.addresses, "address", nil, "measure the GCS at this host:port, which has no nodes, and start none")
	flags.StringVar(&f.only, "only", "", `start only "raysched" or "stock"`)
	flags.StringVar(&f.stock, "stock", "", "path of gcs_server (default: from RAY_PREFIX, or the python on PATH)")
	flags.StringSliceVar(&f.peers, "peers", nil, "start a replica of raysched at each of these addresses on this machine")
	flags.IntVar(&f.plan.Runs, "runs", 1, "runs on each server, in turn; the median is shown")
	flags.DurationVar(&f.plan.Duration, "duration", 5*time.Second, "how long to measure a workload that has no end of its own")
	flags.DurationVar(&f.plan.Warmup, "warmup", 2*time.Second, "how long to warm up")
	flags.DurationVar(&f.plan.Timeout, "timeout", 0, "give up on a run after this long (default: minutes, by workload)")
	flags.Float64Var(&f.plan.Rate, "rate", 0, "operations that arrive each second (default: as fast as the clients can)")
	for _, size := range sizeFlags {
		flags.Int(size.name, 0, size.usage)
	}
	flags.StringVar(&f.strategy, "strategy", "", "strategy of the groups")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	for _, starting := range []string{"only", "stock", "peers"} {
		command.MarkFlagsMutuallyExclusive("address", starting)
	}
	return command
}

func listWorkloads() string {
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	for _, w := range bench.Suite() {
		fmt.Fprintf(table, "  %s\t%s (%s)\n", w.Name, w.About, w.Size)
	}
	table.Flush()
	return strings.TrimRight(list.String(), "\n")
}

func (f *benchFlags) run(command *cobra.Command, names []string) (err error) {
	go tuneCollector(command.Context(), loadGrowth)
	plan := f.plan
	if plan.Servers, err = f.servers(command.Context(), command.ErrOrStderr()); err != nil {
		return err
	}
	if plan.Workloads, err = f.workloads(names, command.Flags()); err != nil {
		return err
	}
	if plan.Security, err = transport.FromEnvironment(); err != nil {
		return err
	}
	showStatus := func(string) {}
	if isatty.IsTerminal(os.Stderr.Fd()) {
		showStatus = func(status string) { fmt.Fprintf(os.Stderr, "\r\x1b[K%.79s", status) }
		plan.Progress = showStatus
	}
	report, err := bench.Run(command.Context(), plan)
	showStatus("")
	if len(report.Workloads) > 0 && f.json {
		err = errors.Join(err, printJSON(command.OutOrStdout(), report))
	} else if len(report.Workloads) > 0 {
		printBenchReport(command.OutOrStdout(), report)
	}
	if err == nil && !report.Sound() {
		return exitStatus(exitNotRun)
	}
	return err
}

func (f *benchFlags) servers(ctx context.Context, notes io.Writer) ([]bench.Server, error) {
	if len(f.addresses) > 0 {
		return []bench.Server{bench.Running(f.addresses...)}, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours := bench.Raysched(self, f.peers...)
	switch f.only = strings.ToLower(f.only); f.only {
	case bench.RayschedName:
		return []bench.Server{ours}, nil
	case bench.StockName, "":
	default:
		return nil, fmt.Errorf("--only takes %q or %q, not %q", bench.RayschedName, bench.StockName, f.only)
	}
	if f.stock == "" {
		f.stock = bench.FindStock(ctx)
	}
	const missing = "stock Ray was not found; name its gcs_server with --stock"
	switch {
	case f.stock == "" && f.only == bench.StockName:
		return nil, errors.New(missing)
	case f.stock == "":
		fmt.Fprintln(notes, missing, "to compare")
		return []bench.Server{ours}, nil
	case f.only == bench.StockName:
		return []bench.Server{bench.Stock(f.stock)}, nil
	}
	return []bench.Server{ours, bench.Stock(f.stock)}, nil
}

func (f *benchFlags) workloads(names []string, flags *pflag.FlagSet) (workloads []bench.Workload, err error) {
	if len(names) == 0 {
		workloads = bench.Suite()[:1]
	}
	for _, name := range names {
		if strings.EqualFold(name, "suite") {
			workloads = append(workloads, slices.DeleteFunc(bench.Suite(), f.cannotRun)...)
			continue
		}
		workload, err := bench.Find(name)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, workload)
	}
	for i := range workloads {
		if err := f.resize(&workloads[i].Size, flags); err != nil {
			return nil, err
		}
	}
	return workloads, nil
}

// cannotRun reports a workload of the suite that the chosen servers leave no sense in.
func (f *benchFlags) cannotRun(w bench.Workload) bool {
	onlyStock := f.only == bench.StockName
	return w.RayschedOnly && onlyStock || w.Size.Replicas > 0 && (onlyStock || len(f.addresses) > 0)
}

func (f *benchFlags) resize(size *bench.Size, flags *pflag.FlagSet) (err error) {
	for _, flag := range sizeFlags {
		if flags.Changed(flag.name) {
			*flag.field(size), _ = flags.GetInt(flag.name) // it was declared as one
		}
	}
	if len(f.peers) > 0 || len(f.addresses) > 0 {
		size.Replicas = len(f.peers)
	}
	if f.strategy != "" {
		size.Strategy, err = resources.ParseStrategy(f.strategy)
	}
	return err
}
