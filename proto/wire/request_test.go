package wire_test

import (
	"bytes"
	"maps"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

type units = map[string]float64

var (
	group = id.Group(strings.Repeat("g", id.GroupSize))
	node  = id.Node(strings.Repeat("n", id.NodeSize))

	vectors = rapid.Map(
		rapid.MapOf(rapid.SampledFrom([]string{"CPU", "GPU", "a_group_1"}), rapid.SampledFrom([]float64{0.57, 0.0003, 1, 8})),
		resources.MustVector)
	wheres = rapid.Custom(func(t *rapid.T) resources.Where {
		where, err := resources.ParseWhere(rapid.SampledFrom([]map[string]string{
			nil, {"zone": "!in(b, a)", "pool": ""}, {"zone": "a", resources.RuleGPU: "false"},
			{resources.RuleApart: "a", resources.RuleTogether: "b", resources.RuleTopology: "c", resources.RulePriority: "0"},
		}).Draw(t, "selector"))
		if err != nil {
			t.Fatal(err)
		}
		return where
	})
)

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one with %q", err, cause)
	}
}

// in returns a resource's name inside the test's group.
func in(resource string, bundle int) string {
	return wire.GroupName{Resource: resource, Group: group, Bundle: bundle}.String()
}

func TestRequestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SampledFrom([]resources.Request{
			{Bundle: resources.AnyBundle},
			{Bundle: resources.AnyBundle, Spread: true},
			{Bundle: resources.AnyBundle, Affinity: resources.Affinity{Node: node, Soft: true, SpillWhenBusy: true}},
			{Bundle: resources.AnyBundle, Affinity: resources.Affinity{Node: node, FailWhenBusy: true}},
			{Group: group, Bundle: resources.AnyBundle},
			{Group: group, Bundle: 0},
			{Group: group, Bundle: 12},
		}).Draw(t, "strategy")
		want.Resources, want.Where = vectors.Draw(t, "resources"), wheres.Draw(t, "where")
		want.Fallbacks = rapid.SliceOfN(wheres, 0, 2).Draw(t, "fallbacks")
		if rapid.Bool().Draw(t, "needs more to be placed") {
			want.Placement = want.Resources.Plus(resources.MustVector(units{"CPU": 1}))
		}
		var spec raypb.LeaseSpec
		wire.SetRequest(&spec, want)
		if got, err := wire.ParseRequest(&spec); err != nil || !bytes.Equal(got.AppendKey(nil), want.AppendKey(nil)) {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}

func TestShapeUsesRaysNames(t *testing.T) {
	hex := strings.Repeat("67", id.GroupSize)
	want := units{"CPU_group_" + hex: 2, "CPU_group_3_" + hex: 2, "bundle_group_" + hex: 0.001, "bundle_group_3_" + hex: 0.001}
	if got := wire.Shape(resources.MustVector(units{"CPU": 2}), group, 3); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for _, plain := range []string{"CPU", "_group_" + hex, "CPU_" + hex, "CPU_group_x_" + hex, "CPU_group_-1_" + hex, "CPU_group_" + hex[2:] + "zz"} {
		if got, ok := wire.ParseGroupName(plain); ok {
			t.Errorf("%s reads as %+v", plain, got)
		}
	}
}

func specOf(r resources.Request) *raypb.LeaseSpec {
	var spec raypb.LeaseSpec
	wire.SetRequest(&spec, r)
	return &spec
}

func labelStrategy(hard, soft *raypb.LabelOperator) *raypb.SchedulingStrategy {
	on := func(key string, operator *raypb.LabelOperator) *raypb.LabelMatchExpressions {
		return &raypb.LabelMatchExpressions{Expressions: []*raypb.LabelMatchExpression{{Key: key, Operator: operator}}}
	}
	return &raypb.SchedulingStrategy{SchedulingStrategy: &raypb.SchedulingStrategy_NodeLabelSchedulingStrategy{
		NodeLabelSchedulingStrategy: &raypb.NodeLabelSchedulingStrategy{Hard: on("hard", hard), Soft: on("soft", soft)},
	}}
}

