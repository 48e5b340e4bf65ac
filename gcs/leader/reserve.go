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
	if l.config.Scheduler.Policy.ReserveGPUNodes {
		l.draw(resources.Labels{overflowLabel: "true"}, overflowTotals)
	}
}

// roomAt returns what a sink shows as free.
func (l *Leader) roomAt(s *sink) map[string]float64 {
	if s.row.Labels[overflowLabel] == "" || !l.config.Scheduler.Policy.ReserveGPUNodes {
		return nil
	}
	return map[string]float64{
		resources.CPU:    overflowSliver * s.row.Resources[resources.CPU],
		resources.Memory: overflowSliver * s.row.Resources[resources.Memory],
	}
}
