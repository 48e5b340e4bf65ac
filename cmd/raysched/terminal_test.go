package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/charmbracelet/x/ansi"
)

func printQueue(screen terminal) string {
	queue := newTable("QUEUED", "VERDICT", "ASKS FOR")
	queue.add("訓練", "blocked", "6 × {4 CPU, 1 GPU} and {4 CPU}, STRICT_SPREAD")
	queue.add("\x1b[2J", "waiting", "")
	f := &frame{terminal: screen}
	queue.print(f, 0)
	return f.String()
}

func TestTablesFitTheTerminal(t *testing.T) {
	const piped = `
QUEUED     VERDICT  ASKS FOR
訓練       blocked  6 × {4 CPU, 1 GPU} and {4 CPU}, STRICT_SPREAD
"\x1b[2J"  waiting
`
	const narrow = `
QUEUED     VERDICT  ASKS FOR
訓練       blocked  6 × {4 CPU, 1 GPU}
                    and {4 CPU},
                    STRICT_SPREAD
"\x1b[2J"  waiting
`
	for screen, want := range map[terminal]string{{}: piped, {width: 200}: piped, {width: 40}: narrow} {
		if got := printQueue(screen); got != want {
			t.Errorf("on %+v:%s", screen, got)
		}
	}
	if got := printQueue(terminal{width: 40, colour: true}); ansi.Strip(got) != narrow || !strings.Contains(got, yellow.Styled("blocked")) {
		t.Errorf("in colour: %q", got)
	}
}

func TestWatchOutlastsAFailureAndFitsTheScreen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		out, reports := &frame{terminal: terminal{width: 20, height: 4}}, 0
		err := watch(ctx, out, out, func(to io.Writer) error {
			switch reports++; reports {
			case 2:
				return errors.New("no leader")
			case 4:
				interrupt()
			}
			_, err := fmt.Fprintf(to, "report %d\na\nb\nc\nd\n", reports)
			return err
		})
		const want = "report 1\na\nand 3 more lines\nraysched: no leader\nreport 3\na\nand 3 more lines\n"
		if err != nil || ansi.Strip(out.String()) != want {
			t.Errorf("%v: %q", err, out)
		}
	})
}
