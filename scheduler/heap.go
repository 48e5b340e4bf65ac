package scheduler

import "container/heap"

// member is an element of a minHeap. It knows its place, so that it can be
// removed from the middle.
type member[T any] interface {
	before(T) bool
	place() *heapPlace
}

// heapPlace is one more than a member's index, and zero outside any heap.
type heapPlace int

func (p *heapPlace) place() *heapPlace { return p }

// minHeap adapts container/heap. Use the lower-case methods.
type minHeap[T member[T]] []T

func (h minHeap[T]) Len() int           { return len(h) }
func (h minHeap[T]) Less(i, j int) bool { return h[i].before(h[j]) }

func (h minHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	*h[i].place(), *h[j].place() = heapPlace(i+1), heapPlace(j+1)
}

func (h *minHeap[T]) Push(v any) {
	*h = append(*h, v.(T))
	*v.(T).place() = heapPlace(len(*h))
}

func (h *minHeap[T]) Pop() any {
	last := len(*h) - 1
	v := (*h)[last]
	clear((*h)[last:])
	*h, *v.place() = (*h)[:last], 0
	return v
}

// put adds v, or moves it to where it now belongs.
func (h *minHeap[T]) put(v T) {
	if place := *v.place(); place != 0 {
		heap.Fix(h, int(place)-1)
	} else {
		heap.Push(h, v)
	}
}

func (h *minHeap[T]) remove(v T) {
	if place := *v.place(); place != 0 {
		heap.Remove(h, int(place)-1)
	}
}
