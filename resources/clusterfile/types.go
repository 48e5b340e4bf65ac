package clusterfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
)

// acceleratorPrefix starts the resource that work with an accelerator_type asks for.
const acceleratorPrefix = "accelerator_type:"

// typeList gathers a cluster's types, and holds them to what all formats share.
type typeList struct {
	types []resources.NodeType
	lines map[string]int // where each name was used
	nodes int
}

// add appends the type that is described at a place.
func (l *typeList) add(at yamlfile.Value, t resources.NodeType) {
	l.nodes += min(t.Count, MaxNodes+1)
	at.Check(yamlfile.CheckName(t.Name))
	switch {
	case l.lines[t.Name] != 0:
		at.Failf("the name %q is already used on line %d", t.Name, l.lines[t.Name])
	case l.nodes > MaxNodes:
		at.Failf("the cluster would start with more than the limit of %d nodes", MaxNodes)
	case len(l.types) == MaxTypes:
		at.Failf("more than the limit of %d node types", MaxTypes)
	}
	if l.lines == nil {
		l.lines = map[string]int{}
	}
	l.lines[t.Name] = at.Line()
	t.Max = min(t.Max, MaxNodes)
	l.types = append(l.types, withDefaults(t))
}

// withDefaults adds what Ray puts on a node unasked: the name of its group, and
// its accelerator's model as both a label and a resource.
func withDefaults(t resources.NodeType) resources.NodeType {
	labels := resources.Labels{}
	offer := func(key, value string) {
		if resources.CheckLabel(key, value) == nil {
			labels[key] = value
		}
	}
	offer(resources.LabelNodeGroup, t.Name)
	for _, a := range t.Resources {
		if model, ok := strings.CutPrefix(a.Name, acceleratorPrefix); ok {
			offer(resources.LabelAcceleratorType, model)
		}
	}
	maps.Copy(labels, t.Labels)
	t.Labels = labels

	model := labels[resources.LabelAcceleratorType]
	if name := acceleratorPrefix + model; model != "" && t.Resources.Get(name) == 0 && t.Resources.Accelerators() > 0 {
		t.Resources = t.Resources.Plus(resources.Vector{{Name: name, Quantity: resources.One}})
	}
	return t
}

// declared holds the amounts that a file states, zeros included.
type declared map[string]resources.Quantity

// set states an amount that was read at a place, unless a stronger source has.
func (d declared) set(at yamlfile.Value, name string, units float64) {
	if _, stated := d[name]; !stated {
		d[name] = at.Resource(name, units)
	}
	if len(d) > resources.MaxNames {
		at.Failf("more than the limit of %d resources on one node", resources.MaxNames)
	}
}

// split returns the amounts that are not zero, and the names of those that are.
func (d declared) split() (present resources.Vector, absent []string) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if d[name] == 0 {
			absent = append(absent, name)
		} else {
			present = append(present, resources.Amount{Name: name, Quantity: d[name]})
		}
	}
	return present, absent
}
