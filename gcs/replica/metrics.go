package replica

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	commitSeconds prometheus.Histogram
	changes       prometheus.Counter
}

func newMetrics(registry prometheus.Registerer, r *Replica) metrics {
	factory := promauto.With(registry)
	gauge := func(name, help string, value func() uint64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	flag := func(name, help string, value func() bool) {
		gauge(name, help, func() uint64 {
			if value() {
				return 1
			}
			return 0
		})
	}
	gauge("raysched_raft_term", "The current raft term.", r.raft.CurrentTerm)
	gauge("raysched_raft_applied_index", "The last log entry applied on this replica.", r.raft.AppliedIndex)
	flag("raysched_raft_is_leader", "1 if this replica is the leader.", r.leads)
	flag("raysched_disk_stuck", "1 while a write to the data directory fails or hangs.", func() bool { return r.Trouble() != nil })
	return metrics{
		commitSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "raysched_raft_commit_seconds", Help: "Time for one batch to become durable.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 3, 11),
		}),
		changes: factory.NewCounter(prometheus.CounterOpts{Name: "raysched_raft_changes_total", Help: "Rows written or deleted."}),
	}
}

func (m metrics) committed(changes int, took time.Duration) {
	m.commitSeconds.Observe(took.Seconds())
	m.changes.Add(float64(changes))
}
