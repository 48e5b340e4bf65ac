package resources

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word of which word is most likely a misspelling:
// one that differs in letter case, by two swapped neighbours, or by an edit in
// every four letters and at most two. So "cpu" is near "CPU", but "GPU" is not.
// A word is not near itself, and the order of known does not matter.
func Nearest(word string, known []string) (string, bool) {
	best, least := "", math.MaxInt
	lower := strings.ToLower(word)
	for _, candidate := range known {
		cost, near := slips(lower, strings.ToLower(candidate))
		if near && candidate != word && (cost < least || cost == least && candidate < best) {
			best, least = candidate, cost
		}
	}
	return best, least != math.MaxInt
}

// slips counts the typing mistakes between two words, and reports whether they
// are few enough.
func slips(a, b string) (int, bool) {
	allowed := min(max(len(a), len(b))/4, 2)
	if max(len(a)-len(b), len(b)-len(a)) > allowed {
		return 0, false
	}
	if swapped(a, b) {
		return 1, true
	}
	edits := levenshtein.ComputeDistance(a, b)
	return edits, edits <= allowed
}

func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
