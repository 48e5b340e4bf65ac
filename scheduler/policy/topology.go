package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/raysched/raysched/resources"
)

// labelKeys counts the nodes that carry each label key, by the part of the key
// after its slash. That part is all that a selector's value can spell.
type labelKeys map[string]map[string]int

func (k labelKeys) count(labels resources.Labels, change int) {
	for key := range labels {
		short := key[strings.IndexByte(key, '/')+1:]
		counts := k[short]
		if counts == nil {
			counts = map[string]int{}
			k[short] = counts
		}
		if counts[key] += change; change < 0 && counts[key] == 0 {
			if delete(counts, key); len(counts) == 0 {
				delete(k, short)
			}
		}
	}
}

// TopologyKey returns the label key that a raysched/topology value stands for.
// While no node has one, that is the value itself.
func (b *Board) TopologyKey(short string) (string, error) {
	keys := b.keys[short]
	if len(keys) > 1 {
		return "", fmt.Errorf("%s: %q is ambiguous, as nodes carry the labels %s",
			resources.RuleTopology, short, strings.Join(slices.Sorted(maps.Keys(keys)), " and "))
	}
	for key := range keys {
		return key, nil
	}
	return short, nil
}
