package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// named is how many things a sentence names before it counts the rest.
const named = 3

// list joins words: "a, b, or c".
func list(words []string, conjunction string) string {
	return english.OxfordWordSeries(words, conjunction)
}

// some joins the first few of total words: "a, b, c, and 7 more".
func some(words []string, total int) string {
	words = words[:min(len(words), named):min(len(words), named)]
	if total > len(words) {
		words = append(words, fmt.Sprintf("%d more", total-len(words)))
	}
	return list(words, "and")
}

// count returns "1 node" or "2 nodes".
func count(n int, noun string) string { return english.Plural(n, noun, "") }

// agree returns the form of a verb for n subjects.
func agree(n int, one, many string) string { return english.PluralWord(n, one, many) }

// capitalized is for text that begins with one of our own words.
func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Span writes a duration to the second, without zeros at its end: "10m", "1m5s".
func Span(d time.Duration) string {
	text := max(d, 0).Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// title returns "task read_shard", or "a task" if nothing more is known.
func title(w *scheduler.Work) string {
	switch {
	case w.Name != "" || w.Function != "" || w.ID != "":
		return w.String()
	case w.Kind == scheduler.ActorKind:
		return "an actor"
	}
	return "a " + w.Kind.String()
}

// String returns "group train-run-7", or "2 Embedder actors".
func (h Holder) String() string {
	switch {
	case h.Count == 1:
		return title(h.Work)
	case h.Work.Function == "":
		return count(h.Count, h.Work.Kind.String())
	}
	return fmt.Sprintf("%d %s %ss", h.Count, resources.Printable(h.Work.Function), h.Work.Kind)
}

// Title returns the name of the one holder, or the name that they all share.
func (h Holder) Title() string {
	if h.Count > 1 {
		return resources.Printable(h.Work.Function)
	}
	return h.Work.Title()
}

// seenFrom names a holder and its job to the owner of other work.
func (h Holder) seenFrom(w *scheduler.Work) string {
	switch {
	case h.Work == w:
		return "its own bundles"
	case h.Work.Job == "":
		return h.String()
	case h.Leftover:
		return fmt.Sprintf("%s (left behind by finished job %s)", h, h.Work.Job)
	case h.Work.Job == w.Job:
		return fmt.Sprintf("%s (this job)", h)
	}
	return fmt.Sprintf("%s (job %s)", h, h.Work.Job)
}

// amounts returns "4 CPU and 1 GPU".
func amounts(v resources.Vector) string {
	if len(v) == 0 {
		return "no resources"
	}
	return list(words(v), "and")
}

func words(v resources.Vector) []string {
	each := make([]string, len(v))
	for i, a := range v {
		each[i] = a.String()
	}
	return each
}

// units writes a quantity of a resource that the sentence has named already.
func units(resource string, q float64) string { return resources.FormatUnits(resource, q) }

// describe returns what one task, actor or bundle asks for.
func describe(need resources.Vector, where resources.Where) string {
	text := amounts(need)
	if len(where.Selector) > 0 {
		text += " on a node with " + where.Selector.String()
	}
	rules := resources.Where{Hardware: where.Hardware, Apart: where.Apart, Together: where.Together, Topology: where.Topology}.String()
	if rules != "" {
		text += " under " + rules
	}
	return text
}

// oneLine makes one printable line of a message that may hold a user's text.
func oneLine(message string) string {
	return resources.Printable(strings.Join(strings.Fields(message), " "))
}
