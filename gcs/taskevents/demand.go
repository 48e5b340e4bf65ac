package taskevents

import (
	"cmp"
	"maps"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// Request reads what work asks for from the form in which Ray lists it.
func Request(shape map[string]float64, selector map[string]string) (r resources.Request, err error) {
	if r.Resources, r.Group, r.Bundle, err = wire.ParseShape(shape); err != nil {
		return r, err
	}
	r.Where, err = resources.ParseWhere(selector)
	return r, err
}

// Demand is tasks of one shape in raylets' queues.
type Demand struct {
	Request resources.Request
	Count   int
	// Since is when the shape was first seen there, if that is known.
	Since time.Time
}

// ShapeKey is equal for requests that raylets report alike.
func ShapeKey(r resources.Request) string {
	if r.Group == "" {
		r.Bundle = resources.AnyBundle
	}
	return string(resources.Request{Resources: r.Need(), Where: r.Where, Group: r.Group, Bundle: r.Bundle}.AppendKey(nil))
}

// Demands sums what raylets report by [ShapeKey], less the requests in known, which
// raylets queue for work that is accounted for elsewhere.
func Demands(reported []*raypb.ResourceDemand, known []resources.Request) map[string]*Demand {
	demands := map[string]*Demand{}
	for _, shape := range reported {
		request, err := Request(shape.Shape, nil)
		if err == nil && len(shape.LabelSelectors) > 0 {
			request.Where, err = wire.ParseWhere(shape.LabelSelectors[0])
		}
		for i := 1; i < len(shape.LabelSelectors) && err == nil; i++ {
			var fallback resources.Where
			fallback, err = wire.ParseWhere(shape.LabelSelectors[i])
			request.Fallbacks = append(request.Fallbacks, fallback)
		}
		if err != nil {
			continue
		}
		key := ShapeKey(request)
		demands[key] = cmp.Or(demands[key], &Demand{Request: request})
		demands[key].Count += int(shape.NumReadyRequestsQueued+shape.NumInfeasibleRequestsQueued) + int(shape.BacklogSize)
	}
	for i := 0; i < len(known) && len(demands) > 0; i++ {
		if d := demands[ShapeKey(known[i])]; d != nil {
			d.Count--
		}
	}
	maps.DeleteFunc(demands, func(_ string, d *Demand) bool { return d.Count <= 0 })
	return demands
}

// AtRaylets is [Demands] for what each node has queued, less the requests that we sent
// there for work which we have placed.
func AtRaylets(queued map[id.Node][]*raypb.ResourceDemand, leases []*scheduler.Lease) map[string]*Demand {
	var reported []*raypb.ResourceDemand
	for _, shapes := range queued {
		reported = append(reported, shapes...)
	}
	var ours []resources.Request
	for _, lease := range leases {
		if lease.Phase == scheduler.Requested && len(queued[lease.Node]) > 0 {
			ours = append(ours, resources.Request{Resources: lease.Grant.Amounts, Group: lease.Work.Request.Group, Bundle: lease.Bundle})
		}
	}
	return Demands(reported, ours)
}
