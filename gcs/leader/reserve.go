package leader

import (
	"github.com/raysched/raysched/resources"
)

// Raylets send a task that needs no GPU to a GPU node once no other node has room.
// When GPU nodes are reserved, the overflow sink always has some: a sliver of a huge
// total, so that it looks fuller than any real node with room and is chosen after
// them. We place what comes, and never on a GPU node.
const (
	overflowLabel  = resources.RulePrefix + "overflow"
	overflowSliver = 1e-3
)

var overflowTotals = map[string]float64{resources.CPU: 1e9, resources.Memory: 1e14}

// drawOverflow is called every second, which also restores the room that raylets
// subtract for each task that they send.
func (l *Leader) drawOverflow() {
	if !l.config.Scheduler.Policy.ReserveGPUNodes {
		return
	}
	labels := resources.Labels{overflowLabel: "true"}
	key := labelsKey(labels)
	switch s := l.sinks.byLabels[key]; {
	case s == nil || l.sinks.reachable(s):
		l.draw(labels, overflowTotals)
	case l.now.Sub(s.demanded[resources.CPU]) >= 2*sinkLure:
		// Its replica is gone. Left to be idle first, it would go on drawing tasks there.
		l.retireSink(key, s)
	}
}

// roomAt returns what a sink shows as free.
func (l *Leader) roomAt(s *sink) map[string]float64 {
	cpus := s.row.Resources[resources.CPU]
	switch {
	case s.row.Labels[overflowLabel] != "" && l.config.Scheduler.Policy.ReserveGPUNodes:
		return map[string]float64{resources.CPU: overflowSliver * cpus, resources.Memory: overflowSliver * s.row.Resources[resources.Memory]}
	case hasRule(s.row.Labels) && cpus > 0:
		// Among busy nodes, raylets prefer the least full. A sink that stands for minutes
		// looks overdrawn, so that ordinary tasks wait at real nodes.
		return map[string]float64{resources.CPU: -cpus}
	}
	return nil
}
