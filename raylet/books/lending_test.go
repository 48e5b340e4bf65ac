package books_test

import (
	"testing"

	"github.com/raysched/raysched/raylet/books"
)

func TestABlockedTaskLendsItsCPUsAlone(t *testing.T) {
	b := newBooks()
	b.Request(task("parent", units{"CPU": 4, "GPU": 2}))
	b.Request(task("child", units{"CPU": 3}))
	b.Request(task("rival", units{"GPU": 1}))
	expect(t, b, books.Outcome{Lease: "parent"})
	b.Block("parent")
	b.Block("parent")
	expect(t, b, books.Outcome{Lease: "child"})

	b.Unblock("parent")
	b.Request(task("late", units{"CPU": 1}))
	b.Return("child")
	expect(t, b)

	b.Block("parent")
	b.Return("parent")
	expect(t, b, books.Outcome{Lease: "late"}, books.Outcome{Lease: "rival"})
	if free := b.Report().Available["CPU"]; free != 3 {
		t.Errorf("%v CPUs are free, want 3", free)
	}
}
