package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"

	"github.com/raysched/raysched/resources"
)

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
// be without a limit.
func (t *table) print(out io.Writer, total int) {
	shown := len(t.rows) - 1
	if shown == 0 {
		return
	}
	fmt.Fprintln(out)
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // as with the lines around it, there is nobody to tell
	if total > shown {
		fmt.Fprintf(out, "and %d more; --all lists them\n", total-shown)
	}
}

func plural(count int, noun string) string { return english.Plural(count, noun, "") }
