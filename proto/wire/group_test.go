package wire_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

func TestGroupRoundTrip(t *testing.T) {
	bundles := rapid.Custom(func(t *rapid.T) resources.Bundle {
		amounts := vectors.Draw(t, "resources").Max(resources.MustVector(units{"CPU": 1}))
		return resources.Bundle{Resources: amounts, Where: wheres.Draw(t, "where")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := resources.GroupRequest{
			Bundles:    rapid.SliceOfN(bundles, 1, 5).Draw(t, "bundles"),
			Strategy:   resources.Strategy(rapid.IntRange(0, 3).Draw(t, "strategy")),
			SoftTarget: rapid.SampledFrom([]id.Node{"", node}).Draw(t, "target"),
		}
		spec := wire.Group(group, want)
		if spec.Strategy.String() != want.Strategy.String() {
			t.Errorf("%s is sent as %s", want.Strategy, spec.Strategy)
		}
		if got, err := wire.ParseGroup(spec); err != nil || !bytes.Equal(got.AppendKey(nil), want.AppendKey(nil)) {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}

func TestMalformedGroups(t *testing.T) {
	good := &raypb.Bundle{UnitResources: units{"CPU": 1}}
	for cause, spec := range map[string]*raypb.PlacementGroupSpec{
		"at least one bundle":      nil,
		"strategy 256":             {Strategy: 256, Bundles: []*raypb.Bundle{good}},
		"soft target: a node id":   {SoftTargetNodeId: []byte("short"), Bundles: []*raypb.Bundle{good}},
		"bundle 1 is empty":        {Bundles: []*raypb.Bundle{good, {UnitResources: units{"CPU": 0.00001}}}},
		`bundle 1: resource "GPU"`: {Bundles: []*raypb.Bundle{good, {UnitResources: units{"GPU": 1.5}}}},
		"reserved by Ray":          {Bundles: []*raypb.Bundle{{UnitResources: units{"bundle": 1}}}},
		"bundle 1: bad selector":   {Bundles: []*raypb.Bundle{good, {UnitResources: good.UnitResources, LabelSelector: map[string]string{"a": "in(b"}}}},
	} {
		_, err := wire.ParseGroup(spec)
		wantError(t, err, cause)
	}
}