func TestNodeLabelStrategyBindsFallbacksToo(t *testing.T) {
	spec := specOf(resources.Request{Fallbacks: []resources.Where{{}}})
	spec.SchedulingStrategy = labelStrategy(
		&raypb.LabelOperator{LabelOperator: &raypb.LabelOperator_LabelIn{LabelIn: &raypb.LabelIn{Values: []string{"b", "a"}}}},
		&raypb.LabelOperator{LabelOperator: &raypb.LabelOperator_LabelDoesNotExist{}})
	got, err := wire.ParseRequest(spec)
	if err != nil || got.Where.String() != "hard=in(a,b)" || got.Fallbacks[0].String() != "hard=in(a,b)" || got.Preferred.String() != "soft=!exists()" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMalformedRequests(t *testing.T) {
	other := wire.GroupName{Resource: "GPU", Group: id.Group(strings.Repeat("o", id.GroupSize))}.String()
	badRule := resources.Where{Selector: resources.Selector{{Key: resources.RuleGPU, Values: []string{"maybe"}}}}
	for cause, spec := range map[string]*raypb.LeaseSpec{
		"negative":                        {RequiredResources: units{"CPU": -1}},
		"not a number":                    {RequiredPlacementResources: units{in("CPU", 0): math.NaN()}},
		"more than one placement group":   {RequiredResources: units{in("CPU", 0): 1, other: 1}},
		"group or bundle":                 {RequiredResources: units{in("CPU", 0): 1, in("GPU", 1): 1}},
		`label "zone" has no operator`:    {LabelSelector: &raypb.LabelSelector{LabelConstraints: []*raypb.LabelSelectorConstraint{{LabelKey: "zone"}}}},
		`label "hard" has no operator`:    {SchedulingStrategy: labelStrategy(nil, nil)},
		`not "maybe"`:                     specOf(resources.Request{Where: badRule}),
		"fallback strategy: raysched/gpu": specOf(resources.Request{Fallbacks: []resources.Where{badRule}}),
		"node id has 28 bytes, not 5":     specOf(resources.Request{Affinity: resources.Affinity{Node: "short"}}),
		"group id has 18 bytes, not 5":    specOf(resources.Request{Group: "short"}),
		"no bundle -2":                    specOf(resources.Request{Group: group, Bundle: -2}),
	} {
		_, err := wire.ParseRequest(spec)
		wantError(t, err, cause)
	}
}

func TestActorLeasePassesUnknownFieldsOn(t *testing.T) {
	unknown := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "from a later Ray")
	var stored raypb.ObjectReference
	if err := stored.UnmarshalVT(unknown); err != nil {
		t.Fatal(err)
	}
	task := &raypb.TaskSpec{Args: []*raypb.TaskArg{{ObjectRef: &stored}, {ObjectRef: &stored, IsInlined: true}, {}}}
	if err := task.UnmarshalVT(unknown); err != nil {
		t.Fatal(err)
	}
	if encoded, err := task.MarshalVT(); err != nil || bytes.Count(encoded, unknown) != 3 {
		t.Errorf("the task is encoded as %q, %v", encoded, err)
	}
	if encoded, err := wire.ActorLease(task).MarshalVT(); err != nil || bytes.Count(encoded, unknown) != 1 {
		t.Errorf("the lease must depend on the one stored argument, but is %q, %v", encoded, err)
	}
}

func FuzzParseRequest(f *testing.F) {
	cpu := resources.MustVector(units{"CPU": 1})
	for _, r := range []resources.Request{
		{Resources: cpu, Group: group},
		{Placement: cpu, Affinity: resources.Affinity{Node: node}, Fallbacks: []resources.Where{{Apart: "a"}}},
	} {
		seed, _ := specOf(r).MarshalVT()
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var spec raypb.LeaseSpec
		if spec.UnmarshalVT(encoded) != nil {
			return
		}
		r, err := wire.ParseRequest(&spec)
		if err == nil && (!r.Need().Covers(r.Resources) || !resources.NewPool(r.Need()).Fits(r.Need())) {
			t.Errorf("accepted %+v, which a node of just that size would not hold", r)
		}
	})
}
