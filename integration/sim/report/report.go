// Package report writes the result of a simulation: as JSON, or as one page that
// needs no scripts and no network. Users' names stay text in both.
package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/integration/sim"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// JSON writes one object, with a line for each item of its work.
func JSON(to io.Writer, r *sim.Result) error {
	head, err := json.MarshalIndent(struct {
		*sim.Result
		Work *struct{} `json:"work,omitempty"` // may be millions, so it is streamed
	}{Result: r}, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	fmt.Fprintf(out, "%s,\n  \"work\": [", bytes.TrimSuffix(head, []byte("\n}")))
	separator := ""
	for i := range r.Work {
		line, err := json.Marshal(&r.Work[i])
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n    %s", separator, line)
		separator = ","
	}
	fmt.Fprint(out, "\n  ]\n}\n")
	return out.Flush()
}

// State returns a state as it is written for people.
func State(state string) string { return strings.ReplaceAll(state, "_", " ") }

// Counts returns "12 finished, 1 blocked".
func Counts(counts map[string]int) string {
	var parts []string
	for _, state := range scenario.States {
		if count := counts[state]; count > 0 {
			parts = append(parts, humanize.Comma(int64(count))+" "+State(state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no work")
}

// Time writes a duration to about three digits: "250ms", "1m5s", "3h20m".
func Time(s sim.Seconds) string {
	switch d := time.Duration(s); {
	case d >= 48*time.Hour:
		return humanize.FtoaWithDigits(d.Hours()/24, 1) + "d"
	case d >= time.Hour:
		return diagnosis.Span(d.Round(time.Minute))
	case d >= 10*time.Second:
		return diagnosis.Span(d)
	case d >= time.Second:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Millisecond).String()
	}
}

// Number writes an amount with separators, and decimals only while they matter.
func Number(x float64) string {
	if x >= 100 {
		return humanize.Comma(int64(x + 0.5))
	}
	return humanize.FtoaWithDigits(x+0.005, 2)
}

// Percent writes a share.
func Percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// Problem is items of one entry that did not run, for one reason.
type Problem struct {
	sim.Outcome
	// Others is how many there are besides this one.
	Others int
}

// Problems returns up to limit kinds of work that did not run, the gravest first,
// and how many items they leave out.
func Problems(r *sim.Result, limit int) (problems []Problem, omitted int) {
	for _, entry := range r.Entries {
		first := len(problems)
		for i := range entry.Work {
			o := &entry.Work[i]
			if o.Ran() {
				continue
			}
			if at := slices.IndexFunc(problems[first:], func(p Problem) bool { return p.State == o.State && p.ReasonCode == o.ReasonCode }); at >= 0 {
				problems[first+at].Others++
			} else {
				problems = append(problems, Problem{Outcome: *o})
			}
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(b.gravity(), a.gravity()) })
	for _, p := range problems[min(limit, len(problems)):] {
		omitted += 1 + p.Others
	}
	return problems[:min(limit, len(problems))], omitted
}

// gravity puts causes before what merely follows from them.
func (p *Problem) gravity() int {
	if code := diagnosis.Reason(p.ReasonCode); code == sim.ReasonDependency || code == diagnosis.GroupNotReady {
		return -1
	}
	return slices.Index(scenario.States, p.State)
}

// Nodes returns the first few nodes that an entry's items ran on.
func Nodes(entry sim.Entry) string {
	const shown = 4
	var names []string
	seen := map[string]bool{"": true}
	for i := range entry.Work {
		for _, name := range entry.Work[i].Nodes {
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:shown-1], ", "), Number(float64(len(names)-shown+1)))
	}
	return strings.Join(names, ", ")
}

// Met returns how many expectations held.
func Met(r *sim.Result) (met int) {
	for _, check := range r.Expectations {
		if check.Met {
			met++
		}
	}
	return met
}
