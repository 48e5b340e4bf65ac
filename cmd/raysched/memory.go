package main

import "os"

// headroom lets a small heap grow by this much between collections. With Go's
// default, a daemon with little state would collect hundreds of times a second
// under load. The bytes are never touched, so they take no memory themselves.
const headroom = 48 << 20

var ballast []byte

// makeHeadroom tunes the collector for the daemon, unless the user has.
func makeHeadroom() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, headroom)
	}
}
