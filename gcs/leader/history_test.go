package leader

import (
	"strconv"
	"testing"
	"time"
)

func TestABurstDoesNotPushOutOtherHappenings(t *testing.T) {
	var h History
	now := time.Unix(1e9, 0)
	h.Add(now, TopicFailure, "the failure")
	for n := range 10_000 {
		h.Add(now, TopicJoined, strconv.Itoa(n))
	}
	recent := h.Recent()
	if len(recent) != burstKept+1 || recent[0].More != 10_000-burstKept || recent[burstKept].Text != "the failure" {
		t.Errorf("the history is %v", recent)
	}
}

func TestHistoryKeepsTheLatest(t *testing.T) {
	var h History
	for n := range 3 * historyKept {
		h.Add(time.Unix(1e9, 0).Add(time.Duration(n)*burstSpan), TopicNotice, strconv.Itoa(n))
	}
	if recent := h.Recent(); len(recent) != historyKept || recent[0].Text != strconv.Itoa(3*historyKept-1) {
		t.Errorf("%d are kept, and the newest is %v", len(recent), recent[0])
	}
}
