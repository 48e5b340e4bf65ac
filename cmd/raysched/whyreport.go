package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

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
