package report

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"slices"
	"time"

	"github.com/raysched/raysched/integration/sim"
)

// Beyond these, the timeline shows how full nodes were instead of what ran there.
const maxDrawnNodes, maxDrawnSpans = 200, 5000

// row is one node's life. Places are in percent of the axis, and heights in pixels.
type row struct {
	Name               string
	Launched, Up, Down float64
	Gone               bool
	Height, Lane       float64
	Bars               []bar
}

type bar struct {
	Left, Width, Top float64
	Colour           int
	Label, Title     string
}

// rightEnd draws what outlasts the run to the edge of the axis.
func (x axis) rightEnd(at time.Duration, lasts bool) time.Duration {
	if lasts {
		return time.Duration(x)
	}
	return at
}

func (x axis) endOf(r *sim.Result, s sim.Span) time.Duration {
	return x.rightEnd(s.To, s.To == time.Duration(r.Ended) && r.Work[s.Work].Ended == sim.Never)
}

func rows(r *sim.Result, x axis) []row {
	spans := make([][]sim.Span, len(r.Nodes))
	for _, s := range r.Spans {
		// A group passes through some states in no time.
		if x.endOf(r, s) > s.From || r.Work[s.Work].Ended == r.Work[s.Work].Started {
			spans[s.Node] = append(spans[s.Node], s)
		}
	}
	all := make([]row, len(r.Nodes))
	for i, n := range r.Nodes {
		all[i] = row{Name: n.Name, Gone: n.Gone, Launched: x.percent(n.Launched), Up: x.percent(n.Joined), Down: 100 - x.percent(x.rightEnd(n.Left, !n.Gone))}
		all[i].lay(r, x, spans[i])
	}
	return all
}

// lay puts each span in the first lane that is free.
func (row *row) lay(r *sim.Result, x axis, spans []sim.Span) {
	const lane, tallest = 20.0, 100.0
	slices.SortFunc(spans, func(a, b sim.Span) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(b.Share, a.Share), cmp.Compare(a.Work, b.Work))
	})
	var freeAt []time.Duration
	for _, s := range spans {
		at := slices.IndexFunc(freeAt, func(free time.Duration) bool { return free <= s.From })
		if at < 0 {
			at, freeAt = len(freeAt), append(freeAt, 0)
		}
		work := &r.Work[s.Work]
		freeAt[at] = x.endOf(r, s)
		row.Bars = append(row.Bars, bar{
			Left: x.percent(s.From), Width: x.percent(freeAt[at] - s.From), Top: float64(at), Colour: colourOf(int(s.Entry)), Label: work.Name,
			Title: fmt.Sprintf("%s %s, %s to %s", work.Kind, work.Name, Time(sim.Seconds(s.From)), Time(sim.Seconds(s.To))),
		})
	}
	lanes := float64(max(len(freeAt), 1))
	row.Height = min(lanes*lane, tallest)
	row.Lane = row.Height / lanes
	for i := range row.Bars {
		if row.Bars[i].Top *= row.Lane; row.Lane < 14 {
			row.Bars[i].Label = ""
		}
	}
}

// heatmap shows how full the nodes of one type were, a line for one or several.
type heatmap struct {
	Type                   string
	Nodes, PerLine, Height int
	Image                  template.URL
}

const heatColumns, heatLines = 600, 160

// heat is a line's sums by column. changes holds differences, so that a span costs
// the same however long it is.
type heat struct{ edges, changes [heatColumns + 2]float64 }

func (h *heat) add(x axis, from, to time.Duration, amount float64) {
	h.step(x, from, amount)
	h.step(x, to, -amount)
}

func (h *heat) step(x axis, at time.Duration, by float64) {
	column := heatColumns * float64(at) / float64(x)
	whole := int(column)
	h.edges[whole] += by * (float64(whole+1) - column)
	h.changes[whole+1] += by
}

func (h *heat) columns() (sums [heatColumns]float64) {
	level := 0.0
	for i := range sums {
		level += h.changes[i]
		sums[i] = level + h.edges[i]
	}
	return sums
}

type heatLine struct{ up, held heat }

func heatmaps(r *sim.Result, x axis) ([]heatmap, error) {
	ofType := map[string][]int{}
	for i, n := range r.Nodes {
		ofType[n.Type] = append(ofType[n.Type], i)
	}
	var maps []heatmap
	var lines [][]heatLine
	lineOf := make([]*heatLine, len(r.Nodes))
	for _, t := range r.NodeTypes {
		nodes := ofType[t.Name]
		if len(nodes) == 0 || len(maps) == maxRows {
			continue
		}
		perLine := (len(nodes) + heatLines - 1) / heatLines
		own := make([]heatLine, (len(nodes)+perLine-1)/perLine)
		for i, index := range nodes {
			n := r.Nodes[index]
			lineOf[index] = &own[i/perLine]
			lineOf[index].up.add(x, n.Joined, x.rightEnd(n.Left, !n.Gone), 1)
		}
		maps = append(maps, heatmap{Type: t.Name, Nodes: len(nodes), PerLine: perLine, Height: len(own) * max(min(heatLines/len(own), 12), 1)})
		lines = append(lines, own)
	}
	for _, s := range r.Spans {
		if line := lineOf[s.Node]; line != nil {
			line.held.add(x, s.From, x.endOf(r, s), float64(s.Share))
		}
	}
	for i := range maps {
		var encoded bytes.Buffer
		if err := png.Encode(&encoded, paint(lines[i])); err != nil {
			return nil, err
		}
		maps[i].Image = template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes()))
	}
	return maps, nil
}

// paint leaves the time in which no node was up transparent, and idle time faint.
func paint(lines []heatLine) image.Image {
	const faint = 24
	picture := image.NewNRGBA(image.Rect(0, 0, heatColumns, len(lines)))
	for y := range lines {
		held := lines[y].held.columns()
		for x, up := range lines[y].up.columns() {
			if up > 1e-6 {
				picture.SetNRGBA(x, y, color.NRGBA{R: 0x3b, G: 0x74, B: 0xe0, A: uint8(faint + (255-faint)*min(max(held[x]/up, 0), 1))})
			}
		}
	}
	return picture
}
