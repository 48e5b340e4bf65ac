package resources

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type units = map[string]float64

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one with %q", err, cause)
	}
}

var vectors = rapid.Custom(func(t *rapid.T) Vector {
	names := rapid.SampledFrom([]string{CPU, GPU, Memory, "a", "b"})
	return MustVector(rapid.MapOf(names, rapid.SampledFrom([]float64{0, 0.3, 0.57, 1, 2})).Draw(t, "units"))
})

func TestRequestsTruncateAndReportsRound(t *testing.T) {
	for _, c := range []struct {
		units               float64
		requested, reported Quantity
	}{{0, 0, 0}, {0.00009, 0, 1}, {0.57, 5699, 5700}, {0.5, 5000, 5000}, {MaxUnits, 1e18, 1e18}} {
		if got, err := Requested(c.units); err != nil || got != c.requested || Reported(c.units) != c.reported {
			t.Errorf("%g: requested %d, %v and reported %d", c.units, got, err, Reported(c.units))
		}
	}
	if Reported(math.NaN()) != 0 || Reported(-1) != 0 || Reported(math.Inf(1)) != Reported(MaxUnits) {
		t.Error("nonsense must read as the nearest valid amount")
	}
}

func TestExactSurvivesTruncation(t *testing.T) {
	for q := range 20 * One {
		if got, _ := Requested(q.Exact()); got != q || Reported(q.Float()) != q {
			t.Fatalf("%d comes back as %d, and is reported as %d", q, got, Reported(q.Float()))
		}
	}
}

func FuzzExact(f *testing.F) {
	for _, units := range []float64{0.57, 480 << 30, 1<<46 - 1, MaxUnits} {
		f.Add(units)
	}
	f.Fuzz(func(t *testing.T, units float64) {
		q, _ := Requested(units) // zero if refused
		if got, err := Requested(q.Exact()); err != nil || got != q {
			t.Errorf("%d comes back as %d, %v", q, got, err)
		}
	})
}

func TestSumsSaturate(t *testing.T) {
	var sum Vector
	for range 10 {
		sum = sum.Plus(MustVector(units{Memory: MaxUnits}))
	}
	if got := sum.Get(Memory); got != math.MaxInt64 {
		t.Errorf("got %d", got)
	}
}

func TestParseVectorRefusesNonsense(t *testing.T) {
	many := units{}
	for i := range MaxNames + 1 {
		many[strconv.Itoa(i)] = 1
	}
	for cause, given := range map[string]units{
		`"CPU": the amount -1 is negative`: {CPU: -1},
		"not a number":                     {CPU: math.NaN()},
		"above the limit of 1e+14":         {Memory: math.Inf(1)},
		"neither a part of one device":     {GPU: 1.5},
		"1025 devices":                     {"TPU": MaxDevices + 1},
		"has no name":                      {"": 1},
		"1025 bytes":                       {strings.Repeat("n", MaxNameLength+1): 1},
		"not UTF-8":                        {"\xff": 1},
		"1025 resource names":              many,
	} {
		_, err := ParseVector(given)
		wantError(t, err, cause)
	}
}

func TestVectorString(t *testing.T) {
	for want, given := range map[string]units{
		"no resources":                   {CPU: 0},
		"1.5 CPU, 1 GPU, 1.5 GiB memory": {Memory: 3 << 29, GPU: 1, CPU: 1.5},
		`1 "a\nb"`:                       {"a\nb": 1},
	} {
		if got := MustVector(given).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestVectorLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, w := vectors.Draw(t, "v"), vectors.Draw(t, "w")
		for law, holds := range map[string]bool{
			"units read back":       MustVector(v.Units()).Equal(v),
			"plus commutes":         v.Plus(w).Equal(w.Plus(v)),
			"beyond undoes plus":    v.Plus(w).Beyond(w).Equal(v),
			"min and max are all":   v.Min(w).Plus(v.Max(w)).Equal(v.Plus(w)),
			"max covers both":       v.Max(w).Covers(v) && v.Max(w).Covers(w),
			"covered has no excess": v.Covers(w) == (len(w.Beyond(v)) == 0),
			"keys tell apart":       v.Equal(w) == bytes.Equal(v.AppendKey(nil), w.AppendKey(nil)),
		} {
			if !holds {
				t.Errorf("broken: %s", law)
			}
		}
	})
}
