package autoscaling

import (
	"maps"
	"math"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// lessonLife is how long a lesson is kept once no work needs it. The autoscaler's
// config may have changed by then.
const lessonLife = time.Hour

// lessons are what became of earlier orders. An order is answered with an accelerator
// node if the types are not what we take them for, and is then not repeated.
type lessons struct {
	bySubject map[string]*lesson
	// trial is the last orders for which the autoscaler had to launch something, and
	// launched the types that it did.
	trial    []order
	launched map[string]int
	// accelerated says, of each type that has been seen or declared, whether it is.
	accelerated map[string]bool
}

type lesson struct {
	ceiling       int
	refused, used time.Time
}

func (l *lessons) about(subject string, now time.Time) *lesson {
	if l.bySubject[subject] == nil {
		l.bySubject[subject] = &lesson{ceiling: math.MaxInt}
	}
	l.bySubject[subject].used = now
	return l.bySubject[subject]
}

// ceiling returns how many nodes can be had, of which up are there.
func (l *lessons) ceiling(subject string, up int, now time.Time) int {
	lesson := l.about(subject, now)
	if up > lesson.ceiling {
		lesson.ceiling = math.MaxInt
	}
	return lesson.ceiling
}

func (l *lessons) refusedAt(subject string) time.Time { return l.bySubject[subject].refused }

// review forgets old lessons. If the trial turns out to have launched only accelerator
// nodes, its subjects had no more to give, and their ceilings become what was up.
func (l *lessons) review(s *scheduler.Snapshot, cluster resources.Cluster) {
	maps.DeleteFunc(l.bySubject, func(_ string, lesson *lesson) bool { return s.Now.Sub(lesson.used) > lessonLife })
	for _, t := range cluster.Types {
		if t.Knows(resources.GPU) {
			l.accelerated[t.Name] = t.Resources.Accelerators() > 0
		}
	}
	for _, n := range s.Nodes {
		l.accelerated[n.Type] = n.Total.Accelerators() > 0
	}
	for name := range l.launched {
		if !l.accelerated[name] {
			return
		}
	}
	for _, o := range l.trial {
		l.about(o.subject, s.Now).ceiling = o.up
	}
	l.trial, l.launched = nil, nil
}
