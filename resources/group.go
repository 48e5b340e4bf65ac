package resources

import (
	"errors"
	"fmt"
	"strings"

	"github.com/raysched/raysched/resources/id"
)

// MaxBundles bounds the bundles of one group.
const MaxBundles = 100_000

// Strategy says how a group's bundles lie relative to each other.
type Strategy uint8

// The strategies, under Ray's numbers.
const (
	Pack         Strategy = iota // on few nodes
	Spread                       // on many nodes
	StrictPack                   // on one node
	StrictSpread                 // each on a node of its own
)

var strategyNames = [...]string{"PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"}

func (s Strategy) String() string {
	if int(s) >= len(strategyNames) {
		return fmt.Sprintf("strategy %d", s)
	}
	return strategyNames[s]
}

// ParseStrategy reads a strategy's name in any letter case.
func ParseStrategy(name string) (Strategy, error) {
	for s, known := range strategyNames {
		if strings.EqualFold(name, known) {
			return Strategy(s), nil
		}
	}
	return 0, fmt.Errorf("unknown strategy %q; the valid ones are %s", name, strings.Join(strategyNames[:], ", "))
}

// Bundle is one reservation of a group. It lies on one node.
type Bundle struct {
	Resources Vector
	Where     Where
}

// GroupRequest is what a placement group asks for.
type GroupRequest struct {
	Bundles  []Bundle
	Strategy Strategy
	// SoftTarget is the node that a StrictPack group takes if it has room.
	SoftTarget id.Node
}

// Check reports a request that makes no sense on any cluster.
func (g GroupRequest) Check() error {
	switch {
	case len(g.Bundles) == 0:
		return errors.New("a placement group needs at least one bundle")
	case len(g.Bundles) > MaxBundles:
		return fmt.Errorf("a placement group has %d bundles; the limit is %d", len(g.Bundles), MaxBundles)
	case g.Strategy > StrictSpread:
		return fmt.Errorf("unknown placement %s", g.Strategy)
	}
	topology := g.Topology()
	for i, b := range g.Bundles {
		if len(b.Resources) == 0 {
			return fmt.Errorf("bundle %d is empty: it must ask for at least 0.0001 of some resource", i)
		}
		if other := b.Where.Topology; other != "" && other != topology {
			return fmt.Errorf("a group has one %s, but its bundles name %q and %q", RuleTopology, topology, other)
		}
	}
	return nil
}

// Topology returns the label of which all bundles share one value, if any
// bundle names one.
func (g GroupRequest) Topology() string {
	for i := range g.Bundles {
		if topology := g.Bundles[i].Where.Topology; topology != "" {
			return topology
		}
	}
	return ""
}

// Boost returns the group's priority, less [DefaultPriority]: the highest that
// any bundle states.
func (g GroupRequest) Boost() int {
	boost, stated := 0, false
	for i := range g.Bundles {
		if where := &g.Bundles[i].Where; where.statesPriority() && (!stated || where.Boost > boost) {
			boost, stated = where.Boost, true
		}
	}
	return boost
}

// Sum returns what all bundles ask for together.
func (g GroupRequest) Sum() Vector {
	var sum Vector
	for i := range g.Bundles {
		sum = sum.Plus(g.Bundles[i].Resources)
	}
	return sum
}

// AppendKey appends bytes that are equal for groups that are placed alike.
func (g GroupRequest) AppendKey(key []byte) []byte {
	key = appendText(append(key, byte(g.Strategy)), string(g.SoftTarget))
	for i := range g.Bundles {
		key = g.Bundles[i].Where.AppendKey(g.Bundles[i].Resources.AppendKey(key))
	}
	return key
}
