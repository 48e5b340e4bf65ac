package leader

import (
	"testing"
	"time"

	"github.com/raysched/raysched/gcs/relay"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/resources"
)

func TestTheOverflowSinkFollowsTheAddressThatNodesUse(t *testing.T) {
	l := &Leader{Relay: relay.New(), sinks: newSinkTable(1), now: time.Unix(1e9, 0)}
	l.config.Scheduler.Policy.ReserveGPUNodes = true
	n := &node{}
	for _, host := range []string{"first", "second"} {
		l.setReaches(n, host+":6379")
		for range 10 {
			l.now = l.now.Add(time.Second)
			l.drawOverflow()
		}
		if len(l.sinks.byLabels) != 1 {
			t.Fatalf("there are %d sinks", len(l.sinks.byLabels))
		}
		for _, s := range l.sinks.byLabels {
			if s.row.Address.NodeManagerAddress != host || l.roomAt(s)[resources.CPU] < 1 {
				t.Errorf("nodes use %s, and the sink is %v with room for %v", host, s.row, l.roomAt(s))
			}
		}
	}
}

func TestOnlyASinkThatStandsLooksFullerThanABusyNode(t *testing.T) {
	l := &Leader{}
	for key, want := range map[string]float64{resources.RulePrefix + "gpu": -2, "zone": 0} {
		s := &sink{row: &logpb.Sink{Labels: resources.Labels{key: "false"}, Resources: map[string]float64{resources.CPU: 2}}}
		if got := l.roomAt(s)[resources.CPU]; got != want {
			t.Errorf("a sink for %s shows %g CPUs free, want %g", key, got, want)
		}
	}
}
