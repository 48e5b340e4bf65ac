package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file words what drivers are told, and keeps it from becoming a flood.

// A job gets noticesPerSpell notices in a spell, and then one that counts the rest.
const (
	noticesPerSpell = 8
	spell           = time.Minute
)

type spellOfNews struct {
	began time.Time
	told  int
}

func (l *look) tell(c *class, s *caseFile, r ruling) {
	if l.affordable <= 0 {
		s.due = earliest(s.due, l.Now.Add(time.Second))
		return
	}
	s.told = append(s.told, r.verdict)
	if !l.mayTell(c) {
		return
	}
	l.affordable--
	d := l.explain(c, r)
	l.announce(c, r.verdict, &d)
}

func (l *look) announce(c *class, verdict Verdict, d *Diagnosis) {
	l.Notices = append(l.Notices, scheduler.Notice{Jobs: l.audience(c.Job), Text: capitalized(string(verdict)) + ": " + d.Message()})
}

// mayTell takes one notice from the allowance of a class's job.
func (l *look) mayTell(c *class) bool {
	s := l.spells[c.Job]
	if s == nil {
		s = &spellOfNews{began: l.Now}
		l.spells[c.Job] = s
	}
	if s.told++; s.told == noticesPerSpell+1 || l.untold[c.Job] > 0 {
		l.untold[c.Job] += c.count
	}
	return s.told <= noticesPerSpell
}

// audience returns a job or, if it is not known, all that are running.
func (l *look) audience(job id.Job) []id.Job {
	if job != "" {
		return []id.Job{job}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Jobs)), func(job id.Job) bool { return l.Jobs[job].Finished })
}

// countUntold tells each job how much its allowance left unsaid.
func (l *look) countUntold() {
	for _, job := range slices.Sorted(maps.Keys(l.untold)) {
		text := fmt.Sprintf("%s not running either. `raysched why` explains them.",
			count(l.untold[job], "more request")+agree(l.untold[job], " is", " are"))
		l.Notices = append(l.Notices, scheduler.Notice{Jobs: l.audience(job), Text: text})
	}
}
