package books_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

type units = map[string]float64

const here = id.Node("here")

func newBooks() *books.Books {
	return books.New(here, resources.MustVector(units{"CPU": 4, "GPU": 2}), resources.Labels{"zone": "a"})
}

func key(group string, index int) resources.BundleID {
	return resources.BundleID{Group: id.Group(strings.Repeat(group, id.GroupSize)), Index: index}
}

func bundle(group string, index int, amounts units) books.Bundle {
	return books.Bundle{ID: key(group, index), Resources: resources.MustVector(amounts)}
}

func task(name id.Lease, amounts units) books.Lease {
	return books.Lease{ID: name, Request: resources.Request{Resources: resources.MustVector(amounts)}}
}

func inside(bundle resources.BundleID, l books.Lease) books.Lease {
	l.Request.Group, l.Request.Bundle = bundle.Group, bundle.Index
	return l
}

func expect(t *testing.T, b *books.Books, want ...books.Outcome) {
	t.Helper()
	if got := b.Outcomes(); !slices.Equal(got, want) {
		t.Fatalf("outcomes are %+v, want %+v", got, want)
	}
}

func TestPrepareIsAllOrNothingByDevice(t *testing.T) {
	b := newBooks()
	part := units{"GPU": 0.6}
	if b.Prepare(bundle("a", 0, part), bundle("a", 1, part), bundle("b", 0, part)) {
		t.Fatal("three times 0.6 fitted two devices")
	}
	if !b.Idle() || b.Refusals().Prepares != 1 {
		t.Fatalf("after a refusal the node holds %v and counts %+v", b.Bundles(), b.Refusals())
	}
	for range 2 {
		if !b.Prepare(bundle("a", 0, part), bundle("b", 0, part)) {
			t.Fatal("two times 0.6 did not fit two devices")
		}
	}
}

func TestCancelEndsTheWholeGroupsWork(t *testing.T) {
	b := newBooks()
	one := units{"CPU": 1}
	b.Prepare(bundle("a", 0, one), bundle("a", 1, one))
	b.Commit(key("a", 0), key("a", 1))
	b.Request(inside(key("a", 0), task("running", one)))
	b.Request(inside(key("a", 0), task("queued", one)))
	b.Request(inside(key("a", 2), task("infeasible", one)))
	expect(t, b, books.Outcome{Lease: "running"})
	b.Cancel(key("a", 1))
	expect(t, b, books.Outcome{Lease: "running", Fate: books.GroupRemoved, Killed: true}, books.Outcome{Lease: "queued", Fate: books.GroupRemoved})
	if held := b.Bundles(); len(held) != 1 || held[0].ID != key("a", 0) {
		t.Errorf("the node holds %v", held)
	}
}

func TestAnyBundleTakesOneWithRoom(t *testing.T) {
	b := newBooks()
	b.Prepare(bundle("a", 0, units{"CPU": 1}), bundle("a", 1, units{"CPU": 2}))
	b.Commit(key("a", 0), key("a", 1))
	b.Request(inside(key("a", resources.AnyBundle), task("large", units{"CPU": 2})))
	expect(t, b, books.Outcome{Lease: "large"})
	if used := b.View().Bundles[key("a", 1)].Used.Get("CPU"); used != resources.Units(2) {
		t.Errorf("bundle 1 has %s CPU in use", used)
	}
}

func TestOutsideLoadDelaysOrTurnsAway(t *testing.T) {
	b := newBooks()
	release, _ := b.Occupy(resources.MustVector(units{"CPU": 4}))
	tied := task("tied", units{"CPU": 1})
	tied.Request.Affinity = resources.Affinity{Node: here, FailWhenBusy: true}
	b.Request(tied)
	b.Request(task("patient", units{"CPU": 1}))
	expect(t, b, books.Outcome{Lease: "tied", Fate: books.Unschedulable})
	if load := b.Load(); len(load) != 1 || load[0].Ready != 1 {
		t.Errorf("the load is %+v", load)
	}
	release()
	release()
	b.Request(task("patient", units{"CPU": 1}))
	expect(t, b, books.Outcome{Lease: "patient"}, books.Outcome{Lease: "patient", Fate: books.Repeated})
}

func TestWhoSurvives(t *testing.T) {
	b := newBooks()
	for _, l := range []books.Lease{
		{ID: "listed", Actor: "1", Job: "j", Detached: true},
		{ID: "unlisted", Actor: "2", Job: "j", Detached: true},
		{ID: "unconstructed", Actor: "3", Job: "j"},
		{ID: "task", Job: "other", Owner: "w"},
	} {
		b.Request(l)
	}
	b.Construct("listed")
	b.Construct("unlisted")
	b.Outcomes()
	b.KeepActors("listed")
	expect(t, b, books.Outcome{Lease: "unlisted", Fate: books.Unlisted, Killed: true})
	b.EndJob("j")
	expect(t, b, books.Outcome{Lease: "unconstructed", Fate: books.Orphaned, Killed: true})
	b.EndOwner("w")
	expect(t, b, books.Outcome{Lease: "task", Fate: books.Orphaned, Killed: true})
}

func drawCall(t *rapid.T) func(*books.Books) {
	amounts := rapid.SampledFrom([]units{{"CPU": 1}, {"GPU": 0.3}, {"GPU": 0.6, "CPU": 0.5}, {"GPU": 1}, {"GPU": 2}}).Draw(t, "amounts")
	held := bundle(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "group"), rapid.IntRange(0, 2).Draw(t, "index"), amounts)
	l := task(id.Lease(fmt.Sprint(rapid.IntRange(0, 7).Draw(t, "lease"))), amounts)
	calls := []func(*books.Books){
		func(b *books.Books) { b.Prepare(held); b.Commit(held.ID) },
		func(b *books.Books) { b.Request(inside(held.ID, l)) },
		func(b *books.Books) {
			b.Request(inside(resources.BundleID{Group: held.ID.Group, Index: resources.AnyBundle}, l))
		},
		func(b *books.Books) { b.Prepare(held, bundle("c", 0, units{"CPU": 3})) },
		func(b *books.Books) { b.Request(l) },
		func(b *books.Books) { b.Return(l.ID) },
		func(b *books.Books) { b.CancelLease(l.ID) },
		func(b *books.Books) { b.Cancel(held.ID) },
		func(b *books.Books) { b.KeepBundles(held.ID) },
	}
	return calls[rapid.IntRange(0, len(calls)-1).Draw(t, "call")]
}

func TestAnyCallsKeepTheBooksBalancedAndDeterministic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, twin := newBooks(), newBooks()
		for range 60 {
			call := drawCall(t)
			call(b)
			call(twin)
			if err := b.Check(); err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(b.Outcomes(), twin.Outcomes()) || !reflect.DeepEqual(b.Report(), twin.Report()) {
				t.Fatal("the same calls had different results")
			}
		}
		b.EndJob("")
		b.KeepBundles()
		if got, want := b.Report(), newBooks().Report(); !b.Idle() || !reflect.DeepEqual(got, want) {
			t.Fatalf("an emptied node reports %v, want %v", got, want)
		}
	})
}
