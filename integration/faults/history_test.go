package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc"

	"github.com/raysched/raysched/proto/raypb"
)

// access is a write of a value that is never written again, or a read.
type access struct {
	key, value string
	write      bool
}

// perform makes the call once. Repeating a write, as Ray's clients do, would make it
// two.
func (a *access) perform(ctx context.Context, conn grpc.ClientConnInterface) error {
	kv := raypb.NewInternalKVGcsServiceClient(conn)
	if a.write {
		_, err := kv.InternalKVPut(ctx, &raypb.InternalKVPutRequest{Namespace: []byte("test"), Key: []byte(a.key), Value: []byte(a.value), Overwrite: true})
		return err
	}
	reply, err := kv.InternalKVGet(ctx, &raypb.InternalKVGetRequest{Namespace: []byte("test"), Key: []byte(a.key)})
	a.value = string(reply.GetValue())
	return err
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.write || a.value == state, a.value
	},
}

// never is when a write that failed is known to be over.
const never = math.MaxInt64

// history is what clients saw of the key-value store.
type history struct {
	started time.Time
	mu      sync.Mutex
	byKey   map[string][]porcupine.Operation
}

func newHistory() *history {
	return &history{started: time.Now(), byKey: map[string][]porcupine.Operation{}}
}

func (h *history) record(a access, perform func(*access) error) error {
	operation := porcupine.Operation{Call: int64(time.Since(h.started)), Return: never}
	err := perform(&a)
	if operation.Input = a; err == nil {
		operation.Return = int64(time.Since(h.started))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil || a.write {
		h.byKey[a.key] = append(h.byKey[a.key], operation)
	}
	return err
}

// check returns how many accesses there were, and fails unless they can be put in
// one order that agrees with the clock and explains every read.
func (h *history) check() (count int, err error) {
	for _, key := range slices.Sorted(maps.Keys(h.byKey)) {
		read := map[string]bool{}
		for _, operation := range h.byKey[key] {
			if a := operation.Input.(access); !a.write {
				read[a.value] = true
			}
		}
		// A failed write that nobody read explains nothing, and doubles the search.
		operations := slices.DeleteFunc(h.byKey[key], func(o porcupine.Operation) bool { return o.Return == never && !read[o.Input.(access).value] })
		count += len(operations)
		if result := porcupine.CheckOperationsTimeout(register, operations, patience); result != porcupine.Ok {
			err = errors.Join(err, fmt.Errorf("the history of %s is not linearizable: %s", key, result))
		}
	}
	return count, err
}

func TestHistoryCatchesAStaleRead(t *testing.T) {
	for value, legal := range map[string]bool{"old": false, "new": true, "failed": true, "": false} {
		h := newHistory()
		for _, a := range []access{{"k", "old", true}, {"k", "failed", true}, {"k", "new", true}, {"k", value, false}} {
			time.Sleep(time.Millisecond) // so that no two overlap
			_ = h.record(a, func(a *access) error { return expect(!a.write || a.value != "failed", "no answer") })
		}
		if _, err := h.check(); (err == nil) != legal {
			t.Errorf("reading %q last: got %v", value, err)
		}
	}
}
