package leader

import (
	"testing"
	"time"

	"github.com/raysched/raysched/resources/id"
)

func TestNoticesThatDifferOnlyInNumbersGetALetter(t *testing.T) {
	var alike lookalikes
	now := time.Now()
	for _, c := range []struct {
		later      time.Duration
		job        id.Job
		text, want string
	}{
		{0, "a", "trial-1 lost bundle 0.", "trial-1 lost bundle 0."},
		{0, "a", "trial-2 lost bundle 1.", "trial-2 lost bundle 1. (b)"},
		{0, "a", "trial-2 lost bundle 1.", "trial-2 lost bundle 1. (b)"},
		{0, "a", "trial-2 is whole.", "trial-2 is whole."},
		{0, "b", "trial-3 lost bundle 0.", "trial-3 lost bundle 0."},
		{time.Minute, "a", "trial-4 lost bundle 0.", "trial-4 lost bundle 0."},
	} {
		if got := alike.distinguish(now.Add(c.later), c.job, c.text); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
