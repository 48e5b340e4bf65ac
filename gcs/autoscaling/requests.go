package autoscaling

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Tasks returns the tasks and actors that wait, as their users would describe them.
func (d Demand) Tasks() []*autoscalerpb.ResourceRequestByCount {
	var tasks []*autoscalerpb.ResourceRequestByCount
	for _, n := range d.needs {
		if n.group == nil {
			tasks = append(tasks, &autoscalerpb.ResourceRequestByCount{Request: n.task(), Count: int64(n.count)})
		}
	}
	return tasks
}

// Gangs returns the bundles that waiting groups lack, as their users would describe them.
func (d Demand) Gangs() []*autoscalerpb.GangResourceRequest {
	var gangs []*autoscalerpb.GangResourceRequest
	for _, n := range d.needs {
		if n.group != nil {
			gangs = append(gangs, n.gang(n.bundles()))
		}
	}
	return gangs
}

func (n *need) task() *autoscalerpb.ResourceRequest {
	r := n.first.Request
	var selectors []resources.Selector
	for _, where := range r.Choices() {
		selectors = append(selectors, where.Selector)
	}
	return &autoscalerpb.ResourceRequest{ResourcesBundle: wire.Shape(r.Need(), r.Group, r.Bundle), LabelSelectors: alternatives(selectors)}
}

func (n *need) bundles() []*autoscalerpb.ResourceRequest {
	var requests []*autoscalerpb.ResourceRequest
	for _, bundle := range n.lacking() {
		requests = append(requests, piece{amounts: bundle.Resources, selectors: []resources.Selector{bundle.Where.Selector}}.request())
	}
	return requests
}

func (n *need) gang(requests []*autoscalerpb.ResourceRequest) *autoscalerpb.GangResourceRequest {
	return &autoscalerpb.GangResourceRequest{
		Details:  fmt.Sprintf("%s:%s|%s", id.Group(n.group.ID), n.group.Asked.Strategy, n.group.State),
		Requests: requests, BundleSelectors: []*autoscalerpb.BundleSelector{{ResourceRequests: requests}},
	}
}

func (p piece) request() *autoscalerpb.ResourceRequest {
	request := &autoscalerpb.ResourceRequest{ResourcesBundle: p.amounts.Units(), LabelSelectors: alternatives(p.selectors)}
	if p.alone != "" {
		request.PlacementConstraints = []*autoscalerpb.PlacementConstraint{{AntiAffinity: &autoscalerpb.AntiAffinityConstraint{LabelName: p.alone}}}
	}
	return request
}

func (p piece) counted() *autoscalerpb.ResourceRequestByCount {
	return &autoscalerpb.ResourceRequestByCount{Request: p.request(), Count: int64(p.count)}
}

func oneByOne(pieces []piece) []*autoscalerpb.ResourceRequest {
	var requests []*autoscalerpb.ResourceRequest
	for _, p := range pieces {
		requests = append(requests, slices.Repeat([]*autoscalerpb.ResourceRequest{p.request()}, p.count)...)
	}
	return requests
}

// alternatives keeps an empty selector among others, where it admits any node.
func alternatives(selectors []resources.Selector) []*raypb.LabelSelector {
	encoded := make([]*raypb.LabelSelector, len(selectors))
	for i, selector := range selectors {
		encoded[i] = &raypb.LabelSelector{LabelConstraints: wire.Selector(selector).GetLabelConstraints()}
	}
	if len(encoded) == 1 && len(encoded[0].LabelConstraints) == 0 {
		return nil
	}
	return encoded
}
