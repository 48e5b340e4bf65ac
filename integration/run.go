package integration

import (
	"fmt"
	"slices"
)

// Run starts a cluster outside a test, lends it to a function, and stops it. What
// would have failed a test ends the function and is returned.
func Run(use func(*Cluster), options ...Option) error {
	var t standIn
	t.try(func() { use(Start(&t, options...)) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.try(cleanup)
	}
	return t.err
}

// standIn is a [T] whose failures unwind to [standIn.try].
type standIn struct {
	cleanups []func()
	err      error
}

func (*standIn) Helper()            {}
func (t *standIn) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *standIn) Fatalf(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
	panic(t)
}

func (t *standIn) try(f func()) {
	defer func() {
		if cause := recover(); cause != nil && cause != any(t) {
			panic(cause)
		}
	}()
	f()
}
