package solver

// matching gives each unit a node of its own. That is bipartite matching, which
// augmenting paths solve without backtracking.
type matching struct {
	budget *Budget
	fits   [][]int // for each class, the nodes that hold a unit
	owner  []int   // for each node, the class on it, or vacant
	// taken counts, for each class, its first nodes that are known to have an
	// owner. A node that has one never loses it.
	taken   []int
	visited []int // for each class, the last round that tried to move it
	round   int
}

const vacant = -1

func match(problem Problem, budget *Budget) ([]Step, Outcome) {
	classes := len(problem.Classes)
	m := matching{budget: budget, fits: make([][]int, classes), taken: make([]int, classes), visited: make([]int, classes)}
	for range problem.Nodes {
		m.owner = append(m.owner, vacant)
	}
	for k, class := range problem.Classes {
		for node, admitted := range class.Admits {
			if admitted && problem.Nodes[node].Fits(class.Parts[0]) {
				m.fits[k] = append(m.fits[k], node)
			}
		}
		if !budget.Spend(len(m.fits[k])) {
			return nil, GaveUp
		}
	}
	for k, class := range problem.Classes {
		for range class.Count {
			if m.round++; m.grow(k) {
				continue
			}
			if budget.spent() {
				return nil, GaveUp
			}
			return nil, Impossible
		}
	}
	return m.steps(), Solved
}

// grow gives a class one more node, moving other classes if it must.
func (m *matching) grow(k int) bool {
	m.visited[k] = m.round
	for ; m.taken[k] < len(m.fits[k]); m.taken[k]++ {
		if node := m.fits[k][m.taken[k]]; m.owner[node] == vacant {
			m.owner[node] = k
			return true
		}
	}
	for i, node := range m.fits[k] {
		const nodesPerStep = 8
		if i%nodesPerStep == 0 && !m.budget.Spend(1) {
			return false
		}
		if other := m.owner[node]; m.visited[other] != m.round && m.grow(other) {
			m.owner[node] = k
			return true
		}
	}
	return false
}

func (m *matching) steps() (steps []Step) {
	units := make([]int, len(m.fits))
	for node, k := range m.owner {
		if k != vacant {
			steps = append(steps, Step{Class: k, Unit: units[k], Node: node})
			units[k]++
		}
	}
	return steps
}
