package sim

import (
	"time"

	"github.com/raysched/raysched/integration/scenario"
)

// pacer spaces a chore that visits the whole cluster, so that it takes a bounded
// share of a run. It counts visits, not time, which keeps runs repeatable.
type pacer struct {
	least, rest time.Duration
	last        time.Duration
	spent       int
}

func newPacer(rest time.Duration) pacer { return pacer{least: rest, rest: rest, last: -rest} }

// A chore may make freeVisits visits, and one more for every eventsPerVisit events.
const freeVisits, eventsPerVisit = 1_000_000, 8

func (c *pacer) inDebt(p *play) bool { return c.spent > freeVisits+p.handled/eventsPerVisit }

// next returns when the chore may be done again.
func (c *pacer) next() time.Duration { return c.last + c.rest }

// charge notes that the chore was done. While it is in debt, its rests double.
func (c *pacer) charge(p *play, visits int) {
	if c.last, c.spent = p.now, c.spent+visits; c.inDebt(p) {
		c.rest = min(2*c.rest, scenario.MaxTime)
	} else {
		c.rest = c.least
	}
}
