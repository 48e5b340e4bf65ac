package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/raysched/raysched/integration/sim"
	"github.com/raysched/raysched/resources"
)

//go:embed page.html
var pageSource string

// maxRows bounds each of the page's tables, and maxProblems its explanations.
const maxRows, maxProblems = 50, 6

// page is what the template reads.
type page struct {
	*sim.Result
	Title           string
	Problems        []Problem
	OmittedProblems int
	Charts          []chart
	Ticks           []tick
	// The timeline is either Rows or, for a large run, Heatmaps.
	Rows     []row
	Heatmaps []heatmap
}

// HTML writes the page. The result must have been made with a timeline.
func HTML(to io.Writer, title string, r *sim.Result) error {
	// Parsed here, so that the program's other commands do not pay for it at start.
	layout, err := template.New("page").Funcs(template.FuncMap{
		"time": Time, "number": Number, "percent": Percent, "counts": Counts, "state": State, "nodes": Nodes, "met": Met,
		"amount": resources.FormatUnits, "colour": colourOf,
		"count": func(n int) string { return Number(float64(n)) },
		"shown": func(total int) int { return min(total, maxRows) }, "beyond": func(total int) int { return max(total-maxRows, 0) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	x := newAxis(r)
	p := page{Result: r, Title: title, Charts: charts(r, x), Ticks: x.ticks()}
	p.Problems, p.OmittedProblems = Problems(r, maxProblems)
	if len(r.Nodes) <= maxDrawnNodes && len(r.Spans) <= maxDrawnSpans {
		p.Rows = rows(r, x)
	} else if p.Heatmaps, err = heatmaps(r, x); err != nil {
		return err
	}
	return layout.Execute(to, p)
}

// colourOf returns the number of an entry's colour in the page's palette.
func colourOf(entry int) int { return entry % 8 }

// axis is the length of time that the page shows. It runs a little past the end of
// the run, so that what started last can be seen.
type axis time.Duration

func newAxis(r *sim.Result) axis {
	return axis(max(time.Duration(r.Ended)+time.Duration(r.Ended)/25, time.Second))
}

// percent returns how far along the axis a time is.
func (x axis) percent(at time.Duration) float64 {
	return float64(int(1e5*float64(at)/float64(x))) / 1e3
}

type tick struct {
	Left  float64
	Label string
}

func (x axis) ticks() []tick {
	const most, day = 6, 24 * time.Hour
	step := 200 * time.Millisecond
	for _, next := range []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute,
		30 * time.Minute, time.Hour, 3 * time.Hour, 12 * time.Hour, 2 * day, 10 * day, 30 * day, 100 * day, 1000 * day, 20000 * day,
	} {
		if time.Duration(x)/step >= most {
			step = next
		}
	}
	var ticks []tick
	for at := time.Duration(0); x.percent(at) < 96; at += step {
		ticks = append(ticks, tick{x.percent(at), Time(sim.Seconds(at))})
	}
	return ticks
}

// chart is an area over time, with perhaps a line above it. Paths are 100 by 100.
type chart struct {
	Title, Top, Tone string
	Area, Line       string
}

func charts(r *sim.Result, x axis) []chart {
	type series = func(*sim.Sample) float64
	var all []chart
	add := func(title, tone, unit string, area, line series) {
		top := 0.0
		for i := range r.History {
			if top = max(top, area(&r.History[i])); line != nil {
				top = max(top, line(&r.History[i]))
			}
		}
		if top < 1e-3 {
			return
		}
		c := chart{Title: title, Tone: tone, Top: Number(top), Area: "M0 100" + steps(r, x, top, area) + "V100Z"}
		if unit == resources.Memory {
			c.Top = resources.FormatUnits(unit, top)
		}
		if line != nil {
			c.Line = "M0 100" + steps(r, x, top, line)
		}
		all = append(all, c)
	}
	for _, usage := range r.Resources {
		name := usage.Resource
		add(name+" held, of all that is up", "held", name, func(s *sim.Sample) float64 { return s.Used[name] }, func(s *sim.Sample) float64 { return s.Total[name] })
	}
	add("Work waiting", "queue", "", func(s *sim.Sample) float64 { return s.Waiting }, nil)
	add("Stranded GPUs", "waste", "", func(s *sim.Sample) float64 { return s.Stranded }, nil)
	add("Nodes up", "nodes", "", func(s *sim.Sample) float64 { return s.Nodes }, nil)
	return all
}

// steps returns the path of a series, from the left edge to the right.
func steps(r *sim.Result, x axis, top float64, value func(*sim.Sample) float64) string {
	var path strings.Builder
	last := ""
	for i := range r.History {
		if y := fmt.Sprintf("%.1f", 100-98*value(&r.History[i])/top); y != last {
			fmt.Fprintf(&path, "H%gV%s", x.percent(r.History[i].At), y)
			last = y
		}
	}
	return path.String() + "H100"
}
