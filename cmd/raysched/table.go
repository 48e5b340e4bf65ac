package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/raysched/raysched/resources"
)

const (
	gutter = 2
	// narrowest is the width below which no column is squeezed.
	narrowest = 12
)

// stateColumns are those whose cells are coloured.
var stateColumns = []string{"STATE", "VERDICT", "ROLE", "OUTCOME"}

// table is rows under a header. Cells may hold users' text.
type table struct{ rows [][]string }

func newTable(header ...string) *table { return &table{rows: [][]string{header}} }

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = resources.Printable(cell)
	}
	t.rows = append(t.rows, cells)
}

// print writes nothing for a table without rows. total is how many rows there would
// be without a limit. On a terminal, long cells wrap within their column.
func (t *table) print(out io.Writer, total int) {
	shown := len(t.rows) - 1
	if shown == 0 {
		return
	}
	fmt.Fprintln(out)
	screen := terminalOf(out)
	widths := t.widths(screen.width)
	for row := range t.rows {
		for _, line := range t.lines(row, widths, screen) {
			fmt.Fprintln(out, strings.TrimRight(line, " "))
		}
	}
	if total > shown {
		fmt.Fprintf(out, "and %d more; --all lists them\n", total-shown)
	}
}

// widths narrows the widest columns until all fit in limit, unless that is zero.
func (t *table) widths(limit int) []int {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	excess := gutter*(len(widths)-1) - limit
	for _, width := range widths {
		excess += width
	}
	for ; limit > 0 && excess > 0 && slices.Max(widths) > narrowest; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

func (t *table) lines(row int, widths []int, screen terminal) (lines []string) {
	start := 0
	for column, cell := range t.rows[row] {
		var style ansi.Style
		if row == 0 {
			style = bold
		} else if slices.Contains(stateColumns, t.rows[0][column]) {
			style = stateStyles[cell]
		}
		if ansi.StringWidth(cell) > widths[column] {
			cell = ansi.Wrap(cell, widths[column], "")
		}
		for i, part := range strings.Split(cell, "\n") {
			if i == len(lines) {
				lines = append(lines, "")
			}
			lines[i] += strings.Repeat(" ", max(start-ansi.StringWidth(lines[i]), 0)) + screen.paint(style, part)
		}
		start += widths[column] + gutter
	}
	return lines
}
