package solver_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/raysched/raysched/placementgroup/solver"
	"github.com/raysched/raysched/resources"
)

type amounts = map[string]float64

func pools(count int, total amounts) (nodes []*resources.Pool) {
	for range count {
		nodes = append(nodes, resources.NewPool(resources.MustVector(total)))
	}
	return nodes
}

// add adds units that every node admits.
func add(p *solver.Problem, count int, need resources.Vector) {
	for i := range p.Classes {
		if p.Classes[i].Parts[0].Equal(need) {
			p.Classes[i].Count += count
			return
		}
	}
	p.Classes = append(p.Classes, solver.Class{Parts: []resources.Vector{need}, Count: count, Admits: slices.Repeat([]bool{true}, len(p.Nodes))})
}

// solve retries as a scheduler would, and checks a solution by taking it.
func solve(t *testing.T, p solver.Problem) solver.Outcome {
	t.Helper()
	steps, outcome := []solver.Step(nil), solver.GaveUp
	for ; outcome == solver.GaveUp && p.Variant < 8; p.Variant++ {
		budget := solver.NewBudget(p.Variant)
		steps, outcome = solver.Solve(p, &budget)
	}
	placed := make([]int, len(p.Classes))
	for _, s := range steps {
		if _, fits := p.Nodes[s.Node].Take(p.Classes[s.Class].Parts[s.Part]); !fits || !p.Classes[s.Class].Admits[s.Node] {
			t.Fatalf("step %+v cannot be taken", s)
		}
		placed[s.Class]++
	}
	for k, class := range p.Classes {
		if outcome == solver.Solved && placed[k] != class.Count*len(class.Parts) {
			t.Fatalf("%d parts of %+v are placed", placed[k], class)
		}
	}
	return outcome
}

// planted fills nodes with random bundles until no more fit, and asks for those.
func planted(r *rand.Rand, nodes int) solver.Problem {
	p := solver.Problem{Nodes: pools(nodes, amounts{"CPU": 16, "GPU": float64(r.IntN(3))})}
	shapes := make([]resources.Vector, 2+r.IntN(4))
	for i := range shapes {
		shapes[i] = resources.MustVector(amounts{"CPU": float64(2 + r.IntN(7)), "GPU": []float64{0, 0, 0.2, 0.3, 0.5, 0.7, 1}[r.IntN(7)]})
	}
	for _, node := range p.Nodes {
		node.Take(resources.MustVector(amounts{"GPU": []float64{0, 0, 0.25}[r.IntN(3)]}))
		left := node.Clone()
		for range 20 {
			need := shapes[r.IntN(len(shapes))]
			if _, fits := left.Take(need); fits {
				add(&p, 1, need)
			}
		}
	}
	return p
}

func TestFindsPlantedPackings(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		if outcome := solve(t, planted(r, 1+r.IntN(6))); outcome != solver.Solved {
			t.Errorf("seed %d: %s", seed, outcome)
		}
	}
}

func TestEqualNodesAndBundlesAreTriedOnce(t *testing.T) {
	p := solver.Problem{Nodes: pools(30, amounts{"CPU": 10})}
	add(&p, 20, resources.MustVector(amounts{"CPU": 7}))
	add(&p, 21, resources.MustVector(amounts{"CPU": 4}))
	if outcome := solve(t, p); outcome != solver.Impossible {
		t.Errorf("got %s", outcome)
	}
}

func TestApartMovesALongChainOfUnits(t *testing.T) {
	const nodes = 300
	p := solver.Problem{Nodes: pools(nodes, amounts{"CPU": 1}), Apart: true}
	for i := range nodes { // each admits two neighbours, but the last only the first node
		admits := make([]bool, nodes)
		admits[i%(nodes-1)], admits[(i+1)%nodes] = true, true
		p.Classes = append(p.Classes, solver.Class{Parts: []resources.Vector{resources.MustVector(amounts{"CPU": 1})}, Count: 1, Admits: admits})
	}
	if outcome := solve(t, p); outcome != solver.Solved {
		t.Errorf("got %s", outcome)
	}
}

func TestFractionsOfTwoAccelerators(t *testing.T) {
	p := solver.Problem{Nodes: pools(1, amounts{"GPU": 2, "TPU": 2})}
	for _, part := range []float64{0.5, 0.4, 0.4, 0.3, 0.2, 0.2} {
		add(&p, 1, resources.MustVector(amounts{"GPU": 0.1, "TPU": part}))
	}
	if outcome := solve(t, p); outcome != solver.Solved {
		t.Errorf("got %s", outcome)
	}
}
