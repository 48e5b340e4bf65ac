package resources

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func gpus(n float64) Vector { return MustVector(units{GPU: n}) }

func mustTake(t *testing.T, pool *Pool, need Vector) Grant {
	t.Helper()
	grant, ok := pool.Take(need)
	if !ok {
		t.Fatalf("%s does not fit %s", need, pool.Available())
	}
	return grant
}

func TestFractionsTakeTheTightestDevice(t *testing.T) {
	pool := NewPool(gpus(4))
	var got []int
	for _, n := range []float64{0.5, 0.7, 0.3, 1} {
		for _, share := range mustTake(t, pool, gpus(n)).Devices {
			got = append(got, share.Device)
		}
	}
	if want := []int{0, 1, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("got devices %v, want %v", got, want)
	}
}

func TestSliversDoNotAddUp(t *testing.T) {
	pool := NewPool(gpus(2))
	if got := pool.Copies(gpus(0.6)); got != 2 {
		t.Errorf("two devices hold 0.6 %d times", got)
	}
	mustTake(t, pool, gpus(0.6))
	mustTake(t, pool, gpus(0.6))
	if pool.Fits(gpus(0.6)) || !pool.Fits(gpus(0.4)) || pool.Free(GPU) != 8000 {
		t.Errorf("wrong verdicts on devices with %v free", pool.Devices(GPU))
	}
	if grant := pool.TakeUpTo(gpus(1)); grant.Amounts.Get(GPU) != 8000 || len(grant.Devices) != 2 {
		t.Errorf("use that is known only in sum took %+v", grant)
	}
}

func TestEveryPoolHasOneOfAnImplicitResource(t *testing.T) {
	const name = implicitPrefix + "replica"
	pool, half := NewPool(nil), MustVector(units{name: 0.5})
	if pool.Copies(half) != 2 || pool.Fits(MustVector(units{name: 2})) || pool.Fits(MustVector(units{"custom": 0.5})) {
		t.Error("wrong verdicts on an empty pool")
	}
	first, second := mustTake(t, pool, half), mustTake(t, pool, half)
	if pool.Fits(half) {
		t.Error("a third half fits")
	}
	pool.Give(first)
	if len(pool.Available()) > 0 {
		t.Errorf("it is listed: %s", pool.Available())
	}
	if pool.Give(second); pool.Free(name) != One {
		t.Errorf("%s is free in the end", pool.Free(name))
	}
}

func TestClaimRestoresAGrantWhetherFreeOrNot(t *testing.T) {
	grant := mustTake(t, NewPool(gpus(2)), gpus(2))
	pool := NewPool(gpus(2))
	pool.Claim(grant)
	pool.Claim(grant)
	if pool.Free(GPU) != -2*One || pool.Fits(gpus(0.1)) || pool.Copies(gpus(0.1)) != 0 {
		t.Errorf("after two claims, %v is free", pool.Devices(GPU))
	}
	smaller := NewPool(gpus(1))
	if smaller.Claim(grant); !slices.Equal(smaller.Devices(GPU), []Quantity{0}) {
		t.Errorf("a smaller node has %v free", smaller.Devices(GPU))
	}
}

func TestPoolKeepsItsBooks(t *testing.T) {
	total := MustVector(units{CPU: 6, GPU: 4, Memory: 9, "a": 5, "b": 5})
	rapid.Check(t, func(t *rapid.T) {
		pool := NewPool(total)
		var grants []Grant
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				need := vectors.Draw(t, "need").Max(MustVector(units{CPU: 0.25}))
				if copies, taken := pool.Copies(need), takeAll(pool.Clone(), need); copies != taken {
					t.Fatalf("%d copies were promised and %d taken", copies, taken)
				}
				if grant, ok := pool.Take(need); ok {
					grants = append(grants, grant)
				}
			},
			"take up to": func(t *rapid.T) { grants = append(grants, pool.TakeUpTo(vectors.Draw(t, "limit"))) },
			"give": func(t *rapid.T) {
				if len(grants) > 0 {
					i := rapid.IntRange(0, len(grants)-1).Draw(t, "grant")
					pool.Give(grants[i])
					grants = slices.Delete(grants, i, i+1)
				}
			},
			"": func(t *rapid.T) { checkBooks(t, pool, total, grants) },
		})
	})
}

func takeAll(pool *Pool, need Vector) int {
	for taken := 0; ; taken++ {
		if _, ok := pool.Take(need); !ok {
			return taken
		}
	}
}

func checkBooks(t *rapid.T, pool *Pool, total Vector, grants []Grant) {
	sum, devices := pool.Available(), slices.Clone(pool.Devices(GPU))
	if slices.Min(devices) < 0 {
		t.Fatalf("a device is over-committed: %v", devices)
	}
	for _, grant := range grants {
		sum = sum.Plus(grant.Amounts)
		for _, share := range grant.Devices {
			devices[share.Device] += share.Quantity
		}
	}
	if !sum.Equal(total) || slices.Min(devices) != One || slices.Max(devices) != One {
		t.Fatalf("free and granted add up to %s, with devices %v", sum, devices)
	}
}
