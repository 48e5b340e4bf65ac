package leader

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/raysched/raysched/resources/id"
)

// lookalikes keeps notices from being swallowed. A Ray driver holds back an error
// that matches one of the last few seconds in all words without digits, until it
// next prints something. So it would show "trial-1 lost bundle 0" and not
// "trial-2 lost bundle 1". It is for any goroutine.
type lookalikes struct {
	mu     sync.Mutex
	counts map[lookalike]int
	last   time.Time
}

type lookalike struct {
	job   id.Job
	words string
}

// distinguish adds a letter to a text that looks like a recent one. The letters go
// round, which leaves the driver to fold a flood.
func (a *lookalikes) distinguish(now time.Time, job id.Job, text string) string {
	const memory, mostKept, letters = 10 * time.Second, 1000, 26
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	key := lookalike{job, strings.Join(words, " ")}

	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.last) > memory || len(a.counts) > mostKept {
		a.counts = map[lookalike]int{}
	}
	count := a.counts[key]
	a.counts[key], a.last = (count+1)%letters, now
	if count == 0 {
		return text
	}
	return fmt.Sprintf("%s (%c)", text, 'a'+count)
}
