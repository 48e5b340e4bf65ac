package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/raysched/raysched/integration/sim"
	"github.com/raysched/raysched/integration/sim/report"
	"github.com/raysched/raysched/resources"
)

// How many rows and explanations are printed without --all.
const simRows, simProblems = 15, 5

func printSimulation(out io.Writer, path string, r *sim.Result, all bool) {
	rows, problems := simRows, simProblems
	if all {
		rows, problems = math.MaxInt, math.MaxInt
	}
	fmt.Fprintf(out, "After %s: %s.", report.Time(r.Ended), report.Counts(r.Counts))
	if w := r.Waits; w.Max > 0 {
		fmt.Fprintf(out, " Waits: median %s, p95 %s, longest %s.", report.Time(w.Median), report.Time(w.P95), report.Time(w.Max))
	}
	fmt.Fprintln(out)

	work := newTable("WORK", "KIND", "OUTCOME", "LONGEST WAIT", "NODES")
	for _, e := range r.Entries[:min(rows, len(r.Entries))] {
		wait := "-"
		if e.Waits.Count > 0 {
			wait = report.Time(e.Waits.Max)
		}
		work.add(e.Name, e.Kind, report.Counts(e.Counts), wait, report.Nodes(e))
	}
	work.print(out, len(r.Entries))
	printSimUsage(out, r, rows)
	printProblems(out, r, problems)

	if len(r.Expectations) > 0 {
		fmt.Fprintf(out, "\n%d of %s met.\n", report.Met(r), plural(len(r.Expectations), "expectation"))
	}
	for _, check := range r.Expectations {
		if !check.Met {
			fmt.Fprintf(out, "%s:%d: %s\n", resources.Printable(path), check.Line, resources.Printable(check.Found))
		}
	}
}

func printSimUsage(out io.Writer, r *sim.Result, rows int) {
	usage := newTable("RESOURCE", "UTILISATION", "PEAK", "AT THE END", "STRANDED")
	for _, u := range r.Resources {
		amount := func(units float64) string { return resources.FormatUnits(u.Resource, units) }
		var stranded string
		if s := r.StrandedGPUs; u.Resource == resources.GPU {
			stranded = fmt.Sprintf("%s, or %s GPU-hours; %s at the end", report.Percent(s.Share), report.Number(s.Hours), report.Number(s.AtEnd))
		}
		usage.add(u.Resource, report.Percent(u.Utilisation), amount(u.Peak), amount(u.UsedAtEnd)+" of "+amount(u.TotalAtEnd), stranded)
	}
	usage.print(out, 0)

	types := newTable("NODE TYPE", "NODE-HOURS", "PEAK", "AT THE END")
	for _, t := range r.NodeTypes[:min(rows, len(r.NodeTypes))] {
		types.add(t.Name, report.Number(t.NodeHours), strconv.Itoa(t.Peak), strconv.Itoa(t.AtEnd))
	}
	types.print(out, len(r.NodeTypes))
}

func printProblems(out io.Writer, r *sim.Result, limit int) {
	problems, omitted := report.Problems(r, limit)
	for _, p := range problems {
		heading := resources.Printable(p.Name)
		if p.Others > 0 {
			heading += fmt.Sprintf(" and %d like it", p.Others)
		}
		heading += ": " + report.State(p.State)
		if p.ReasonCode != "" {
			heading += " (" + p.ReasonCode + ")"
		}
		fmt.Fprintf(out, "\n%s\n  %s\n", heading, resources.Printable(p.Reason))
	}
	if omitted > 0 {
		fmt.Fprintf(out, "\n%d more did not run; --all explains them.\n", omitted)
	}
}

// simProgress tells of a long run on standard error: in one line that it rewrites
// on a terminal, and otherwise in a new one now and then.
type simProgress struct {
	terminal, shown bool
	due             time.Time
}

func newSimProgress() *simProgress {
	return &simProgress{terminal: terminalOf(os.Stderr) != terminal{}, due: time.Now().Add(2 * time.Second)}
}

func (p *simProgress) show(at sim.Progress) {
	if time.Now().Before(p.due) {
		return
	}
	line := fmt.Sprintf("%s played; %s of %s items have ended", report.Time(sim.Seconds(at.Now)), report.Number(float64(at.Ended)), report.Number(float64(at.Items)))
	p.clear()
	if p.terminal {
		fmt.Fprint(os.Stderr, line)
		p.shown, p.due = true, time.Now().Add(200*time.Millisecond)
	} else {
		fmt.Fprintln(os.Stderr, line)
		p.due = time.Now().Add(10 * time.Second)
	}
}

func (p *simProgress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r"+ansi.EraseLineRight)
	}
}
