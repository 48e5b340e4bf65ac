package yamlfile

import (
	"strings"

	"github.com/raysched/raysched/resources"
)

// Vector reads a mapping from resource names to amounts, in one of raysched's
// own formats. It refuses what Ray would take but nobody means: "cpu" as a
// custom resource, an amount that rounds to nothing, or 512m of memory.
func (v Value) Vector() resources.Vector {
	units := map[string]float64{}
	for name, field := range v.Fields() {
		field.checkEncoding(name)
		if meant := builtIn(name); meant != name {
			field.Failf("Ray would take this for a custom resource; did you mean %q?", meant)
		}
		units[name] = field.Units()
		amount := field.Resource(name, units[name])
		switch {
		case resources.InBytes(name) && strings.HasSuffix(field.Text(), "m"):
			field.Failf("%s is in thousandths of a byte; did you mean %sMi?", field.Text(), strings.TrimSuffix(field.Text(), "m"))
		case amount == 0 && units[name] > 0:
			field.Failf("%g is less than the smallest amount, 0.0001", units[name])
		}
	}
	vector, err := resources.ParseVector(units)
	v.Check(err)
	return vector
}

// Resource converts an amount that was read at this place, and checks that the
// named resource can have it.
func (v Value) Resource(name string, units float64) resources.Quantity {
	vector, err := resources.ParseVector(map[string]float64{name: units})
	if err != nil {
		v.file.failf(v.line, "%v", err)
	}
	return vector.Get(name)
}

// builtIn returns the resource of Ray's that a name such as "cpu" or "num_gpus"
// stands for, or else the name.
func builtIn(name string) string {
	bare := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
	bare = strings.TrimSuffix(strings.TrimPrefix(bare, "num_"), "s")
	if upper := strings.ToUpper(bare); upper == resources.CPU || resources.IsAccelerator(upper) {
		return upper
	}
	if resources.InBytes(bare) {
		return bare
	}
	return name
}

// Labels reads a node's labels into a map that is never nil.
func (v Value) Labels() resources.Labels {
	labels := resources.Labels{}
	for key, field := range v.Fields() {
		labels[key] = field.Text()
		field.Check(resources.CheckLabel(key, labels[key]))
		if resources.IsRule(key) {
			field.Failf("%s keys belong in selectors; no node carries them", resources.RulePrefix)
		}
	}
	if len(labels) > resources.MaxLabels {
		v.Failf("%d labels; the limit is %d", len(labels), resources.MaxLabels)
	}
	return labels
}

// Where reads a label selector, raysched/ keys included.
func (v Value) Where() resources.Where {
	expressions := map[string]string{}
	for key, field := range v.Fields() {
		if !field.Exists() {
			field.Failf(`the selector has no value; write "" for an empty one`)
		}
		expressions[key] = field.Text()
		_, err := resources.ParseWhere(map[string]string{key: expressions[key]})
		field.Check(err)
	}
	where, err := resources.ParseWhere(expressions)
	v.Check(err)
	return where
}
