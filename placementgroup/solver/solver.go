// Package solver finds a placement for a group's bundles whenever one exists,
// or proves that none does, unless its budget runs out first.
//
// It is the exact and slow half of placing a group, for when a greedy pass has
// failed: it looks for any placement, not for a good one. Equal nodes and equal
// bundles are tried once, and accelerators are packed device by device. Work is
// counted in steps, not time, so the same problem always gets the same answer.
package solver

import "github.com/raysched/raysched/resources"

// Problem is a set of units to put on nodes.
type Problem struct {
	// Nodes are only read. Earlier ones are tried first.
	Nodes   []*resources.Pool
	Classes []Class
	// Apart allows only one unit on each node. Units must then have one part.
	Apart bool
	// Variant, if not zero, sends the search another way.
	Variant int
}

// Class is a number of equal units.
type Class struct {
	// Parts are the bundles of one unit, which all go on the same node.
	Parts []resources.Vector
	Count int
	// Admits says, for each node, whether a unit may go there.
	Admits []bool
}

// Step puts one part of one unit of a class on a node.
type Step struct{ Class, Unit, Part, Node int }

// Outcome says how a search ended.
type Outcome uint8

// The outcomes.
const (
	Solved     Outcome = iota
	Impossible         // proved: no placement exists
	GaveUp             // the budget ran out first
)

func (o Outcome) String() string { return [...]string{"solved", "impossible", "gave up"}[o] }

// Budget is the work that searches may still do, in steps of 10 to 20 ns.
type Budget struct{ steps int }

// NewBudget returns the budget for a group on which earlier searches gave up so
// many times. It doubles with each of the first few.
func NewBudget(retries int) Budget {
	const first, doublings = 200_000, 2
	return Budget{first << min(max(retries, 0), doublings)}
}

// Spend takes steps from the budget, and reports whether it had them.
func (b *Budget) Spend(steps int) bool {
	b.steps -= steps
	return !b.spent()
}

func (b *Budget) spent() bool { return b.steps < 0 }

// Solve places every unit, or none. Taking the parts from their nodes' pools in
// the order of the steps succeeds.
func Solve(problem Problem, budget *Budget) ([]Step, Outcome) {
	if problem.Apart {
		return match(problem, budget)
	}
	s := newSearch(problem, budget)
	switch {
	case s != nil && s.place(0):
		return s.steps, Solved
	case budget.spent() || s.unsure:
		return nil, GaveUp
	}
	return nil, Impossible
}
