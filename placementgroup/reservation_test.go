package placementgroup_test

import (
	"slices"
	"strings"
	"testing"

	pg "github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources/id"
)

// player runs a script against a reservation. A line has an event, then the state
// and the calls that follow from it:
//
//	begin a:0 b:12 -> PENDING prepare a, prepare b
//
// puts bundle 0 on node a, and bundles 1 and 2 on node b.
type player struct {
	*pg.Reservation
	bundles int
	stored  pg.Record
	out     map[string]pg.Call // the last call to each node
}

func play(t *testing.T, bundles int, script string) {
	t.Helper()
	p := &player{Reservation: pg.New(bundles), bundles: bundles, out: map[string]pg.Call{}}
	for line := range strings.Lines(strings.TrimSpace(script)) {
		event, want, _ := strings.Cut(line, "->")
		words := strings.Fields(event)
		actions := p.do(words[0], words[1:])
		if actions.Log && !slices.ContainsFunc(actions.Calls, func(call pg.Call) bool { return call.Unlogged }) {
			p.stored = p.Record()
		}
		var calls []string
		for _, call := range actions.Calls {
			p.out[string(call.Node)] = call
			calls = append(calls, verbs[call.Phase]+" "+string(call.Node))
			if call.Alone {
				calls[len(calls)-1] += " alone"
			}
			follows := func(leg pg.LegRecord) bool {
				return leg.Node == call.Node && (leg.Phase == call.Phase || call.Unlogged && leg.Phase == pg.Preparing)
			}
			if !slices.ContainsFunc(p.stored.Legs, follows) {
				t.Fatalf("%s: a call does not follow from the stored record", words)
			}
		}
		if p.NeedsNodes() {
			calls = append(calls, "needs nodes")
		}
		if got := strings.TrimSpace(p.State().String() + " " + strings.Join(calls, ", ")); got != strings.TrimSpace(want) {
			t.Fatalf("%s -> %s, want%s", words, got, want)
		}
	}
}

var (
	verbs   = map[pg.Phase]string{pg.Preparing: "prepare", pg.Committing: "commit", pg.Cancelling: "cancel"}
	answers = map[string]pg.Answer{"done": pg.Done, "refused": pg.Refused, "unknown": pg.Unknown}
)

func (p *player) do(event string, args []string) (actions pg.Actions) {
	switch event {
	case "begin":
		var legs []pg.LegRecord
		for _, arg := range args {
			node, bundles, _ := strings.Cut(arg, ":")
			leg := pg.LegRecord{Node: id.Node(node)}
			for _, digit := range bundles {
				leg.Holdings = append(leg.Holdings, pg.Holding{Bundle: int(digit - '0')})
			}
			legs = append(legs, leg)
		}
		_, actions = p.Begin(legs)
	case "lose":
		actions = p.NodeLost(id.Node(args[0]))
	case "vanish":
		_, actions = p.Vanished(int(args[0][0] - '0'))
	case "yield":
		actions = p.Yield()
	case "remove":
		actions = p.Remove()
	case "restore":
		p.Reservation, actions = pg.Restore(p.bundles, p.stored)
	default:
		actions = p.Answered(p.out[args[0]], answers[event])
	}
	return actions
}

const placed = `
	begin a:0 b:12 -> PENDING prepare a, prepare b
	done a         -> PENDING
	done b         -> PREPARED commit a, commit b
	done a         -> PREPARED
	done b         -> CREATED`

func TestReservation(t *testing.T) {
	for name, script := range map[string]string{
		"a repeated answer changes nothing": placed + `
			done b  -> CREATED
			restore -> CREATED`,
		"a refusal rolls back": `
			begin a:0 b:12 -> PENDING prepare a, prepare b
			done a         -> PENDING
			refused b      -> PENDING cancel a, needs nodes`,
		"a prepare without an answer is cancelled too": `
			begin a:0 b:12 -> PENDING prepare a, prepare b
			done a         -> PENDING
			unknown b      -> PENDING cancel a, cancel b, needs nodes`,
		"a cancel waits for the call that it undoes": `
			begin a:0 b:12 -> PENDING prepare a, prepare b
			remove         -> REMOVED
			done a         -> REMOVED cancel a
			refused b      -> REMOVED
			done a         -> REMOVED
			restore        -> REMOVED`,
		"a node lost before the decision rolls back": `
			begin a:0 b:12 -> PENDING prepare a, prepare b
			done a         -> PENDING
			lose b         -> PENDING cancel a, needs nodes
			done b         -> PENDING needs nodes`,
		"a node lost after the decision is repaired": `
			begin a:0 b:12 -> PENDING prepare a, prepare b
			done a         -> PENDING
			done b         -> PREPARED commit a, commit b
			lose b         -> RESCHEDULING needs nodes
			done a         -> RESCHEDULING needs nodes`,
		"a new leader carries on at each step": `
			begin a:0 b:12 -> PENDING prepare a, prepare b
			done a         -> PENDING
			restore        -> PENDING prepare a, prepare b
			done a         -> PENDING
			done b         -> PREPARED commit a, commit b
			done a         -> PREPARED
			restore        -> PREPARED commit a, commit b
			done a         -> PREPARED
			done b         -> CREATED
			remove         -> REMOVED cancel a, cancel b
			done a         -> REMOVED
			restore        -> REMOVED cancel a, cancel b`,
		"a repair prepares last beside survivors": placed + `
			lose b        -> RESCHEDULING needs nodes
			begin a:1 c:2 -> RESCHEDULING prepare c
			restore       -> RESCHEDULING prepare c
			done c        -> RESCHEDULING prepare a
			done a        -> PREPARED commit a, commit c`,
		"a failed repair leaves survivors alone": placed + `
			lose b        -> RESCHEDULING needs nodes
			begin a:1 c:2 -> RESCHEDULING prepare c
			refused c     -> RESCHEDULING needs nodes
			begin a:1 c:2 -> RESCHEDULING prepare c
			done c        -> RESCHEDULING prepare a
			unknown a     -> RESCHEDULING prepare a
			lose c        -> RESCHEDULING
			done a        -> RESCHEDULING commit a, needs nodes`,
		"a vanished bundle is repaired": placed + `
			vanish 2  -> RESCHEDULING needs nodes
			begin b:2 -> RESCHEDULING prepare b
			done b    -> PREPARED commit b
			done b    -> CREATED`,
		"a group that yields starts again": placed + `
			yield       -> RESCHEDULING cancel a, cancel b, needs nodes
			begin c:012 -> RESCHEDULING prepare c
			done a      -> RESCHEDULING
			restore     -> RESCHEDULING cancel b, prepare c alone`,
		"a sole leg that may be committed is repaired if its node dies": `
			begin a:012 -> PENDING prepare a
			done a      -> PREPARED commit a
			restore     -> PENDING prepare a alone
			lose a      -> RESCHEDULING needs nodes`,
		"a sole leg that may be committed is never rolled back": `
			begin a:012 -> PENDING prepare a
			done a      -> PREPARED commit a
			restore     -> PENDING prepare a alone
			unknown a   -> PENDING prepare a alone
			done a      -> PREPARED commit a
			done a      -> CREATED`,
	} {
		t.Run(name, func(t *testing.T) { play(t, 3, script) })
	}
}
