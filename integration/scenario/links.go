package scenario

import (
	"maps"
	"slices"
	"strings"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
	"github.com/raysched/raysched/scheduler"
)

// maxLinked bounds the items that all links lead to, each counted once per link.
const maxLinked = 4 * MaxItems

var linkFields = []string{Inside: "group", ChildOf: "parent", After: "after", Awaits: "awaits"}

func (r *reader) readLinks() {
	for _, w := range r.Work {
		item := r.places[w]
		for relation, field := range linkFields {
			names := []yamlfile.Value{item.Get(field)}
			if Relation(relation) >= After && item.Get(field).IsList() {
				names = item.Get(field).Items()
			}
			for _, name := range names {
				if name.Exists() && !r.readLink(w, Relation(relation), name) {
					return
				}
			}
		}
	}
	states := map[*Work]visit{}
	for _, w := range r.Work {
		r.findCycle(w, states, nil)
	}
}

func (r *reader) readLink(w *Work, relation Relation, name yamlfile.Value) (ok bool) {
	to, found := r.itemsNamed(name)
	switch r.linked += to.Count; {
	case !found:
	case to.Work == w:
		name.Failf("work cannot depend on itself")
	case to.Count == 0:
		name.Failf("%q has a count of 0", to.Work.Name)
	case relation == Inside && to.Work.Kind != scheduler.GroupKind:
		name.Failf("%q is of kind %s, not a group", to.Work.Name, to.Work.Kind)
	case relation == ChildOf && to.Count > max(w.Count, 1), relation == Inside && to.Count > max(w.Count, 1):
		name.Failf("%d items cannot be shared out among the %d of %q; raise the count, or name one such as %q",
			w.Count, to.Count, to.Work.Name, to.Work.ItemName(0))
	case r.linked > maxLinked:
		name.Failf("links lead to more than the limit of %d items", maxLinked)
	default:
		w.Links = append(w.Links, Link{relation, to, relation < After || r.places[w].Get("paired").Bool()})
		return true
	}
	return false
}

// itemsNamed reads the name of some work, or of one of its items.
func (r *reader) itemsNamed(name yamlfile.Value) (Items, bool) {
	if w := r.named[name.Text()]; w != nil {
		return Items{w, 0, w.Count}, true
	}
	items, found := r.numberedItem(name.Text())
	if !found {
		unknown(name, "work", slices.Collect(maps.Keys(r.named)))
	}
	return items, found
}

func (r *reader) numberedItem(name string) (Items, bool) {
	stem, number, numbered := resources.CutNumber(name)
	if w := r.named[stem]; numbered && w != nil && w.Numbered && number < w.Count {
		return Items{w, number, 1}, true
	}
	return Items{}, false
}

type visit uint8

const (
	unvisited visit = iota
	onPath
	cleared
)

// findCycle reports work that could only be submitted after itself. Work may well
// await in a circle: that is a hang to simulate, not a mistake.
func (r *reader) findCycle(w *Work, states map[*Work]visit, path []string) {
	path = append(path, w.Name)
	if states[w] == onPath {
		r.places[w].Failf("this could never be submitted, as it depends on itself: %.200s", strings.Join(path[slices.Index(path, w.Name):], " → "))
	}
	if states[w] != unvisited {
		return
	}
	states[w] = onPath
	for _, link := range w.Links {
		if link.Relation != Awaits {
			r.findCycle(link.To.Work, states, path)
		}
	}
	states[w] = cleared
}
