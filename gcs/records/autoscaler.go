package records

import (
	"time"

	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Autoscaler returns what is known of an autoscaler after a report. last may be nil.
func Autoscaler(last *diagnosis.Autoscaler, report *autoscalerpb.AutoscalingState, now time.Time) *diagnosis.Autoscaler {
	coming := len(report.GetPendingInstances())
	for _, launch := range report.GetPendingInstanceRequests() {
		coming += max(int(launch.Count), 0)
	}
	var infeasible []diagnosis.Shape
	for _, request := range report.GetInfeasibleResourceRequests() {
		infeasible = append(infeasible, shapeOf(request))
	}
	for _, gang := range report.GetInfeasibleGangResourceRequests() {
		requests := gang.Requests
		if len(requests) == 0 && len(gang.BundleSelectors) > 0 {
			requests = gang.BundleSelectors[0].ResourceRequests
		}
		infeasible = append(infeasible, shapeOf(requests...))
	}
	return last.Report(now, coming, infeasible)
}

// shapeOf leaves out what does not parse, so that the shape matches no waiting work.
func shapeOf(requests ...*autoscalerpb.ResourceRequest) diagnosis.Shape {
	shape := make(diagnosis.Shape, len(requests))
	for i, request := range requests {
		shape[i].Resources, _ = resources.ParseVector(request.ResourcesBundle)
		if len(request.LabelSelectors) > 0 {
			shape[i].Where, _ = wire.ParseWhere(request.LabelSelectors[0])
		}
	}
	return shape
}
