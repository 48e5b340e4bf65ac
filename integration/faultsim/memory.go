package faultsim

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/raysched/raysched/scheduler"
)

// forgetful requires an idle scheduler to keep no more in its maps than one that
// has just started from the same records.
func (w *world) forgetful() error {
	stored := w.load()
	w.checkNothingLost()
	fresh := w.restore(stored)
	fresh.Step()
	used, needed := mapEntries(w.leader.core), mapEntries(fresh)
	for _, field := range slices.Sorted(maps.Keys(used)) {
		if used[field] > needed[field] {
			return fmt.Errorf("the scheduler keeps %d entries in %s, where %d would do", used[field], field, needed[field])
		}
	}
	return nil
}

// mapEntries counts the entries of all maps that a scheduler can reach, by field.
// It leaves out the placer, which rightly remembers the mix of requests.
func mapEntries(core *scheduler.Scheduler) map[string]int {
	core.Freeze()
	entries, seen := map[string]int{}, map[uintptr]bool{}
	var walk func(field string, v reflect.Value)
	walk = func(field string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() && !seen[v.Pointer()] {
				seen[v.Pointer()] = true
				walk(field, v.Elem())
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(field, v.Index(i))
			}
		case reflect.Map:
			entries[field] += v.Len()
			for _, value := range v.Seq2() {
				walk(field, value)
			}
		case reflect.Struct:
			if path := v.Type().PkgPath(); strings.HasSuffix(path, "/scheduler") || strings.HasSuffix(path, "/policy") {
				for member, value := range v.Fields() {
					walk(v.Type().Name()+"."+member.Name, value)
				}
			}
		}
	}
	walk("", reflect.ValueOf(core))
	return entries
}
