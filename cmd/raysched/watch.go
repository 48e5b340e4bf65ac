package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
)

const watchPeriod = 2 * time.Second

// watch shows a report again and again until ctx ends: in place on a terminal, and
// otherwise one after another. Only the first failure to make one is fatal, so that a
// change of leader can be watched too.
func watch(ctx context.Context, out, errOut io.Writer, report func(io.Writer) error) error {
	for first := true; ; first = false {
		f := &frame{terminal: terminalOf(out)}
		err := report(f)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		case err != nil:
			printError(errOut, err)
		default:
			if _, err := io.WriteString(out, f.fullScreen()); err != nil {
				return err
			}
		}
		select {
		case <-time.After(watchPeriod):
		case <-ctx.Done():
			return nil
		}
	}
}

// fullScreen returns as much as the terminal holds, after what clears it.
func (f *frame) fullScreen() string {
	if f.terminal.height == 0 {
		return f.String() + "\n"
	}
	lines := strings.Split(ansi.Wrap(strings.TrimSpace(f.String()), f.terminal.width, ""), "\n")
	if room := max(f.terminal.height-2, 1); len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("and %d more lines", len(lines)-room))
	}
	return ansi.CursorHomePosition + ansi.EraseScreenBelow + strings.Join(lines, "\n") + "\n"
}
