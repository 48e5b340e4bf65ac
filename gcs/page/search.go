package page

import (
	"strings"

	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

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

func (s search) work(w *scheduler.Work) bool {
	return s.text == "" || s.name(w.Title()) || s.name(w.Function) || id.StartsWith(w.ID, s.text) || id.StartsWith(w.Job, s.text)
}

func (s search) node(n *node) bool {
	if s.name(n.Name) || s.name(n.Type) || s.name(n.State) || id.StartsWith(n.state.ID, s.text) {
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
