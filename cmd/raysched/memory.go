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
	// A benchmark's load spends memory to save the CPU that it shares with the server.
	loadGrowth = 400
)

// tuneCollector sets by how many percent the heap may grow between collections, until
// ctx ends. It leaves that to a user who has set GOGC or GOMEMLIMIT.
func tuneCollector(ctx context.Context, smallGrowth int) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ballast := make([]byte, headroom)
	defer runtime.KeepAlive(ballast)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for growth, tick := 0, time.Tick(time.Second); ; {
		wanted := smallGrowth
		if metrics.Read(live); live[0].Value.Uint64() >= largeHeap {
			wanted = largeGrowth
		}
		if wanted != growth { // as setting it stops the world
			growth = wanted
			debug.SetGCPercent(growth)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
