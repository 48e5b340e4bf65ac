package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom lets a small heap grow by this much between collections. With Go's
	// default, a process with little state would collect hundreds of times a second
	// under load. The bytes are never touched, so they take no memory themselves.
	headroom = 32 << 20
	// A large heap may grow by half between collections, where Go would let it double.
	largeHeap                = 768 << 20
	usualGrowth, largeGrowth = 100, 50 // percent
)

// tuneCollector does so for a busy process until ctx ends, unless the user has.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ballast := make([]byte, headroom)
	defer runtime.KeepAlive(ballast)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for growth, tick := usualGrowth, time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		wanted := usualGrowth
		if metrics.Read(live); live[0].Value.Uint64() >= largeHeap {
			wanted = largeGrowth
		}
		if wanted != growth { // as setting it stops the world
			growth = wanted
			debug.SetGCPercent(growth)
		}
	}
}
