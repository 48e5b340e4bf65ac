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
		if k[short] == nil {
			k[short] = map[string]int{}
		}
		if k[short][key] += change; k[short][key] == 0 {
			delete(k[short], key)
		}
		if len(k[short]) == 0 {
			delete(k, short)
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
