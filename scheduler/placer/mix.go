package placer

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/raysched/raysched/resources"
)

const (
	// mixShapes bounds the shapes that nodes are judged by. Their audiences must
	// fit in a word.
	mixShapes = 48
	// talliedShapes bounds those whose counts are carried to the next edition.
	talliedShapes = 256
	// editionSpan is the most requests between two editions of the mix.
	editionSpan = 512
	// fading is what each full span leaves of the counts before it.
	fading = 0.9
)

// mix learns which requests for accelerators are common. It is published in
// editions, between which nodes keep their appraisals.
type mix struct {
	tallies []*tally
	byKey   map[string]*tally
	key     []byte
	// Counts of requests: since the last edition, and between it and the next.
	pending, span int

	edition   int
	sizes     []size
	audiences []audience
}

// tally counts requests that are much alike, and keeps the first as an example.
type tally struct {
	key      string
	need     resources.Vector
	audience audience
	count    float64
}

// size holds the common shapes that want the same amount of one accelerator.
type size struct {
	resources.Amount
	perDevice, devices int // so many requests go on so many whole devices
	shapes             []shape
}

type shape struct {
	weight   float64
	inverse  host   // of what it needs, or zero
	audience uint64 // see [mix.bitOf]
}

// Observe teaches the packing policy of one arriving task, actor or bundle.
func (c *Cluster) Observe(ask Ask) {
	if ask.Need.Accelerators() > 0 {
		c.mix.observe(ask)
	}
}

func (m *mix) observe(ask Ask) {
	a := audienceOf(ask)
	m.key = a.custom.AppendKey(a.selector.AppendKey(appendOutline(m.key[:0], ask.Need)))
	t := m.byKey[string(m.key)]
	if t == nil {
		if m.byKey == nil {
			m.byKey = map[string]*tally{}
		}
		t = &tally{key: string(m.key), need: ask.Need, audience: a}
		m.byKey[t.key] = t
		m.tallies = append(m.tallies, t)
	}
	t.count++
	if m.pending++; m.pending >= m.span {
		m.publish()
		m.pending, m.span = 0, min(m.span+m.span/4+1, editionSpan)
	}
}

// appendOutline appends bytes that are equal for vectors with the same
// accelerators, and CPUs and memory that hardly differ.
func appendOutline(key []byte, v resources.Vector) []byte {
	const leadingBits = 4
	kept := make(resources.Vector, 0, 4)
	for _, a := range v {
		if a.Name == resources.CPU || a.Name == resources.Memory {
			a.Quantity &= -1 << max(bits.Len64(uint64(a.Quantity))-leadingBits, 0)
		}
		if resources.IsStandard(a.Name) {
			kept = append(kept, a)
		}
	}
	return kept.AppendKey(key)
}

// publish starts an edition with the commonest shapes, and forgets the rarest.
func (m *mix) publish() {
	slices.SortStableFunc(m.tallies, func(a, b *tally) int { return cmp.Compare(b.count, a.count) })
	kept := min(len(m.tallies), talliedShapes)
	for _, t := range m.tallies[kept:] {
		delete(m.byKey, t.key)
	}
	m.tallies = slices.Delete(m.tallies, kept, len(m.tallies))

	common, total := m.tallies[:min(kept, mixShapes)], 0.0
	for _, t := range common {
		total += t.count
	}
	m.edition++
	m.sizes, m.audiences = m.sizes[:0], m.audiences[:0]
	for _, t := range common {
		m.include(t, t.count/total)
	}
	if m.span == editionSpan {
		for _, t := range m.tallies {
			t.count *= fading
		}
	}
}

func (m *mix) include(t *tally, weight float64) {
	need := hostOf(t.need.Get)
	s := shape{weight, host{inverse(need.cpu), inverse(need.memory)}, m.bitOf(t.audience)}
	for _, a := range t.need {
		if !resources.IsAccelerator(a.Name) {
			continue
		}
		i := slices.IndexFunc(m.sizes, func(s size) bool { return s.Amount == a })
		if i < 0 {
			i, m.sizes = len(m.sizes), append(m.sizes, sizeOf(a))
		}
		m.sizes[i].shapes = append(m.sizes[i].shapes, s)
	}
}

func sizeOf(a resources.Amount) size {
	return size{Amount: a, perDevice: int(max(resources.One/a.Quantity, 1)), devices: int(max(a.Quantity/resources.One, 1))}
}

func inverse(x float64) float64 {
	if x == 0 {
		return 0
	}
	return 1 / x
}

// audience is the nodes that a shape is meant for.
type audience struct {
	selector resources.Selector
	// custom is what they must have in total, such as an accelerator_type:<T>.
	custom resources.Vector
}

func audienceOf(ask Ask) audience {
	a := audience{selector: ask.Selector}
	for _, amount := range ask.Need {
		if !resources.IsStandard(amount.Name) && !resources.IsImplicit(amount.Name) {
			a.custom = append(a.custom, amount)
		}
	}
	return a
}

func (a audience) equal(b audience) bool {
	return compareSelectors(a.selector, b.selector) == 0 && a.custom.Equal(b.custom)
}

// bitOf returns the bit that stands for an audience in this edition.
func (m *mix) bitOf(a audience) uint64 {
	i := slices.IndexFunc(m.audiences, a.equal)
	if i < 0 {
		i, m.audiences = len(m.audiences), append(m.audiences, a)
	}
	return 1 << i
}

// audiencesOf returns the bits of the audiences that a node is in.
func (m *mix) audiencesOf(n *Node) (admits uint64) {
	for i, a := range m.audiences {
		if a.selector.Matches(n.Labels) && n.Total.Covers(a.custom) {
			admits |= 1 << i
		}
	}
	return admits
}
