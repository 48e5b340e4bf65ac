package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/raysched/raysched/integration/bench"
)

const unmeasured = "-"

func printBenchReport(out io.Writer, report bench.Report) {
	for i, comparison := range report.Workloads {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "%s: %s (%s)\n", comparison.Name, comparison.About, comparison.Size)
		printBenchTable(out, comparison.Servers)
		for _, summary := range comparison.Servers {
			printBenchNotes(out, summary)
		}
		printSpeedup(out, comparison)
	}
}

func printBenchTable(out io.Writer, summaries []bench.Summary) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	fmt.Fprintln(table, "SERVER\tRATE\tP50\tP90\tP99\tCPU/OP\tLOAD CPU/OP\tMEMORY\tVIEWS P99\tREFUSALS\t")
	for _, summary := range summaries {
		r := summary.Median
		rate, memory := unmeasured, unmeasured
		if r.Rate > 0 {
			rate = threeFigures(r.Rate) + "/s"
		}
		if r.PeakMemoryBytes > 0 {
			memory = humanize.Bytes(uint64(r.PeakMemoryBytes))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%.0f\t\n", summary.Server, rate,
			formatMs(r.LatencyMs.P50), formatMs(r.LatencyMs.P90), formatMs(r.LatencyMs.P99),
			formatMs(r.ServerCPUMs), formatMs(r.LoadCPUMs), memory, formatMs(r.ViewLatenessMs.P99), r.Refusals)
	}
}

func printBenchNotes(out io.Writer, summary bench.Summary) {
	note := func(format string, args ...any) {
		fmt.Fprintf(out, "  %s: %s\n", summary.Server, fmt.Sprintf(format, args...))
	}
	if idle := summary.Median.IdleCPUPercent; idle != nil {
		note("the idle queue costs %.1f%% of a core", *idle)
	}
	if summary.Median.StatusMs > 0 {
		note("`raysched status` was answered in %s, and `ray status` in %s", formatMs(summary.Median.StatusMs), formatMs(summary.Median.RayStatusMs))
	}
	if summary.Median.SharedSockets {
		note("the nodes shared sockets, to stay within the limit on open files")
	}
	for i, run := range summary.Runs {
		if run.Failure != "" {
			note("run %d did not finish: %q", i+1, run.Failure)
		}
		if run.Violation != "" {
			note("run %d left the books wrong: %q", i+1, run.Violation)
		}
	}
}

func printSpeedup(out io.Writer, c bench.Comparison) {
	if c.Speedup == 0 {
		return
	}
	fmt.Fprintf(out, "  raysched is %s× as fast as stock", threeFigures(c.Speedup))
	if c.MemoryRatio > 0 {
		fmt.Fprintf(out, ", in %.0f%% of the memory", 100*c.MemoryRatio)
	}
	if runs := len(c.Servers[0].Runs); runs > 1 {
		fmt.Fprintf(out, " (medians of %d runs)", runs)
	}
	fmt.Fprintln(out)
}

func formatMs(ms float64) string {
	switch {
	case ms == 0:
		return unmeasured
	case ms >= 1000:
		return threeFigures(ms/1000) + " s"
	}
	return threeFigures(ms) + " ms"
}

// threeFigures writes a positive number no more exactly than it can be measured.
func threeFigures(value float64) string {
	if value >= 100 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
