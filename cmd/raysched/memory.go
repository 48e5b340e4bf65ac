package main

import (
	"os"
	"runtime"
)

// headroom lets a small heap grow by this much between collections. With Go's
// default, a daemon with little state would collect hundreds of times a second
// under load. The bytes are never touched, so they take no memory themselves.
const headroom = 48 << 20

// makeHeadroom tunes the collector for a busy process, unless the user has, until the
// returned function is called.
func makeHeadroom() (release func()) {
	var ballast []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, headroom)
	}
	return func() { runtime.KeepAlive(ballast) }
}
