package page

import (
	"math"

	"github.com/raysched/raysched/resources"
)

const (
	cellsShown = 20_000
	bandsShown = 12
)

// band is the nodes of one type on the map.
type band struct {
	Type  string
	Names []string
	// More counts nodes beyond the map's limit, and Away lists those that take no work.
	More int
	Away []int
	// Shares has two bytes for each node, by resource: the percentages that are used,
	// and reserved but idle.
	Shares map[string][]byte
}

// bands takes nodes in order of type. The last band has all the types that remain.
func bands(nodes []*node) (all []*band) {
	var b *band
	for i, n := range nodes {
		newType := i == 0 || n.Type != nodes[i-1].Type
		if newType && len(all) < bandsShown {
			b = &band{Type: resources.Printable(n.Type), Names: []string{}, Shares: map[string][]byte{}}
			all = append(all, b)
		} else if newType {
			b.Type = "other types"
		}
		if i < cellsShown {
			b.add(n)
		} else {
			b.More++
		}
	}
	return all
}

func (b *band) add(n *node) {
	at := len(b.Names)
	if b.Names = append(b.Names, n.Name); n.state.Draining || n.state.Closed {
		b.Away = append(b.Away, at)
	}
	for _, u := range n.Resources {
		if !resources.IsStandard(u.Resource) {
			continue
		}
		shares := b.Shares[u.Resource]
		shares = append(shares, make([]byte, 2*at-len(shares))...) // for nodes that have none
		b.Shares[u.Resource] = append(shares, percent(u.Used, u.Total), percent(u.ReservedIdle, u.Total))
	}
}

func percent(part, total float64) byte { return byte(math.Round(100 * part / max(total, 1e-9))) }
