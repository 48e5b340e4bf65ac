package resources

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Labels describe a node.
type Labels map[string]string

// Labels that Ray sets itself.
const (
	LabelNodeID          = "ray.io/node-id"
	LabelNodeGroup       = "ray.io/node-group"
	LabelAcceleratorType = "ray.io/accelerator-type"
)

// MaxLabels bounds a node's labels and a selector's constraints.
const MaxLabels = 1024

// Operator says how a constraint treats its label.
type Operator uint8

// The operators. NotIn also matches a node that lacks the label.
const (
	In Operator = iota
	NotIn
	Exists
	DoesNotExist
)

// Constraint is a condition on one label.
type Constraint struct {
	Key      string
	Operator Operator
	Values   []string // sorted
}

// Matches reports whether the labels meet the constraint.
func (c Constraint) Matches(labels Labels) bool {
	value, found := labels[c.Key]
	if found && (c.Operator == In || c.Operator == NotIn) {
		_, found = slices.BinarySearch(c.Values, value)
	}
	return found == (c.Operator == In || c.Operator == Exists)
}

// Expression returns the condition as users write it: "a", "!in(a,b)".
func (c Constraint) Expression() string {
	text := "in(" + strings.Join(c.Values, ",") + ")"
	switch {
	case c.Operator == Exists || c.Operator == DoesNotExist:
		text = "exists()"
	case len(c.Values) == 1:
		text = c.Values[0]
	}
	if c.Operator == NotIn || c.Operator == DoesNotExist {
		return "!" + text
	}
	return text
}

func (c Constraint) String() string { return Printable(c.Key + "=" + c.Expression()) }

// Selector is a set of constraints that must all hold. The empty one matches
// every node.
type Selector []Constraint

// Matches reports whether the labels meet every constraint.
func (s Selector) Matches(labels Labels) bool {
	for _, c := range s {
		if !c.Matches(labels) {
			return false
		}
	}
	return true
}

// And returns a selector that also needs more.
func (s Selector) And(more ...Constraint) Selector { return append(slices.Clip(s), more...) }

// AppendKey appends bytes that identify the selector.
func (s Selector) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(s)))
	for _, c := range s {
		key = append(appendText(key, c.Key), byte(c.Operator))
		key = binary.AppendUvarint(key, uint64(len(c.Values)))
		for _, value := range c.Values {
			key = appendText(key, value)
		}
	}
	return key
}

func (s Selector) String() string {
	parts := make([]string, len(s))
	for i, c := range s {
		parts[i] = c.String()
	}
	return strings.Join(parts, ", ")
}

// ParseSelector reads Ray's text form, in which each key maps to "v", "!v",
// "in(a,b)" or "!in(a,b)".
func ParseSelector(expressions map[string]string) (Selector, error) {
	var constraints []Constraint
	for key, text := range expressions {
		c := Constraint{Key: key}
		text, negated := strings.CutPrefix(strings.TrimSpace(text), "!")
		if negated {
			c.Operator = NotIn
		}
		c.Values = []string{text}
		if list, isList := strings.CutPrefix(text, "in("); isList && strings.HasSuffix(list, ")") {
			c.Values = strings.Split(strings.TrimSuffix(list, ")"), ",")
		}
		constraints = append(constraints, c)
	}
	return NewSelector(constraints...)
}

// NewSelector checks constraints and puts them in canonical form. It trims the
// spaces that Ray keeps in "in(a, b)", where they make b match nothing.
func NewSelector(constraints ...Constraint) (Selector, error) {
	if len(constraints) > MaxLabels {
		return nil, fmt.Errorf("a selector has %d constraints; the limit is %d", len(constraints), MaxLabels)
	}
	var selector Selector
	for _, c := range constraints {
		values := make([]string, len(c.Values))
		for i, value := range c.Values {
			values[i] = strings.TrimSpace(value)
		}
		slices.Sort(values)
		c.Values = slices.Compact(values)
		if len(c.Values) == 0 && (c.Operator == In || c.Operator == NotIn) {
			return nil, fmt.Errorf("the selector on label %q lists no values", c.Key)
		}
		if err := CheckLabel(c.Key, c.Values...); err != nil {
			return nil, fmt.Errorf("bad selector: %w", err)
		}
		selector = append(selector, c)
	}
	slices.SortFunc(selector, func(a, b Constraint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Operator, b.Operator), slices.Compare(a.Values, b.Values))
	})
	return selector, nil
}

const labelWord = `[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?`

var (
	labelKey   = regexp.MustCompile(`^([a-zA-Z0-9][a-zA-Z0-9.-]{0,252}/)?` + labelWord + `$`)
	labelValue = regexp.MustCompile(`^(` + labelWord + `)?$`)
)

// CheckLabel reports a key or value that Ray's label syntax forbids.
func CheckLabel(key string, values ...string) error {
	const rule = "up to 63 letters and digits, with - _ . allowed inside"
	if !labelKey.MatchString(key) {
		return fmt.Errorf("the label key %.80q must be %s, after an optional prefix and slash", key, rule)
	}
	for _, value := range values {
		if !labelValue.MatchString(value) {
			return fmt.Errorf("the value %.80q of label %q must be %s", value, key, rule)
		}
	}
	return nil
}
