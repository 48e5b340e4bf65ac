package scenario

import (
	"slices"
	"strconv"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
	"github.com/raysched/raysched/scheduler"
)

var (
	commonFields = []string{
		"name", "kind", "count", "job", "label_selector", "priority",
		"at", "every", "runs", "runs_up_to", "patience", "parent", "after", "awaits", "paired",
	}
	groupFields  = []string{"bundles", "strategy", "bundle_label_selector"}
	tenantFields = []string{"resources", "group", "bundle", "restarts"}

	kinds  = map[string]scheduler.Kind{"task": scheduler.TaskKind, "actor": scheduler.ActorKind, "group": scheduler.GroupKind}
	oneCPU = resources.Vector{{Name: resources.CPU, Quantity: resources.One}}
)

func (r *reader) readWorkList(list yamlfile.Value) {
	for _, w := range r.Present {
		r.named[w.Name] = w
	}
	for _, item := range list.Items() {
		w := ReadWork(item)
		if w.Name == "" {
			item.Need("name")
		}
		if other := r.named[w.Name]; other != nil {
			item.Failf("the name %q is already used %s", w.Name, r.whereIs(other))
		}
		if r.items += min(w.Count, MaxItems+1) * max(len(w.Group.Bundles), 1); r.items > MaxItems {
			item.Failf("more than the limit of %d tasks, actors and bundles", MaxItems)
		}
		r.Work, r.named[w.Name], r.places[w] = append(r.Work, w), w, item
	}
	for _, w := range r.Work {
		if other, found := r.numberedItem(w.Name); found && !w.Numbered {
			r.places[w].Failf("%q is also the name of an item of %q, %s", w.Name, other.Work.Name, r.whereIs(other.Work))
		}
	}
}

func (r *reader) whereIs(w *Work) string {
	if at, read := r.places[w]; read {
		return "on line " + strconv.Itoa(at.Line())
	}
	return "in the live cluster"
}

// ReadWork reads one entry of a scenario's work, but for its links. Mistakes are
// left with the value's file.
func ReadWork(item yamlfile.Value) *Work {
	item.Only(slices.Concat(commonFields, groupFields, tenantFields)...)
	w := newWork(readName(item.Get("name")), readKind(item))
	w.Count, w.Numbered, w.Job = item.Get("count").Int(1), item.Get("count").Exists(), readName(item.Get("job"))
	misplaced := groupFields
	if w.Kind == scheduler.GroupKind {
		misplaced = tenantFields
	}
	for _, name := range misplaced {
		if field := item.Get(name); field.Exists() {
			field.Failf("work of kind %s has no such field", w.Kind)
		}
	}
	if w.Kind == scheduler.GroupKind {
		w.readGroup(item)
	} else {
		w.readRequest(item)
	}
	w.readTimes(item)
	return w
}

func readKind(item yamlfile.Value) scheduler.Kind {
	if !item.Get("kind").Exists() && item.Get("bundles").Exists() {
		return scheduler.GroupKind
	}
	return kinds[oneOf(item.Get("kind"), "task", "actor", "group")]
}

func (w *Work) readRequest(item yamlfile.Value) {
	w.Request = resources.Request{
		Resources: item.Get("resources").Vector(), Where: readWhere(item.Get("label_selector"), item.Get("priority")),
		Bundle: item.Get("bundle").Int(resources.AnyBundle),
	}
	switch { // Ray's defaults
	case item.Get("resources").Exists():
	case w.Kind == scheduler.TaskKind:
		w.Request.Resources = oneCPU
	case !item.Get("group").Exists():
		w.Request.Placement = oneCPU
	}
	if bundle := item.Get("bundle"); bundle.Exists() && !item.Get("group").Exists() {
		bundle.Failf("say which group's, in the field \"group\"")
	}
	w.Restarts = item.Get("restarts").Int(w.Restarts)
}

func (w *Work) readGroup(item yamlfile.Value) {
	bundles, perBundle := item.Need("bundles").Items(), item.Get("bundle_label_selector")
	selectors := perBundle.Items()
	switch {
	case !perBundle.Exists():
		selectors = slices.Repeat([]yamlfile.Value{item.Get("label_selector")}, len(bundles))
	case item.Get("label_selector").Exists():
		perBundle.Failf("label_selector is for all bundles, and this for each; use one of the two")
		return
	case len(selectors) != len(bundles):
		perBundle.Failf("%d selectors for %d bundles", len(selectors), len(bundles))
		return
	}
	for i, bundle := range bundles {
		w.Group.Bundles = append(w.Group.Bundles, resources.Bundle{Resources: bundle.Vector(), Where: readWhere(selectors[i], item.Get("priority"))})
	}
	if strategy := item.Get("strategy"); strategy.Exists() {
		var err error
		w.Group.Strategy, err = resources.ParseStrategy(strategy.Text())
		strategy.Check(err)
	}
	item.Get("bundles").Check(w.Group.Check())
}

// readWhere reads a selector, to which priority adds raysched/priority.
func readWhere(selector, priority yamlfile.Value) resources.Where {
	where := selector.Where()
	if !priority.Exists() {
		return where
	}
	if selector.Get(resources.RulePriority).Exists() {
		priority.Failf("the selector has %s too; use one of the two", resources.RulePriority)
	}
	if priority.Int(0) > resources.MaxPriority {
		priority.Failf("expected 0 to %d, found %.80s", resources.MaxPriority, priority.Text())
	}
	where.SetPriority(priority.Int(0))
	return where
}

func (w *Work) readTimes(item yamlfile.Value) {
	w.At, w.Every = duration(item.Get("at"), 0), duration(item.Get("every"), 0)
	if w.Count > 1 && w.Every > MaxTime/time.Duration(w.Count-1) {
		item.Get("every").Failf("the last of %d items would arrive after more than ten years", w.Count)
	}
	if item.Get("awaits").Exists() {
		w.Runs = 0
	}
	w.Runs, w.Patience = duration(item.Get("runs"), w.Runs), duration(item.Get("patience"), Never)
	if w.RunsUpTo = duration(item.Get("runs_up_to"), w.Runs); w.RunsUpTo < w.Runs {
		item.Get("runs_up_to").Failf("needs a shorter time in \"runs\"")
	}
}
