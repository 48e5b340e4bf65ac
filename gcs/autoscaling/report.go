package autoscaling

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/proto/autoscalerpb"
)

// Report returns the autoscaler's last report, or nil.
func (l *Liaison) Report() *autoscalerpb.AutoscalingState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.report
}

// Hear takes the report on the last brief. It returns it in the users' terms: what
// it calls infeasible is the work for which no node is to be had.
func (l *Liaison) Hear(report *autoscalerpb.AutoscalingState) *autoscalerpb.AutoscalingState {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, heard := &l.round, &autoscalerpb.AutoscalingState{}
	proto.Merge(heard, report)
	if len(r.orders) > 0 && !r.passed {
		l.learn(heard)
		heard.InfeasibleClusterResourceConstraints = nil
	}
	refused := slices.Concat(r.withheld, r.refusedIn(heard))
	if slices.ContainsFunc(r.orders, func(o order) bool { return !l.lessons.refusedAt(o.subject).IsZero() }) {
		refused = append(refused, r.ordered...)
	}
	heard.InfeasibleResourceRequests, heard.InfeasibleGangResourceRequests = nil, nil
	for _, n := range refused {
		if n.group != nil {
			heard.InfeasibleGangResourceRequests = append(heard.InfeasibleGangResourceRequests, n.gang(n.bundles()))
		} else {
			heard.InfeasibleResourceRequests = append(heard.InfeasibleResourceRequests, n.task())
		}
	}
	l.report = heard
	return heard
}

// learn notes what became of the round's orders.
func (l *Liaison) learn(report *autoscalerpb.AutoscalingState) {
	r, refused := &l.round, len(report.InfeasibleClusterResourceConstraints) > 0
	for _, o := range r.orders {
		lesson := l.lessons.about(o.subject, r.now)
		if lesson.refused = r.now; !refused {
			lesson.refused = time.Time{}
		}
	}
	if launched := coming(report); r.fresh && !refused && len(launched) > 0 {
		l.lessons.trial, l.lessons.launched = r.orders, launched
	}
}

// refusedIn returns the needs whose requests a report calls infeasible.
func (r *round) refusedIn(report *autoscalerpb.AutoscalingState) (refused []*need) {
	infeasible := map[string]bool{}
	for _, request := range report.InfeasibleResourceRequests {
		infeasible[keyOf(request)] = true
	}
	for _, gang := range report.InfeasibleGangResourceRequests {
		infeasible[gang.Details] = true
	}
	for n, requests := range r.sent {
		if n.group == nil && infeasible[keyOf(requests[0])] || n.group != nil && infeasible[n.gang(nil).Details] {
			refused = append(refused, n)
		}
	}
	return refused
}

func keyOf(request *autoscalerpb.ResourceRequest) string {
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request) // a malformed one matches none of ours
	return string(key)
}
