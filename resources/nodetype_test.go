package resources

import (
	"slices"
	"testing"
)

func TestWhatATypeKnows(t *testing.T) {
	all := []string{CPU, GPU, "TPU", Memory, "custom"}
	for _, c := range []struct {
		nodeType NodeType
		want     []string
	}{
		{NodeType{}, nil},
		{NodeType{Complete: true}, all},
		{NodeType{Resources: MustVector(units{CPU: 4})}, []string{CPU, GPU, "TPU"}},
		{NodeType{Absent: []string{CPU, "custom"}}, []string{CPU, GPU, "TPU", "custom"}},
		{NodeType{Resources: MustVector(units{"custom": 1})}, []string{"custom"}},
	} {
		for _, name := range all {
			if got := c.nodeType.Knows(name); got != slices.Contains(c.want, name) {
				t.Errorf("%+v knows %s: %t", c.nodeType, name, got)
			}
		}
	}
}
