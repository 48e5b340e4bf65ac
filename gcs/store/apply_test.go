package store

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/proto/logpb"
)

func pairsOf(v View) map[string]string {
	pairs := map[string]string{}
	for pair := range Pairs.All(v) {
		pairs[string(pair.Key)] = string(pair.Value)
	}
	return pairs
}

// drawChange returns a change and its result, and makes it in the model.
func drawChange(t *rapid.T, model map[string]string) (*logpb.Change, int) {
	key, value := rapid.StringMatching("[ab]{1,3}").Draw(t, "key"), rapid.StringMatching("[xyz]").Draw(t, "value")
	pair, before := &logpb.Pair{Key: []byte(key), Value: []byte(value)}, len(model)
	switch rapid.IntRange(0, 3).Draw(t, "kind") {
	case 0:
		model[key] = value
		return Pairs.Put(pair), len(model) - before
	case 1:
		if model[key] == "" {
			model[key] = value
		}
		return Pairs.Insert(pair), len(model) - before
	case 2:
		delete(model, key)
		return Pairs.Delete(Pairs.Key(pair)), before - len(model)
	}
	maps.DeleteFunc(model, func(other, _ string) bool { return strings.HasPrefix(other, key) })
	return Pairs.DeletePrefix(Pairs.Key(pair)), before - len(model)
}

func TestTheStoreBehavesAsAMapWhoseViewsStandStill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, model := New(), map[string]string{}
		view, viewed := s.View(), map[string]string{}
		t.Repeat(map[string]func(*rapid.T){
			"apply": func(t *rapid.T) {
				first, firstResult := drawChange(t, model)
				second, secondResult := drawChange(t, model)
				results, err := s.Apply(&logpb.Batch{Changes: []*logpb.Change{first, second}})
				if err != nil || results[0] != firstResult || results[1] != secondResult {
					t.Fatalf("got %v, %v; want [%d %d]", results, err, firstResult, secondResult)
				}
			},
			"apply a bad batch": func(t *rapid.T) {
				change, _ := drawChange(t, maps.Clone(model))
				if _, err := s.Apply(&logpb.Batch{Changes: []*logpb.Change{change, {}}}); err == nil {
					t.Fatal("an unknown change was applied")
				}
			},
			"view": func(*rapid.T) { view, viewed = s.View(), maps.Clone(model) },
			"go through a snapshot": func(t *rapid.T) {
				var snapshot bytes.Buffer
				if _, err := s.View().WriteTo(&snapshot); err != nil {
					t.Fatal(err)
				}
				if err := s.Restore(&snapshot); err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				if got := pairsOf(view); !maps.Equal(got, viewed) {
					t.Fatalf("a view has %v, want %v", got, viewed)
				}
			},
		})
	})
}

func TestANamePassesBetweenGroupsWithinOneBatch(t *testing.T) {
	const removed = 3
	s := New()
	for _, batch := range [][]*logpb.Change{
		{Groups.Put(&logpb.Group{Id: []byte("old"), Name: "trainer"})},
		{Groups.Put(&logpb.Group{Id: []byte("new"), Name: "trainer"}), Groups.Put(&logpb.Group{Id: []byte("old"), Name: "trainer", State: removed})},
	} {
		if _, err := s.Apply(&logpb.Batch{Changes: batch}); err != nil {
			t.Fatal(err)
		}
		if got, want := Groups.Named(s.View(), "", "trainer"), batch[0].GetPut().GetGroup(); got != want {
			t.Errorf("the name leads to %v, want %v", got, want)
		}
	}
	if got := Groups.Named(s.View(), "", "train"); got != nil {
		t.Errorf("the start of a name leads to %v", got)
	}
}
