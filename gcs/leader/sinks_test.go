package leader

import (
	"testing"

	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

func TestSinkIsInUseHoweverItsSelectorIsSpelt(t *testing.T) {
	for _, c := range []struct {
		sink, task map[string]string
		inUse      bool
	}{
		{map[string]string{"raysched/gpu": "False"}, map[string]string{"raysched/gpu": "False"}, true},
		{map[string]string{"raysched/priority": "070"}, map[string]string{"raysched/priority": "070"}, true},
		{map[string]string{"raysched/apart": "x", "tier": " c"}, map[string]string{"raysched/apart": "x", "tier": "in(q, c)"}, true},
		{map[string]string{"raysched/gpu": "False"}, map[string]string{"raysched/gpu": "true"}, false},
	} {
		where, err := resources.ParseWhere(c.task)
		if err != nil {
			t.Fatal(err)
		}
		l := &Leader{tasks: map[id.Lease]*task{"running": {selector: where.Full()}}}
		if got := l.sinkInUse(&sink{row: &logpb.Sink{Labels: c.sink}}); got != c.inUse {
			t.Errorf("the sink for %v is in use by %v: %t, want %t", c.sink, c.task, got, c.inUse)
		}
	}
}
