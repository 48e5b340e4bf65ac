package faults

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// chooser builds a message from a fuzzer's bytes. Most choices, and all once the
// bytes run out, are ones that Ray might make, so that requests get past the first
// check.
type chooser struct {
	choices []byte
	ids     map[string][][]byte
	fields  int // filled so far
}

func (c *chooser) next() int {
	if len(c.choices) == 0 {
		return 0
	}
	choice := c.choices[0]
	c.choices = c.choices[1:]
	return int(choice)
}

// pick returns the usual value three times in four.
func pick[T any](c *chooser, usual T, others ...T) T {
	if choice := c.next(); choice >= 192 {
		return others[choice%len(others)]
	}
	return usual
}

func (c *chooser) fill(m protoreflect.Message, depth int) {
	const maxDepth, maxFields = 6, 2000
	fields := m.Descriptor().Fields()
	for i := 0; i < fields.Len() && depth < maxDepth && c.fields < maxFields; i++ {
		field := fields.Get(i)
		c.fields++
		rival := field.ContainingOneof() != nil && m.WhichOneof(field.ContainingOneof()) != nil
		if pick(c, rival, rival, rival, !rival) {
			continue
		}
		switch {
		case field.IsMap():
			entries := m.Mutable(field).Map()
			for range pick(c, 1, 0, 2, 3) {
				entries.Set(c.value(field.MapKey(), nil, depth).MapKey(), c.value(field.MapValue(), entries.NewValue, depth))
			}
		case field.IsList():
			items := m.Mutable(field).List()
			for range pick(c, 1, 0, 2, 5) {
				items.Append(c.value(field, items.NewElement, depth))
			}
		default:
			m.Set(field, c.value(field, func() protoreflect.Value { return m.NewField(field) }, depth))
		}
	}
}

func (c *chooser) value(field protoreflect.FieldDescriptor, blank func() protoreflect.Value, depth int) protoreflect.Value {
	number := func() int64 { return pick[int64](c, 0, 1, 1, 2, -1, 1000, math.MaxInt32, math.MinInt32, math.MaxInt64) }
	amount := func() float64 { return pick(c, 1, 0, 0.001, 0.5, 1.5, 8, -1, 1e-9, 1e300, math.NaN(), math.Inf(1)) }
	switch field.Kind() {
	case protoreflect.MessageKind:
		value := blank()
		c.fill(value.Message(), depth+1)
		return value
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(c.next() % (field.Enum().Values().Len() + 1)))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(c.next()%2 == 1)
	case protoreflect.StringKind:
		return protoreflect.ValueOf(c.text(field))
	case protoreflect.BytesKind:
		return protoreflect.ValueOf(c.id(field))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(amount())
	case protoreflect.FloatKind:
		return protoreflect.ValueOf(float32(amount()))
	case protoreflect.Int32Kind:
		if strings.HasSuffix(string(field.Name()), "port") {
			return protoreflect.ValueOf(int32(1))
		}
		return protoreflect.ValueOf(int32(number()))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOf(uint32(number()))
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOf(uint64(number()))
	}
	return protoreflect.ValueOf(number())
}

func (c *chooser) text(field protoreflect.FieldDescriptor) string {
	group := fmt.Sprintf("%x", c.ids["group"][0])
	switch name := string(field.FullName()); {
	case strings.Contains(name, "Resource") && field.Name() == "key":
		return pick(c, "CPU", "GPU", "memory", "", "CPU_group_"+group, "CPU_group_0_"+group, "GPU_group_7_"+group, "bundle_group_"+group, "node:x")
	case strings.Contains(name, "abel") && strings.HasSuffix(name, "key"):
		return pick(c, "raysched/apart", "raysched/gpu", "raysched/together", "raysched/topology", "raysched/priority", "ray.io/node-id", "raysched/", "")
	}
	return pick(c, "a", "b", "", "true", "50", "{}", `{"env_vars": 1}`, "!in(a,b)", "\xff\x00\x1b[2J", group, strings.Repeat("long", 1000))
}

// id returns one that the cluster knows, a new one of the same form, or nonsense.
func (c *chooser) id(field protoreflect.FieldDescriptor) []byte {
	for _, kind := range slices.Sorted(maps.Keys(c.ids)) {
		if known := c.ids[kind]; strings.Contains(string(field.Name()), kind) {
			id := slices.Clone(known[c.next()%len(known)])
			id[0] += byte(c.next() % 3)
			return pick(c, id, id, id, nil, id[1:], bytes.Repeat([]byte{0xff}, len(id)))
		}
	}
	return []byte(c.text(field))
}
