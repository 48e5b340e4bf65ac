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
	recent map[lookalike]lettered
	last   time.Time
}

type lookalike struct {
	job   id.Job
	words string
}

// lettered is a text, and how many unlike it came before.
type lettered struct {
	text   string
	letter int
}

// distinguish adds a letter to a text that merely looks like a recent one. The
// letters go round, which leaves the driver to fold a flood.
func (a *lookalikes) distinguish(now time.Time, job id.Job, text string) string {
	const memory, mostKept, letters = 10 * time.Second, 1000, 26
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	key := lookalike{job, strings.Join(words, " ")}

	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.last) > memory || len(a.recent) > mostKept {
		a.recent = map[lookalike]lettered{}
	}
	told, seen := a.recent[key]
	if seen && told.text != text {
		told.letter = (told.letter + 1) % letters
	}
	a.recent[key], a.last = lettered{text, told.letter}, now
	if told.letter == 0 {
		return text
	}
	return fmt.Sprintf("%s (%c)", text, 'a'+told.letter)
}
