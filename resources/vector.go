package resources

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Limits on one vector.
const (
	MaxNames   = 1024
	MaxDevices = 1024
)

// Amount is a quantity of one named resource.
type Amount struct {
	Name     string
	Quantity Quantity
}

func (a Amount) String() string { return Format(a.Name, a.Quantity.Float()) }

// Vector is a set of amounts, sorted by name and with no zeros. Its methods
// never change it.
type Vector []Amount

// Of builds a vector from amounts with distinct names, and keeps the slice.
func Of(amounts ...Amount) Vector {
	amounts = slices.DeleteFunc(amounts, func(a Amount) bool { return a.Quantity == 0 })
	slices.SortFunc(amounts, func(a, b Amount) int { return strings.Compare(a.Name, b.Name) })
	return amounts
}

// ParseVector checks and converts what work asks for, or what a node has.
func ParseVector(units map[string]float64) (Vector, error) {
	if len(units) > MaxNames {
		return nil, fmt.Errorf("%d resource names; the limit is %d", len(units), MaxNames)
	}
	amounts := make([]Amount, 0, len(units))
	for name, amount := range units {
		if err := checkName(name); err != nil {
			return nil, err
		}
		q, err := Requested(amount)
		if err == nil && IsAccelerator(name) {
			err = checkDevices(q)
		}
		if err != nil {
			return nil, fmt.Errorf("resource %q: %w", name, err)
		}
		amounts = append(amounts, Amount{name, q})
	}
	return Of(amounts...), nil
}

// MustVector is [ParseVector] for amounts that are written in the program.
func MustVector(units map[string]float64) Vector {
	v, err := ParseVector(units)
	if err != nil {
		panic(err)
	}
	return v
}

func checkDevices(q Quantity) error {
	switch {
	case q > One && q%One != 0:
		return fmt.Errorf("%s is neither a part of one device nor a whole number of devices", q)
	case q > Units(MaxDevices):
		return fmt.Errorf("%s devices are above the limit of %d on one node", q, MaxDevices)
	}
	return nil
}

// Get returns the amount of one resource, zero if there is none.
func (v Vector) Get(name string) Quantity {
	for i := range v {
		if v[i].Name == name {
			return v[i].Quantity
		}
	}
	return 0
}

// Accelerators returns the sum of all kinds of device.
func (v Vector) Accelerators() Quantity {
	var sum Quantity
	for _, a := range v {
		if IsAccelerator(a.Name) {
			sum += a.Quantity
		}
	}
	return sum
}

// Plus returns v + w.
func (v Vector) Plus(w Vector) Vector { return v.combine(w, Quantity.Plus) }

// Beyond returns what v has in excess of w.
func (v Vector) Beyond(w Vector) Vector {
	return v.combine(w, func(a, b Quantity) Quantity { return max(a-b, 0) })
}

// Max returns the larger amount of each resource.
func (v Vector) Max(w Vector) Vector {
	return v.combine(w, func(a, b Quantity) Quantity { return max(a, b) })
}

// Min returns the smaller amount of each resource.
func (v Vector) Min(w Vector) Vector {
	return v.combine(w, func(a, b Quantity) Quantity { return min(a, b) })
}

func (v Vector) combine(w Vector, op func(a, b Quantity) Quantity) Vector {
	var out Vector
	for len(v) > 0 || len(w) > 0 {
		var next Amount
		switch {
		case len(w) == 0 || len(v) > 0 && v[0].Name < w[0].Name:
			next, v = Amount{v[0].Name, op(v[0].Quantity, 0)}, v[1:]
		case len(v) == 0 || v[0].Name != w[0].Name:
			next, w = Amount{w[0].Name, op(0, w[0].Quantity)}, w[1:]
		default:
			next, v, w = Amount{v[0].Name, op(v[0].Quantity, w[0].Quantity)}, v[1:], w[1:]
		}
		if next.Quantity == 0 {
			continue
		}
		if out == nil { // which an empty result stays
			out = make(Vector, 0, 1+max(len(v), len(w)))
		}
		out = append(out, next)
	}
	return out
}

// Covers reports whether v has at least w of everything. It compares sums;
// only a [Pool] knows about devices.
func (v Vector) Covers(w Vector) bool {
	for _, a := range w {
		if v.Get(a.Name) < a.Quantity {
			return false
		}
	}
	return true
}

// Equal reports whether both hold the same amounts.
func (v Vector) Equal(w Vector) bool { return slices.Equal(v, w) }

// Units returns the amounts in the form that [ParseVector] reads back exactly.
func (v Vector) Units() map[string]float64 {
	units := make(map[string]float64, len(v))
	for _, a := range v {
		units[a.Name] = a.Quantity.Exact()
	}
	return units
}

// AppendKey appends bytes that are equal exactly when the vectors are.
func (v Vector) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(v)))
	for _, a := range v {
		key = binary.AppendVarint(appendText(key, a.Name), int64(a.Quantity))
	}
	return key
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// String lists the amounts for people: "2 CPU, 1 GPU".
func (v Vector) String() string {
	if len(v) == 0 {
		return "no resources"
	}
	parts := make([]string, len(v))
	for i, a := range v {
		parts[i] = a.String()
	}
	return strings.Join(parts, ", ")
}
