package resources

import "testing"

func TestRequestsThatDifferHaveDifferentKeys(t *testing.T) {
	one, zone := gpus(1), Selector{{Key: "zone", Values: []string{"a"}}}
	seen := map[string]Request{}
	for _, r := range []Request{
		{}, {Resources: one}, {Placement: one}, {Spread: true}, {Group: "x"}, {Bundle: AnyBundle},
		{Preferred: zone}, {Fallbacks: []Where{{}}}, {Fallbacks: []Where{{Selector: zone}}},
		{Where: Where{Selector: zone}}, {Where: Where{Hardware: WithAccelerators}}, {Where: Where{Boost: 1}},
		{Where: Where{Apart: "x"}}, {Where: Where{Together: "x"}}, {Where: Where{Topology: "x"}},
		{Affinity: Affinity{Node: "x"}}, {Affinity: Affinity{Soft: true}},
		{Affinity: Affinity{SpillWhenBusy: true}}, {Affinity: Affinity{FailWhenBusy: true}},
	} {
		key := string(r.AppendKey(nil))
		if twin, taken := seen[key]; taken {
			t.Errorf("%#v and %#v share a key", r, twin)
		}
		seen[key] = r
	}
}

func bundlesAt(wheres ...Where) []Bundle {
	bundles := make([]Bundle, len(wheres))
	for i, where := range wheres {
		bundles[i] = Bundle{gpus(1), where}
	}
	return bundles
}

func TestGroupGathersWhatItsBundlesState(t *testing.T) {
	g := GroupRequest{Bundles: bundlesAt(Where{Boost: -20}, Where{}, Where{Boost: -10, Topology: "rack"})}
	if g.Check() != nil || g.Boost() != -10 || g.Topology() != "rack" || !g.Sum().Equal(gpus(3)) {
		t.Errorf("got %v, boost %d, topology %q, sum %s", g.Check(), g.Boost(), g.Topology(), g.Sum())
	}
}

func TestGroupCheck(t *testing.T) {
	for cause, g := range map[string]GroupRequest{
		"at least one bundle": {},
		"the limit is 100000": {Bundles: make([]Bundle, MaxBundles+1)},
		"bundle 1 is empty":   {Bundles: append(bundlesAt(Where{}), Bundle{})},
		"strategy 4":          {Bundles: bundlesAt(Where{}), Strategy: 4},
		`"rack" and "zone"`:   {Bundles: bundlesAt(Where{Topology: "rack"}, Where{Topology: "zone"})},
	} {
		wantError(t, g.Check(), cause)
	}
}

func TestParseStrategy(t *testing.T) {
	if got, err := ParseStrategy("strict_pack"); err != nil || got != StrictPack || got.String() != "STRICT_PACK" {
		t.Errorf("got %s, %v", got, err)
	}
	_, err := ParseStrategy("tight")
	wantError(t, err, "PACK, SPREAD")
}
