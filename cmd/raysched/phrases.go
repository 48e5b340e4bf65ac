package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

func plural(count int, noun string) string { return english.Plural(count, noun, "") }

// abridge joins the first few items, and counts the rest.
func abridge(items []string, separator string) string {
	const shown = 8
	if len(items) > shown {
		items = append(items[:shown:shown], fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(items, separator)
}

func age(w *apipb.WorkRef) string { return spanOfSeconds(w.AgeSeconds) }

func spanOfSeconds(seconds float64) string {
	return diagnosis.Span(time.Duration(seconds) * time.Second)
}

func describeAmounts(units map[string]float64) string {
	var amounts []resources.Amount
	for name, amount := range units {
		amounts = append(amounts, resources.Amount{Name: name, Quantity: resources.Reported(amount)})
	}
	return resources.Of(amounts...).String()
}

// describeBundles folds runs of equal bundles: "2 × {1 CPU} on a, b".
func describeBundles(bundles []*apipb.BundleStatus) string {
	var runs []string
	for len(bundles) > 0 {
		shape := describeAmounts(bundles[0].Resources)
		var nodes []string
		for ; len(bundles) > 0 && describeAmounts(bundles[0].Resources) == shape; bundles = bundles[1:] {
			nodes = append(nodes, cmp.Or(bundles[0].Node, "(no node)"))
		}
		count := len(nodes)
		runs = append(runs, fmt.Sprintf("%d × {%s} on %s", count, shape, abridge(slices.Compact(nodes), ", ")))
	}
	return abridge(runs, "; ")
}

func describeNeeded(needed []*apipb.NodeCount) string {
	var parts []string
	for _, n := range needed {
		parts = append(parts, fmt.Sprintf("%d of type %s", n.Count, resources.Printable(n.Type)))
	}
	return "Nodes to add for what waits, as far as the cluster file allows: " + strings.Join(parts, ", ") + ".\n"
}
