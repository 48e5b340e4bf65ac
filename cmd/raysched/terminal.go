package main

import (
	"bytes"
	"io"
	"os"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// terminal is what output may count on. The zero value is a pipe or a file, which
// gets whole lines and no escapes.
type terminal struct {
	width, height int
	colour        bool
}

// frame collects output that is meant for a terminal.
type frame struct {
	bytes.Buffer
	terminal terminal
}

func terminalOf(out io.Writer) (t terminal) {
	switch out := out.(type) {
	case *frame:
		return out.terminal
	case *os.File:
		if width, height, err := term.GetSize(int(out.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
			return terminal{width, height, os.Getenv("NO_COLOR") == ""}
		}
	}
	return t
}

var (
	bold   = ansi.Style{}.Bold()
	green  = ansi.Style{}.ForegroundColor(ansi.Green)
	yellow = ansi.Style{}.ForegroundColor(ansi.Yellow)
	red    = ansi.Style{}.ForegroundColor(ansi.Red)

	// stateStyles are for verdicts, roles and states.
	stateStyles = map[string]ansi.Style{
		"leader": green, "finished": green, "running": green, "CREATED": green,
		"blocked": yellow, "joining": yellow, "draining": yellow, "paused": yellow,
		"infeasible": red, "failed": red, "unreachable": red, "RESCHEDULING": red,
	}
)

func (t terminal) paint(style ansi.Style, text string) string {
	if !t.colour || len(style) == 0 {
		return text
	}
	return style.Styled(text)
}
