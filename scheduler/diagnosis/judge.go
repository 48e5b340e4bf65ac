package diagnosis

import (
	"github.com/raysched/raysched/scheduler/placer"
)

// ruling is a verdict, before it is put into words.
type ruling struct {
	verdict Verdict
	// reason is set where it comes for free, and otherwise left to the explanation.
	reason Reason
	// incurable is why no node could ever help, if that is so.
	incurable error
	// beyondTypes says that no node which the cluster file allows could help.
	beyondTypes bool
}

func (a *Analysis) judge(c *class) ruling {
	switch {
	case c.stage != "":
		return ruling{verdict: Waiting, reason: c.stage}
	case c.Request.Group != "":
		return a.judgeInside(c)
	}
	q := a.queryOf(c)
	_, calm, err := a.calmFor(&q).place(&q, nil)
	switch {
	case err != nil:
		return ruling{verdict: Infeasible, reason: Unplaceable, incurable: err}
	case calm == placer.Solved:
		return ruling{verdict: Waiting}
	}
	_, empty := a.foresee(c, &q, asItIs)
	switch {
	case empty == placer.Impossible:
		return a.judgeUnfit(c, &q)
	case calm == placer.GaveUp || empty == placer.GaveUp:
		return ruling{verdict: Waiting, reason: Searching}
	case a.awaitsAutoscaler(&q) && a.Autoscaler.Coming > 0:
		return ruling{verdict: Waiting, reason: NodeComing}
	}
	return ruling{verdict: Blocked}
}

// judgeUnfit rules on work that the live nodes could never hold.
func (a *Analysis) judgeUnfit(c *class, q *query) ruling {
	declared := placer.Impossible
	if len(a.Cluster.Types) > 0 {
		if _, declared = a.foresee(c, q, grown); declared == placer.Impossible {
			if _, best := a.foresee(c, q, atBest); best == placer.Impossible {
				return ruling{verdict: Infeasible, beyondTypes: true}
			}
		}
	}
	switch awaited := a.awaitsAutoscaler(q); {
	case awaited && a.Autoscaler.Coming > 0:
		return ruling{verdict: Waiting, reason: NodeComing}
	case declared == placer.Solved:
		return ruling{verdict: Waiting, reason: NodeNotUp}
	case declared == placer.GaveUp:
		return ruling{verdict: Waiting, reason: Searching}
	case awaited:
		return ruling{verdict: Waiting, reason: AutoscalerPending}
	}
	return ruling{verdict: Infeasible}
}

// awaitsAutoscaler reports whether one is attached and has not given up on a query.
func (a *Analysis) awaitsAutoscaler(q *query) bool {
	if a.Autoscaler == nil {
		return false
	}
	_, refused := a.Autoscaler.refuses(q.shape())
	return !refused
}
