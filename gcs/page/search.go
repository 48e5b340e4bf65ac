package page

import (
	"encoding/hex"
	"strings"

	"github.com/raysched/raysched/scheduler"
)

// shortestID is how many digits are taken for the start of an id.
const shortestID = 4

// search is what a user typed: a part of a name in either case, the start of an id,
// or a whole name in quotes. The zero value matches everything.
type search struct {
	text  string
	whole bool
}

func parseSearch(typed string) search {
	typed = strings.ToLower(strings.TrimSpace(typed))
	if len(typed) > 2 && typed[0] == '"' && typed[len(typed)-1] == '"' {
		return search{typed[1 : len(typed)-1], true}
	}
	return search{text: typed}
}

func (s search) name(name string) bool {
	if s.whole {
		return strings.EqualFold(name, s.text)
	}
	return s.text == "" || strings.Contains(strings.ToLower(name), s.text)
}

func (s search) id(raw string) bool {
	return len(s.text) >= shortestID && strings.HasPrefix(hex.EncodeToString([]byte(raw)), s.text)
}

func (s search) work(w *scheduler.Work) bool {
	return s.text == "" || s.name(w.Title()) || s.name(w.Function) || s.id(w.ID) || s.id(string(w.Job))
}

func (s search) node(n *node) bool {
	if s.name(n.Name) || s.name(n.Type) || s.name(n.State) || s.id(string(n.state.ID)) {
		return true
	}
	if key, value, isLabel := strings.Cut(s.text, "="); isLabel {
		for k, v := range n.Labels {
			if strings.HasSuffix(strings.ToLower(k), key) && (search{value, s.whole}).name(v) {
				return true
			}
		}
	}
	return false
}

// prose looks for the text inside a sentence.
func (s search) prose(sentence string) bool { return search{text: s.text}.name(sentence) }
