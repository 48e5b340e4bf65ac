package services

import (
	"fmt"
	"maps"
	"slices"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// maxReportedGroups is as many as Ray's autoscaler plans for at once.
const maxReportedGroups = 1000

// pendingShapes returns the tasks and actors that wait, at raylets or with us.
func pendingShapes(demand leader.Demand) []*raypb.ResourceDemand {
	var shapes []*raypb.ResourceDemand
	for _, node := range slices.Sorted(maps.Keys(demand.Queued)) {
		shapes = append(shapes, demand.Queued[node]...)
	}
	classes := map[string]*raypb.ResourceDemand{}
	for _, w := range demand.Waiting {
		if w.Kind == scheduler.GroupKind {
			continue
		}
		shape := classes[w.Class]
		if shape == nil {
			shape = &raypb.ResourceDemand{Shape: wire.Shape(w.Request.Need(), w.Request.Group, w.Request.Bundle)}
			for _, where := range w.Request.Choices() {
				if selector := wire.Selector(where.Selector); selector != nil {
					shape.LabelSelectors = append(shape.LabelSelectors, selector)
				}
			}
			classes[w.Class], shapes = shape, append(shapes, shape)
		}
		shape.NumReadyRequestsQueued++
		shape.BacklogSize += demand.Backlog[id.Lease(w.ID)]
	}
	return shapes
}

func pendingRequests(demand leader.Demand) []*autoscalerpb.ResourceRequestByCount {
	var requests []*autoscalerpb.ResourceRequestByCount
	for _, shape := range pendingShapes(demand) {
		if count := int64(shape.NumReadyRequestsQueued+shape.NumInfeasibleRequestsQueued) + shape.BacklogSize; count > 0 {
			requests = append(requests, &autoscalerpb.ResourceRequestByCount{
				Request: &autoscalerpb.ResourceRequest{ResourcesBundle: shape.Shape, LabelSelectors: shape.LabelSelectors}, Count: count,
			})
		}
	}
	return requests
}

// groupLabel is how Ray's autoscaler tells which nodes hold a group's bundles.
func groupLabel(g *scheduler.Group) string { return "_PG_" + id.Group(g.ID).String() }

// pendingGangs returns the bundles that waiting groups lack.
func pendingGangs(demand leader.Demand) []*autoscalerpb.GangResourceRequest {
	waiting := map[*scheduler.Work]bool{}
	for _, w := range demand.Waiting {
		waiting[w.Work] = true
	}
	var gangs []*autoscalerpb.GangResourceRequest
	for _, g := range demand.Groups {
		if !waiting[g.Work] || len(gangs) == maxReportedGroups {
			continue
		}
		var constraints []*autoscalerpb.PlacementConstraint
		switch g.Asked.Strategy {
		case resources.StrictSpread:
			constraints = []*autoscalerpb.PlacementConstraint{{AntiAffinity: &autoscalerpb.AntiAffinityConstraint{LabelName: groupLabel(g)}}}
		case resources.StrictPack:
			constraints = []*autoscalerpb.PlacementConstraint{{Affinity: &autoscalerpb.AffinityConstraint{LabelName: groupLabel(g)}}}
		}
		gang := &autoscalerpb.GangResourceRequest{Details: fmt.Sprintf("%s:%s|%s", id.Group(g.ID), g.Asked.Strategy, g.State)}
		for i, node := range g.Nodes(len(g.Asked.Bundles)) {
			if node != "" {
				continue
			}
			request := &autoscalerpb.ResourceRequest{ResourcesBundle: g.Asked.Bundles[i].Resources.Units(), PlacementConstraints: constraints}
			if selector := wire.Selector(g.Asked.Bundles[i].Where.Selector); selector != nil {
				request.LabelSelectors = []*raypb.LabelSelector{selector}
			}
			gang.Requests = append(gang.Requests, request)
		}
		gang.BundleSelectors = []*autoscalerpb.BundleSelector{{ResourceRequests: gang.Requests}}
		gangs = append(gangs, gang)
	}
	return gangs
}
