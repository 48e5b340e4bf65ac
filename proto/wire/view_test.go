package wire_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
)

func TestParseView(t *testing.T) {
	total := units{
		"CPU": 8, "GPU": 1, "disk": 2, "broken": math.NaN(), "node:__internal_implicit_resource_a": 1,
		in("CPU", resources.AnyBundle): 6, in("CPU", 0): 2, in("CPU", 1): 2, in("CPU", 2): 2,
		in("bundle", 0): 1000, in("bundle", 1): 1000, in("bundle", 2): 1000,
	}
	available := units{
		"CPU": 1.43, "disk": 3, in("CPU", 0): 2, in("CPU", 1): 2, in("CPU", 2): 1,
		in("bundle", 0): 1000, in("bundle", 1): 999.999, in("bundle", 2): 999.999,
	}
	view := wire.ParseView(total, available, true)
	if got := fmt.Sprint(view.Usage); got != "{8 CPU, 1 GPU, 2 disk 6.57 CPU, 1 GPU}" || !view.Draining || len(view.Bundles) != 3 {
		t.Errorf("got %+v", view)
	}
	for index, want := range []string{"{{2 CPU no resources} false}", "{{2 CPU no resources} true}", "{{2 CPU 1 CPU} true}"} {
		if got := fmt.Sprint(view.Bundles[resources.BundleID{Group: group, Index: index}]); got != want {
			t.Errorf("bundle %d is %s, want %s", index, got, want)
		}
	}
}

func TestParseDevicesKeepsPlainAccelerators(t *testing.T) {
	ids := []*raypb.ResourceId{{Index: 2, Quantity: 0.57}, {Index: 3}}
	got := wire.ParseDevices([]*raypb.ResourceMapEntry{
		{Name: "CPU", ResourceIds: ids}, {Name: "GPU", ResourceIds: ids}, {Name: in("GPU", 0), ResourceIds: ids},
	})
	if want := []resources.Share{{Name: "GPU", Device: 2, Quantity: 5700}}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
