package scheduler

import (
	"time"

	"github.com/raysched/raysched/resources"
)

// viewAge is how old a view may be, as a rule, by the time that it is read.
const viewAge = 250 * time.Millisecond

// ledger is our own books for a node or a bundle, and an estimate of what the
// tasks that stock raylets place take on top of that.
//
// A view gives one sum for both, at an unknown moment in the recent past. At
// that moment the raylet held at least the least that we knew it to hold, and at
// most the most that we had promised. That bounds the outside use, and the
// estimate moves only as far as the bounds force it to. So a late view neither
// gives back room that we have promised since nor takes what we have freed.
type ledger struct {
	total resources.Vector
	pool  *resources.Pool

	promised resources.Vector // all that we have taken
	firm     resources.Vector // the part that the raylet is known to hold
	inTasks  resources.Vector // the part that is in tasks, and so will come back

	// recent and earlier are the extremes of two consecutive periods of viewAge.
	recent, earlier extremes
	period          time.Time // when recent began

	used    resources.Vector // by the last view
	outside resources.Vector
	// lent is CPU that our tasks have handed back while they block in ray.get.
	// Without it, a task that waits for its own child would deadlock a full node.
	lent resources.Quantity
	// overlaid and lending are what outside and lent have done to the pool.
	overlaid, lending resources.Grant
}

type extremes struct{ mostPromised, leastFirm resources.Vector }

func newLedger(total resources.Vector) ledger {
	return ledger{total: total, pool: resources.NewPool(total)}
}

// age starts a new period if one is due. Call it before changing the books.
func (l *ledger) age(now time.Time) {
	if elapsed := now.Sub(l.period); elapsed >= viewAge {
		current := extremes{l.promised, l.firm}
		if l.earlier = l.recent; elapsed >= 2*viewAge {
			l.earlier = current
		}
		l.recent, l.period = current, now
	}
}

// promise books a grant that has been taken from the pool.
func (l *ledger) promise(now time.Time, amounts resources.Vector) {
	l.age(now)
	l.promised = l.promised.Plus(amounts)
	if !l.recent.mostPromised.Covers(l.promised) {
		l.recent.mostPromised = l.recent.mostPromised.Max(l.promised)
	}
}

// confirm notes that the raylet holds what was promised.
func (l *ledger) confirm(now time.Time, amounts resources.Vector) {
	l.age(now)
	l.firm = l.firm.Plus(amounts)
}

// unconfirm notes that the raylet may let go of something from now on.
func (l *ledger) unconfirm(now time.Time, amounts resources.Vector) {
	l.age(now)
	l.firm = l.firm.Beyond(amounts)
	if !l.firm.Covers(l.recent.leastFirm) {
		l.recent.leastFirm = l.recent.leastFirm.Min(l.firm)
	}
}

// release returns a grant that the raylet no longer holds.
func (l *ledger) release(now time.Time, grant resources.Grant) {
	l.age(now)
	l.promised = l.promised.Beyond(grant.Amounts)
	l.pool.Give(grant)
}

// estimate returns the outside use, and the lent CPU, that the last view implies
// if it is recent.
func (l *ledger) estimate(now time.Time) (outside resources.Vector, lent resources.Quantity) {
	l.age(now)
	most := l.recent.mostPromised.Max(l.earlier.mostPromised)
	least := l.recent.leastFirm.Min(l.earlier.leastFirm)
	outside = l.outside.Max(l.used.Beyond(most)).Min(l.used.Beyond(least))
	usedCPU := l.used.Get(resources.CPU)
	lent = min(max(l.lent, least.Get(resources.CPU)-usedCPU), most.Get(resources.CPU)-usedCPU, l.inTasks.Get(resources.CPU))
	return outside, max(lent, 0)
}

// observe takes in a view. It reports whether the estimate has changed, in which
// case [ledger.overlay] is due.
func (l *ledger) observe(now time.Time, used resources.Vector) bool {
	l.used = used
	outside, lent := l.estimate(now)
	changed := lent != l.lent || !outside.Equal(l.outside)
	l.outside, l.lent = outside, lent
	return changed
}

// disagrees reports whether the last view, were it current, would change the
// estimate.
func (l *ledger) disagrees(now time.Time) bool {
	outside, lent := l.estimate(now)
	return lent != l.lent || !outside.Equal(l.outside)
}

// settled reports whether the books have stood still for as long as a view may
// be late.
func (l *ledger) settled(now time.Time) bool {
	l.age(now)
	for _, e := range [...]extremes{l.recent, l.earlier} {
		if !e.mostPromised.Equal(l.promised) || !e.leastFirm.Equal(l.firm) {
			return false
		}
	}
	return true
}

// overlay applies the estimate to the pool anew. Which devices stock tasks use
// is not known, so they are taken to be on those that a raylet would pick.
func (l *ledger) overlay() {
	l.lent = min(l.lent, l.inTasks.Get(resources.CPU))
	l.pool.Give(l.overlaid)
	l.pool.Claim(l.lending)
	l.lending = resources.Grant{}
	if l.lent > 0 {
		l.lending.Amounts = resources.Vector{{Name: resources.CPU, Quantity: l.lent}}
	}
	l.pool.Give(l.lending)
	l.overlaid = l.pool.TakeUpTo(l.outside)
}
