package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/integration/launch"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// reportRows is how many entries of each list a report shows as text.
const reportRows = 40

func printRunJSON(out io.Writer, report *launch.Report) error {
	var why strings.Builder
	if report.Why != nil {
		if err := printMessage(&why, report.Why); err != nil {
			return err
		}
	}
	return printJSON(out, struct {
		*launch.Report
		Why json.RawMessage `json:"why,omitempty"`
	}{report, json.RawMessage(why.String())})
}

func printRun(out io.Writer, report *launch.Report, stuckAfter time.Duration) {
	printRows(out, newTable("NODE", "AT", "WAS"), report.Nodes, func(e launch.Event) []string {
		return []string{e.Node, spanOfSeconds(e.At), e.What}
	})
	printRows(out, newTable("PLACED", "IN GROUP", "WHERE"), report.Placed, func(p *launch.Placement) []string {
		return []string{p.Kind + " " + p.Name, p.Group, describePlacement(p)}
	})
	printRows(out, newTable("WAITED", "FOR", "VERDICT", "WHY"), report.Waited, func(w *launch.Wait) []string {
		return []string{w.Kind + " " + w.Name, spanOfSeconds(w.Seconds), w.Verdict, w.Headline}
	})
	switch {
	case report.Stuck:
		fmt.Fprintf(out, "\nraysched ended the program: work cannot run, and nothing has changed for %s.\n\n", diagnosis.Span(stuckAfter))
		printWhy(out, report.Why)
	case len(report.Waited) == 0:
		fmt.Fprintln(out, "\nNothing had to wait for room.")
	}
}

func printRows[T any](out io.Writer, t *table, items []T, row func(T) []string) {
	for _, item := range items[:min(len(items), reportRows)] {
		t.add(row(item)...)
	}
	t.print(out, 0)
	if len(items) > reportRows {
		fmt.Fprintf(out, "and %d more; --json lists them\n", len(items)-reportRows)
	}
}

func describePlacement(p *launch.Placement) string {
	if p.Bundles != nil {
		bundles := make([]*apipb.BundleStatus, len(p.Bundles))
		for i, b := range p.Bundles {
			bundles[i] = &apipb.BundleStatus{Resources: b.Resources, Node: strings.Join(b.Nodes, " then ")}
		}
		return describeBundles(bundles)
	}
	workers := 0
	for _, count := range p.Workers {
		workers += count
	}
	return fmt.Sprintf("%d × {%s} on %s", workers, describeAmounts(p.Resources), abridge(slices.Sorted(maps.Keys(p.Workers)), ", "))
}
