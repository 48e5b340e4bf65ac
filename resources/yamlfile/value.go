package yamlfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/raysched/raysched/resources"
)

// Value is a place in a file. It may hold nothing, because its field is missing
// or null; mistakes about a missing field point at what should have held it.
type Value struct {
	file *File
	node *node
	key  string // of its field, or of the list that it is in
	line int
}

// Exists reports whether the place holds a value.
func (v Value) Exists() bool { return v.node != nil }

// IsMapping reports whether the value has fields.
func (v Value) IsMapping() bool { return v.Exists() && v.node.kind == mapping }

// IsList reports whether the value has items.
func (v Value) IsList() bool { return v.Exists() && v.node.kind == list }

// Line returns the value's line, counted from 1.
func (v Value) Line() int { return v.line }

// Failf records a mistake at this place, unless the file has one already.
func (v Value) Failf(format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	if v.key != "" {
		cause = fmt.Sprintf("%.80s: %s", resources.Printable(v.key), cause)
	}
	v.file.failf(v.line, "%s", cause)
}

// Check records err, if any, as a mistake at this place.
func (v Value) Check(err error) {
	if err != nil {
		v.Failf("%v", err)
	}
}

// is reports whether the value is of a kind. Any other kind is a mistake.
func (v Value) is(want kind) bool {
	if v.Exists() && v.node.kind != want {
		v.Failf("expected %s, found %s", want, v.node.kind)
	}
	return v.Exists() && v.node.kind == want
}

// Items returns the items of a list.
func (v Value) Items() []Value {
	if !v.is(list) {
		return nil
	}
	items := make([]Value, len(v.node.entries))
	for i, e := range v.node.entries {
		items[i] = Value{v.file, e.node, v.key, e.line}
	}
	return items
}

// Fields yields the fields of a mapping as written, then the merged ones.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.is(mapping) {
			return
		}
		for _, e := range v.node.entries {
			if !yield(e.key, Value{v.file, e.node, e.key, e.line}) {
				return
			}
		}
	}
}

// Get returns a field of a mapping.
func (v Value) Get(key string) Value {
	for name, field := range v.Fields() {
		if name == key {
			return field
		}
	}
	return Value{file: v.file, key: key, line: v.line}
}

// Need is [Value.Get] for a field that must be there.
func (v Value) Need(key string) Value {
	field := v.Get(key)
	if !field.Exists() {
		v.Failf("the field %q is missing", key)
	}
	return field
}

// Or returns v if it exists, and otherwise other.
func (v Value) Or(other Value) Value {
	if v.Exists() {
		return v
	}
	return other
}

// Only makes any field of a mapping but the known ones a mistake.
func (v Value) Only(known ...string) {
	v.NoTypos(known...)
	for name, field := range v.Fields() {
		if !slices.Contains(known, name) {
			v.file.failf(field.line, "unknown field %.80q; the valid ones are %s", name, strings.Join(known, ", "))
		}
	}
}

// NoTypos makes a field that is nearly one of the known ones a mistake. It suits
// formats that others define, whose remaining fields are not ours to judge.
func (v Value) NoTypos(known ...string) {
	for name, field := range v.Fields() {
		if slices.Contains(known, name) {
			continue
		}
		if near, found := resources.Nearest(name, known); found {
			v.file.failf(field.line, "unknown field %q; did you mean %q?", name, near)
		}
	}
}
