package solver

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/raysched/raysched/resources"
)

// bin is a node, reduced to the resources that the problem names.
type bin struct {
	node    int
	free    []resources.Quantity   // by resource
	devices [][]resources.Quantity // by resource; nil unless an accelerator
	parts   int                    // how many are placed on it
	// Bins that start out interchangeable stand in a row. These bound the bin's.
	rowStart, rowEnd int
}

// demand is an amount of one resource.
type demand struct {
	resource int
	amount   resources.Quantity
	devices  bool
}

// kind is a class as the search sees it.
type kind struct {
	Class
	index int
	parts [][]demand
	// hardness grows as the places for a unit get fewer.
	hardness float64
}

// item is one part of one unit, and where it is for now.
type item struct {
	*kind
	unit, part int
	bin        int
	shares     []share
}

// share is an amount on one device.
type share struct {
	resource, device int
	amount           resources.Quantity
}

// newSearch returns nil if the problem is too large for the budget.
func newSearch(problem Problem, budget *Budget) *search {
	const binCost, resourceCost = 20, 5
	s := &search{problem: problem, budget: budget}
	s.readClasses()
	s.totals, s.missing = make([]total, len(s.names)), make([]resources.Quantity, len(s.names))
	if !budget.Spend(len(problem.Nodes) * (binCost + resourceCost*len(s.names) + 2*len(s.kinds))) {
		return nil
	}
	random := rand.New(rand.NewPCG(uint64(problem.Variant), 0))
	s.readNodes(random)
	s.orderItems(random)
	return s
}

func (s *search) readClasses() {
	numbers := map[string]int{}
	for index, class := range s.problem.Classes {
		k := &kind{Class: class, index: index}
		for _, part := range class.Parts {
			demands := make([]demand, len(part))
			for i, a := range part {
				if _, known := numbers[a.Name]; !known {
					numbers[a.Name] = len(s.names)
					s.names = append(s.names, a.Name)
				}
				demands[i] = demand{numbers[a.Name], a.Quantity, resources.IsAccelerator(a.Name)}
			}
			k.parts = append(k.parts, demands)
		}
		s.kinds = append(s.kinds, k)
	}
}

// readNodes makes a bin of each node, and puts equal ones in rows.
func (s *search) readNodes(random *rand.Rand) {
	var rows [][]bin
	var key []byte
	rowOf, totals := map[string]int{}, totalsOf(s.kinds, s.totals)
	for node := range s.problem.Nodes {
		b := s.newBin(node, totals)
		key = s.appendKey(key[:0], &b)
		row, known := rowOf[string(key)]
		if !known {
			row, rows = len(rows), append(rows, nil)
			rowOf[string(key)] = row
		}
		rows[row] = append(rows[row], b)
	}
	if s.problem.Variant != 0 {
		random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	s.bins = make([]bin, 0, len(s.problem.Nodes))
	for _, row := range rows {
		start := len(s.bins)
		for _, b := range row {
			b.rowStart, b.rowEnd = start, start+len(row)
			s.bins = append(s.bins, b)
		}
	}
}

// newBin leaves out what no choice of parts could use, so that nodes whose
// memory differs by a few bytes come out equal.
func (s *search) newBin(node int, totals []total) bin {
	pool := s.problem.Nodes[node]
	b := bin{node: node, free: make([]resources.Quantity, len(s.names)), devices: make([][]resources.Quantity, len(s.names))}
	for r, name := range s.names {
		free := min(max(pool.Free(name), 0), totals[r].sum)
		b.free[r] = free - free%totals[r].step
		b.devices[r] = slices.Clone(pool.Devices(name))
		slices.Sort(b.devices[r])
	}
	return b
}

func (s *search) appendKey(key []byte, b *bin) []byte {
	for r, free := range b.free {
		key = binary.AppendUvarint(binary.AppendVarint(key, int64(free)), uint64(len(b.devices[r])))
		for _, device := range b.devices[r] {
			key = binary.AppendVarint(key, int64(device))
		}
	}
	for _, k := range s.kinds {
		if k.Admits[b.node] {
			key = binary.AppendUvarint(key, uint64(k.index))
		}
	}
	return key
}

// orderItems lists the parts, those with the fewest places first.
func (s *search) orderItems(random *rand.Rand) {
	for _, k := range s.kinds {
		k.hardness = float64(len(k.parts)) / float64(1+s.roomFor(k, 0))
		if s.problem.Variant != 0 {
			k.hardness *= 1 + random.Float64()
		}
	}
	slices.SortStableFunc(s.kinds, func(a, b *kind) int { return cmp.Compare(b.hardness, a.hardness) })
	for _, k := range s.kinds {
		for unit := range k.Count {
			for part := range k.parts {
				s.items = append(s.items, item{kind: k, unit: unit, part: part})
			}
		}
	}
}
