package diagnosis

import (
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

const (
	// TellStuckAfter and TellWaitingAfter are how long work stands before its driver
	// is told. The first leaves time for the news to arrive within 5 s.
	TellStuckAfter   = 2 * time.Second
	TellWaitingAfter = 10 * time.Second

	// reviewWaiting and reviewOthers are how old a ruling may grow in a changing
	// cluster. Waiting work may have become blocked, which is urgent news.
	reviewWaiting = 2 * time.Second
	reviewOthers  = 30 * time.Second
	// toldFor is how long a class that has left the queue is not told of again.
	toldFor = time.Minute

	// wordBudget bounds the nodes and holders that the explanations of one look visit.
	wordBudget = 200_000
)

// Watch follows a cluster's queue, and decides what to tell drivers and what to fail.
// The zero value is ready to use, by one goroutine at a time.
type Watch struct {
	cases  map[classKey]*caseFile
	spells map[id.Job]*spellOfNews
	next   time.Time
}

// caseFile is what a watch remembers of a class.
type caseFile struct {
	verdict Verdict
	told    []Verdict
	seen    time.Time
	// turned is when one verdict last gave way to another.
	turned time.Time
	// A ruling stands until due, or the nodes change; in a changing cluster, until review.
	due, review         time.Time
	version, membership uint64
	// newest is the Seq of the last member, whose fate has been settled with the others'.
	newest uint64
	// scaled says that an autoscaler's next report may overturn the ruling.
	scaled     bool
	autoscaler *Autoscaler
}

// Failure is equal work that is to be failed.
type Failure struct {
	Work        []*scheduler.Work
	Reason      Reason
	Explanation string
}

// Findings are the outcome of one look.
type Findings struct {
	Notices []scheduler.Notice
	// Failures hold only while the snapshot's Membership does.
	Failures []Failure
	// Counts is the work that is not running, by its latest verdict.
	Counts map[Verdict]int
}

// Next returns when the watch must look again even if nothing changes. It must also
// look soon after any change.
func (w *Watch) Next() (time.Time, bool) { return w.next, !w.next.IsZero() }

// look is the state of one call to [Watch.Look].
type look struct {
	*Analysis
	*Watch
	Findings
	affordable int // how many more explanations it may word
	untold     map[id.Job]int
}

// Look judges the work whose ruling may have changed. While none has, it visits no node.
func (w *Watch) Look(facts Facts) Findings {
	if w.cases == nil {
		w.cases, w.spells = map[classKey]*caseFile{}, map[id.Job]*spellOfNews{}
	}
	l := look{Analysis: New(facts), Watch: w, Findings: Findings{Counts: map[Verdict]int{}}, untold: map[id.Job]int{}}
	l.affordable = max(wordBudget/(1+len(facts.Nodes)+len(facts.Leases)), noticesPerSpell)
	w.next = time.Time{}
	for _, c := range l.classes(everything) {
		l.visit(c)
	}
	l.countUntold()
	maps.DeleteFunc(w.cases, func(_ classKey, s *caseFile) bool {
		if s.seen.Equal(facts.Now) {
			return false
		}
		s.verdict = "" // whatever joins the class next is judged anew
		return len(s.told) == 0 || facts.Now.Sub(s.seen) > toldFor
	})
	maps.DeleteFunc(w.spells, func(_ id.Job, s *spellOfNews) bool { return facts.Now.Sub(s.began) >= spell })
	return l.Findings
}

func (l *look) visit(c *class) {
	s := l.cases[c.classKey]
	if s == nil {
		s = &caseFile{}
		l.cases[c.classKey] = s
	}
	s.seen = l.Now
	changed := s.version != l.Version
	switch {
	case s.verdict == "", s.membership != l.Membership, s.scaled && s.autoscaler != l.Autoscaler,
		s.verdict == Infeasible && s.newest != l.newestOf(c),
		!s.due.IsZero() && !l.Now.Before(s.due), changed && !l.Now.Before(s.review):
		l.rule(c, s)
	case changed:
		l.next = earliest(l.next, s.review) // this change may be the last
	}
	l.next = earliest(l.next, s.due)
	l.Counts[s.verdict] += c.count
}

func (l *look) newestOf(c *class) uint64 {
	if len(c.members) == 0 {
		return 0
	}
	return l.Waiting[c.members[len(c.members)-1]].Seq
}

// earliest returns the earlier of two times, of which zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// rule judges a class, and acts on the ruling.
func (l *look) rule(c *class, s *caseFile) {
	r := l.judge(c)
	if s.verdict != "" && s.verdict != r.verdict {
		s.turned = l.Now
	}
	s.verdict, s.due, s.review = r.verdict, time.Time{}, l.Now.Add(reviewOthers)
	s.version, s.membership, s.newest = l.Version, l.Membership, l.newestOf(c)
	s.autoscaler, s.scaled = l.Autoscaler, r.verdict != Waiting || r.reason != ""
	if r.verdict == Waiting || c.Request.Group != "" {
		s.review = l.Now.Add(reviewWaiting)
	}
	if l.fail(c, s, r) || slices.Contains(s.told, r.verdict) || l.toldWithGroup(c, r) || c.stage == Starting {
		return
	}
	// What a raylet last said it queues may have run since. A task that is really left
	// in a removed group comes to us, and its exception tells.
	if c.stock && r.reason == GroupRemoved {
		return
	}
	tellAt := c.since.Add(TellStuckAfter)
	if r.verdict == Waiting {
		tellAt = c.since.Add(TellWaitingAfter)
	} else if c.stock {
		tellAt = latest(c.since, s.turned).Add(TellStuckAfter) // time for its raylet to be asked again
	}
	if l.Now.Before(tellAt) {
		s.due = earliest(s.due, tellAt)
		return
	}
	l.tell(c, s, r)
}

// toldWithGroup reports whether a class only waits for a group whose driver is its own.
func (l *look) toldWithGroup(c *class, r ruling) bool {
	return r.reason == GroupNotReady && (c.Job == "" || c.Job == l.groups.get()[c.Request.Group].Job)
}

// fail fails the members of a class whose time has come, and reports whether any has.
func (l *look) fail(c *class, s *caseFile, r ruling) bool {
	f := l.fateOf(c, r)
	var due []*scheduler.Work
	for _, index := range c.members {
		member := &l.Waiting[index]
		if at := f.failsAt(member.Since); at.IsZero() {
			return false
		} else if at.After(l.Now) {
			s.due = earliest(s.due, at)
		} else {
			due = append(due, member.Work)
		}
	}
	if len(due) == 0 {
		return false
	}
	// Look again: the failure may not take, and newcomers share the fate.
	s.due = l.Now.Add(time.Second)
	if l.affordable--; l.affordable < 0 {
		return true
	}
	d := l.explain(c, r)
	// Equal work may go by several names, and each exception should bear its own.
	cause := d.Message()[len(c.subject()):]
	byTitle := map[string]int{}
	for _, w := range due {
		name := title(w)
		at, known := byTitle[name]
		if !known {
			at, byTitle[name] = len(l.Failures), len(l.Failures)
			l.Failures = append(l.Failures, Failure{Reason: d.Reason, Explanation: name + cause})
		}
		l.Failures[at].Work = append(l.Failures[at].Work, w)
	}
	if !slices.Contains(s.told, Failed) {
		s.told = append(s.told, Failed)
		if l.mayTell(c) {
			l.announce(c, Failed, &d)
		}
	}
	return true
}
