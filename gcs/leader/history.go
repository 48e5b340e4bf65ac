package leader

import (
	"slices"
	"sync"
	"time"
)

const (
	historyKept = 200
	// Once burstKept happenings of one topic have come within burstSpan, the rest
	// are only counted, so that a fleet that starts does not push out all else.
	burstKept = 5
	burstSpan = 10 * time.Second
)

// Topic sorts happenings.
type Topic string

// The topics.
const (
	TopicLeader  Topic = "leader"
	TopicJoined  Topic = "joined"
	TopicLeft    Topic = "left"
	TopicNotice  Topic = "notice"
	TopicFailure Topic = "failure"
)

// Happening is something that an operator may want to look back on.
type Happening struct {
	At    time.Time
	Topic Topic
	Text  string
	// More counts those of the same topic that followed closely and were not kept.
	More int
}

// History is the latest happenings of this term. It is for any goroutine.
type History struct {
	mu   sync.Mutex
	kept []Happening // oldest first
}

// Add records a happening.
func (h *History) Add(at time.Time, topic Topic, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	burst := 0
	for i := len(h.kept) - 1; i >= 0 && at.Sub(h.kept[i].At) < burstSpan; i-- {
		if h.kept[i].Topic != topic {
			continue
		}
		if burst++; burst == burstKept {
			h.latest(topic).More++
			return
		}
	}
	if h.kept = append(h.kept, Happening{At: at, Topic: topic, Text: text}); len(h.kept) > historyKept {
		h.kept = h.kept[1:]
	}
}

func (h *History) latest(topic Topic) *Happening {
	i := len(h.kept) - 1
	for h.kept[i].Topic != topic {
		i--
	}
	return &h.kept[i]
}

// Recent returns the happenings, newest first.
func (h *History) Recent() []Happening {
	h.mu.Lock()
	defer h.mu.Unlock()
	recent := slices.Clone(h.kept)
	slices.Reverse(recent)
	return recent
}
