package placer_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

var gangCount = flag.Int("gangs", 4000, "random gangs of each strategy to compare with brute force")

const implicit = "node:__internal_implicit_resource_a"

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestSolveAgreesWithBruteForce(t *testing.T) {
	for _, strategy := range strategies {
		t.Run(strategy.String(), func(t *testing.T) {
			solved := 0
			for seed := range *gangCount {
				r := rand.New(rand.NewPCG(uint64(seed), uint64(strategy)))
				w := randomWorld(r)
				g := randomGang(r, w, strategy)
				before := w.books()
				placed, outcome := w.Solve(g)
				err := w.judge(g, placed, outcome)
				if w.books() != before {
					err = errors.New("the pools have changed")
				}
				if err != nil {
					t.Fatalf("seed %d: %v\n%s%+v", seed, err, before, g)
				}
				if outcome == placer.Solved {
					solved++
				}
			}
			if solved < *gangCount/10 || solved > *gangCount*9/10 {
				t.Errorf("%d of %d gangs fit, so one side is hardly tested", solved, *gangCount)
			}
		})
	}
}

func randomWorld(r *rand.Rand) *world {
	w := newWorld()
	var total amounts
	for i := range 2 + r.IntN(3) {
		if i == 0 || r.IntN(2) == 0 {
			total = amounts{"CPU": oneOf(r, 4., 6, 7, 10), "GPU": oneOf(r, 0., 1, 2, 2, 3), "memory": oneOf(r, 8., 9, 16)}
		}
		n := w.add(fmt.Sprint("n", i), total, oneOf(r, "zone", "zone", "zone", "rack"), oneOf(r, "a", "a", "b"))
		for range r.IntN(3) {
			n.Free.Take(resources.MustVector(amounts{"CPU": oneOf(r, 0., 0, 1), "GPU": oneOf(r, 0, 0.25, 0.5, 0.6)}))
		}
		w.Changed(n)
		w.setOpen(n, r.IntN(20) > 0)
	}
	return w
}

func randomGang(r *rand.Rand, w *world, strategy resources.Strategy) placer.Gang {
	g := placer.Gang{Strategy: strategy, Domain: oneOf(r, "", "", "", "zone"), Retries: oneOf(r, 0, 0, 1, 5)}
	size, fussy, tied := 1+r.IntN(6), r.IntN(2) == 0, r.IntN(4) == 0
	if strategy == resources.StrictSpread || strategy == resources.StrictPack {
		size = 1 + r.IntN(4)
	}
	var b placer.Bundle
	for i := range size {
		if i == 0 || r.IntN(3) > 0 {
			b.Ask = randomAsk(r, w, fussy)
		}
		if tied {
			b.Tie = r.IntN(3)
		}
		g.Bundles = append(g.Bundles, b)
	}
	for range oneOf(r, 0, 0, 0, 1, 2) {
		g.Survivors = append(g.Survivors, oneOf(r, w.nodes...))
	}
	if r.IntN(4) == 0 {
		g.Target = oneOf(r, w.nodes...)
	}
	return g
}

func randomAsk(r *rand.Rand, w *world, fussy bool) placer.Ask {
	a := ask(amounts{
		"CPU": oneOf(r, 0.5, 1, 2, 2, 3, 4, 5), "GPU": oneOf(r, 0, 0, 0, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 1, 2),
		"memory": oneOf(r, 0., 0, 3, 4), implicit: oneOf(r, 0, 0, 0, 0, 0, 0, 0.5),
	})
	if !fussy {
		return a
	}
	switch r.IntN(8) {
	case 0:
		a.Selector = selector("zone", oneOf(r, resources.In, resources.NotIn), oneOf(r, "a", "b"))
	case 1:
		a.Selector = selector(resources.LabelNodeID, oneOf(r, resources.In, resources.NotIn), "n0", oneOf(r, "n0", "n1", "n2"))
	case 2:
		a.Hardware = oneOf(r, resources.WithAccelerators, resources.WithoutAccelerators)
	case 3:
		a.Avoid = []*placer.NodeSet{new(placer.NodeSet)}
		a.Avoid[0].Add(oneOf(r, w.nodes...))
	}
	return a
}

// judge compares an answer with that of brute force.
func (w *world) judge(g placer.Gang, placed []placer.Assignment, outcome placer.Outcome) error {
	if outcome != placer.Solved {
		if exists := w.exists(g, nil); exists || outcome != placer.Impossible {
			return fmt.Errorf("%s, and brute force says %t", outcome, exists)
		}
		return nil
	}
	nodes, pools := make([]*placer.Node, len(g.Bundles)), map[*placer.Node]*resources.Pool{}
	for _, a := range placed {
		if pools[a.Node] == nil {
			pools[a.Node] = a.Node.Free.Clone()
		}
		if _, fits := pools[a.Node].Take(g.Bundles[a.Bundle].Need); !fits {
			return fmt.Errorf("bundle %d does not fit on %s in its turn", a.Bundle, name(a.Node))
		}
		nodes[a.Bundle] = a.Node
	}
	if len(placed) != len(nodes) || slices.Contains(nodes, nil) {
		return errors.New("not every bundle is placed once")
	}
	for i, n := range nodes {
		if !w.allows(g, nodes[:i], n) {
			return fmt.Errorf("bundle %d may not be on %s", i, name(n))
		}
	}
	return nil
}

// exists tries every node for every bundle after those that have one.
func (w *world) exists(g placer.Gang, nodes []*placer.Node) bool {
	if len(nodes) == len(g.Bundles) {
		return true
	}
	return slices.ContainsFunc(w.nodes, func(n *placer.Node) bool {
		needs := []resources.Vector{g.Bundles[len(nodes)].Need}
		for i, other := range nodes {
			if other == n {
				needs = append(needs, g.Bundles[i].Need)
			}
		}
		return w.allows(g, nodes, n) && fitsInSomeOrder(n.Free, needs) && w.exists(g, append(nodes, n))
	})
}

// allows says whether the bundle after those on the earlier nodes may go on n.
func (w *world) allows(g placer.Gang, earlier []*placer.Node, n *placer.Node) bool {
	b := g.Bundles[len(earlier)]
	zone, inZone := n.Labels[g.Domain]
	if w.closed[n] || !b.Admits(n) || g.Domain != "" && !inZone {
		return false
	}
	for i, other := range slices.Concat(earlier, g.Survivors) {
		tied := i < len(earlier) && b.Tie != 0 && g.Bundles[i].Tie == b.Tie
		if (tied || g.Strategy == resources.StrictPack) && other != n ||
			g.Strategy == resources.StrictSpread && other == n ||
			g.Domain != "" && other.Labels[g.Domain] != zone {
			return false
		}
	}
	return true
}

func fitsInSomeOrder(pool *resources.Pool, needs []resources.Vector) bool {
	for i, need := range needs {
		if !pool.Fits(need) {
			return false
		}
		rest := pool.Clone()
		rest.Take(need)
		if fitsInSomeOrder(rest, slices.Concat(needs[:i], needs[i+1:])) {
			return true
		}
	}
	return len(needs) == 0
}
