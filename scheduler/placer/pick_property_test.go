package placer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

// churn changes a cluster at random.
type churn struct {
	*world
	r       *rand.Rand
	joined  int
	held    []holding
	avoided placer.NodeSet
}

type holding struct {
	node  *placer.Node
	grant resources.Grant
}

func (c *churn) join() {
	c.joined++
	total := amounts{
		"CPU": oneOf(c.r, 0., 4, 16), "memory": 1000 + float64(c.r.IntN(50)),
		oneOf(c.r, "GPU", "GPU", "TPU"): oneOf(c.r, 0., 0, 1, 4), "disk": oneOf(c.r, 0., 0, 0, 0, 2),
	}
	n := c.add(fmt.Sprint("n", c.joined), total, oneOf(c.r, "zone", "rack"), oneOf(c.r, "a", "b", "c"))
	if c.r.IntN(4) == 0 {
		c.avoided.Add(n)
	}
}

func (c *churn) disturb() {
	n := oneOf(c.r, c.nodes...)
	switch c.r.IntN(12) {
	case 0:
		c.join()
	case 1:
		c.avoided.Remove(n)
		c.Remove(n)
		c.nodes = slices.DeleteFunc(c.nodes, func(other *placer.Node) bool { return other == n })
	case 2:
		c.setOpen(n, c.r.IntN(3) > 0)
	case 3: // claiming a grant twice overdraws the pool
		if len(c.held) > 0 {
			h := oneOf(c.r, c.held...)
			h.node.Free.Claim(h.grant)
			c.Changed(h.node)
			c.held = append(c.held, h)
		}
	case 4, 5, 6, 7, 8:
		if len(c.held) > 0 {
			i := c.r.IntN(len(c.held))
			c.held[i].node.Free.Give(c.held[i].grant)
			c.Changed(c.held[i].node)
			c.held = slices.Delete(c.held, i, i+1)
		}
	}
}

func (c *churn) randomAsk() placer.Ask {
	r, someNode := c.r, name(oneOf(c.r, c.nodes...))
	need := amounts{"CPU": oneOf(r, 0, 0.5, 1, 4), "memory": float64(r.IntN(2) * r.IntN(1050))}
	need[oneOf(r, "GPU", "TPU", "disk", implicit, implicit+"b", "node:"+someNode, "unknown")] = oneOf(r, 0, 0, 0.3, 0.6, 1, 2)
	a := ask(need)
	a.Hardware = oneOf(r, resources.AnyHardware, resources.AnyHardware, resources.WithAccelerators, resources.WithoutAccelerators)
	a.Avoid = oneOf(r, nil, []*placer.NodeSet{nil, &c.avoided})
	for range r.IntN(3) {
		key := oneOf(r, "zone", "rack", "unknown", resources.LabelNodeID)
		a.Selector = a.Selector.And(selector(key, resources.Operator(r.IntN(4)), oneOf(r, "a", someNode), oneOf(r, "a", "b", someNode))...)
	}
	return a
}

func TestPickAgreesWithLinearScan(t *testing.T) {
	for seed := range uint64(4) {
		c := &churn{world: newWorld(), r: rand.New(rand.NewPCG(seed, 0))}
		for range 60 * (seed + 1) {
			c.join()
		}
		for step := range 4000 {
			c.disturb()
			a, policy := c.randomAsk(), placer.Policy(c.r.IntN(3))
			fitting := slices.DeleteFunc(slices.Clone(c.nodes), func(n *placer.Node) bool {
				return c.closed[n] || !n.Free.Fits(a.Need) || !a.Admits(n)
			})
			plain := func(n *placer.Node) bool { return n.Total.Accelerators() == 0 }
			c.Observe(a)
			n := c.Pick(a, policy, oneOf(c.r, nil, oneOf(c.r, c.nodes...)))
			switch {
			case n == nil && len(fitting) == 0:
				continue
			case !slices.Contains(fitting, n):
				t.Fatalf("seed %d, step %d: got %s for %+v, which %d nodes hold", seed, step, name(n), a, len(fitting))
			case policy != placer.First && !plain(n) && slices.ContainsFunc(fitting, plain):
				t.Fatalf("seed %d, step %d: %+v went to a node with accelerators", seed, step, a)
			}
			c.held = append(c.held, holding{n, c.take(t, n, a.Need)})
		}
	}
}
