package wire

import (
	"fmt"
	"maps"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// GroupSpec is what a group's spec and its table entry say alike.
type GroupSpec interface {
	GetBundles() []*raypb.Bundle
	GetStrategy() raypb.PlacementStrategy
	GetSoftTargetNodeId() []byte
}

// ParseGroup reads what a placement group asks for.
func ParseGroup(spec GroupSpec) (resources.GroupRequest, error) {
	var g resources.GroupRequest
	if _, known := raypb.PlacementStrategy_name[int32(spec.GetStrategy())]; !known {
		return g, fmt.Errorf("unknown placement strategy %d", spec.GetStrategy())
	}
	g.Strategy = resources.Strategy(spec.GetStrategy())
	var err error
	if g.SoftTarget, err = id.Optional[id.Node](spec.GetSoftTargetNodeId()); err != nil {
		return g, fmt.Errorf("soft target: %w", err)
	}
	bundles := spec.GetBundles()
	g.Bundles = make([]resources.Bundle, len(bundles))
	for i, b := range bundles {
		// Runs of equal bundles are the rule, and share one parsed value.
		if i > 0 && maps.Equal(b.UnitResources, bundles[i-1].UnitResources) && maps.Equal(b.LabelSelector, bundles[i-1].LabelSelector) {
			g.Bundles[i] = g.Bundles[i-1]
		} else if g.Bundles[i], err = parseBundle(b); err != nil {
			return g, fmt.Errorf("bundle %d: %w", i, err)
		}
	}
	return g, g.Check()
}

func parseBundle(b *raypb.Bundle) (resources.Bundle, error) {
	amounts, err := resources.ParseVector(b.UnitResources)
	if err != nil {
		return resources.Bundle{}, err
	}
	if amounts.Get(Marker) > 0 {
		return resources.Bundle{}, fmt.Errorf("the resource name %q is reserved by Ray", Marker)
	}
	where, err := resources.ParseWhere(b.LabelSelector)
	return resources.Bundle{Resources: amounts, Where: where}, err
}

// Bundle encodes one bundle for a raylet, which has no use for its selector.
func Bundle(group id.Group, index int, amounts resources.Vector) *raypb.Bundle {
	return &raypb.Bundle{
		BundleId:      &raypb.Bundle_BundleIdentifier{PlacementGroupId: []byte(group), BundleIndex: int32(index)},
		UnitResources: amounts.Units(),
	}
}

// Group encodes a request as a Ray client would. The caller adds the name and
// the creator.
func Group(group id.Group, g resources.GroupRequest) *raypb.PlacementGroupSpec {
	spec := &raypb.PlacementGroupSpec{
		PlacementGroupId: []byte(group),
		Strategy:         raypb.PlacementStrategy(g.Strategy),
		SoftTargetNodeId: id.OrNil(g.SoftTarget),
		CreatorActorId:   id.OrNil(id.Actor("")),
		Bundles:          make([]*raypb.Bundle, len(g.Bundles)),
	}
	for i, b := range g.Bundles {
		spec.Bundles[i] = Bundle(group, i, b.Resources)
		spec.Bundles[i].LabelSelector = Expressions(b.Where.Full())
	}
	return spec
}
