package resources

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

// Quantity is an amount of one resource, in ten-thousandths of a unit.
type Quantity int64

const (
	// One is a whole unit: a CPU, a device, a byte of memory.
	One Quantity = 10_000

	// MaxUnits bounds every amount that is read in, at 100 TB of memory.
	MaxUnits = 1e14
)

// Units returns n whole units.
func Units(n int) Quantity { return Quantity(n) * One }

// Requested converts an amount that work asks for. It truncates as Ray does,
// so 0.57 is 0.5699 both here and on the node.
func Requested(units float64) (Quantity, error) {
	switch {
	case math.IsNaN(units):
		return 0, errors.New("the amount is not a number")
	case units < 0:
		return 0, fmt.Errorf("the amount %g is negative", units)
	case units > MaxUnits:
		return 0, fmt.Errorf("the amount %g is above the limit of %g", units, float64(MaxUnits))
	}
	return Quantity(units * float64(One)), nil
}

// Reported converts an amount that a raylet printed from its own fixed-point
// books, where truncating a second time would lose a unit. Nonsense reads as
// the nearest valid amount.
func Reported(units float64) Quantity {
	if !(units > 0) {
		return 0
	}
	return Quantity(math.Round(min(units, MaxUnits) * float64(One)))
}

// Float returns the amount in units.
func (q Quantity) Float() float64 { return float64(q) / float64(One) }

// Exact returns the amount in units such that [Requested], and so a raylet,
// reads q back.
func (q Quantity) Exact() float64 {
	units := q.Float()
	if Quantity(units*float64(One)) < q {
		return math.Nextafter(units, math.Inf(1))
	}
	return units
}

// Plus adds and stops at the largest quantity, which a large cluster's memory
// would otherwise wrap around.
func (q Quantity) Plus(other Quantity) Quantity {
	if other > 0 && q > math.MaxInt64-other {
		return math.MaxInt64
	}
	return q + other
}

func (q Quantity) String() string { return strconv.FormatFloat(q.Float(), 'f', -1, 64) }
