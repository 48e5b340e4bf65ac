package leader

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Metrics are shared by the leaders that one process runs in turn. No label takes
// a user's text.
type Metrics struct {
	nodes, sinks, waiting prometheus.Gauge
	verdicts              *prometheus.GaugeVec
	placement             [3]prometheus.Observer // by kind
	bundleCalls           map[bundleOutcome]prometheus.Counter
}

type bundleOutcome struct {
	phase  placementgroup.Phase
	answer placementgroup.Answer
}

// NewMetrics registers the leader's metrics.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	factory := promauto.With(registry)
	m := &Metrics{
		nodes:       factory.NewGauge(prometheus.GaugeOpts{Name: "raysched_nodes", Help: "Live nodes."}),
		sinks:       factory.NewGauge(prometheus.GaugeOpts{Name: "raysched_sinks", Help: "Phantom nodes that draw tasks to the daemon."}),
		waiting:     factory.NewGauge(prometheus.GaugeOpts{Name: "raysched_queued", Help: "Tasks, actors and groups in the daemon's queue."}),
		bundleCalls: map[bundleOutcome]prometheus.Counter{},
	}
	m.verdicts = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "raysched_not_running", Help: "Tasks, actors and groups that are not running, those at raylets included.",
	}, []string{"verdict"})
	m.judged(nil)
	placement := factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "raysched_placement_seconds", Help: "Time from arrival until a task has a worker, an actor is alive or a group is ready.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 4, 12),
	}, []string{"kind"})
	for kind := range m.placement {
		m.placement[kind] = placement.WithLabelValues(scheduler.Kind(kind).String())
	}
	calls := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "raysched_bundle_calls_total", Help: "Steps of two-phase commit on one node for one group.",
	}, []string{"call", "outcome"})
	for outcome, labels := range map[bundleOutcome]string{
		{placementgroup.Preparing, placementgroup.Done}:    "prepare done",
		{placementgroup.Preparing, placementgroup.Refused}: "prepare refused",
		{placementgroup.Preparing, placementgroup.Unknown}: "prepare unanswered",
		{placementgroup.Committing, placementgroup.Done}:   "commit done",
		{placementgroup.Cancelling, placementgroup.Done}:   "cancel done",
	} {
		m.bundleCalls[outcome] = calls.WithLabelValues(strings.Fields(labels)...)
	}
	return m
}

func (m *Metrics) observe(nodes, sinks, waiting int) {
	m.nodes.Set(float64(nodes))
	m.sinks.Set(float64(sinks))
	m.waiting.Set(float64(waiting))
}

func (m *Metrics) judged(counts map[diagnosis.Verdict]int) {
	for _, verdict := range diagnosis.Verdicts {
		m.verdicts.WithLabelValues(string(verdict)).Set(float64(counts[verdict]))
	}
}

func (m *Metrics) placed(w *scheduler.Work, at time.Time) {
	m.placement[w.Kind].Observe(at.Sub(w.Arrived).Seconds())
}

func (m *Metrics) answered(phase placementgroup.Phase, answer placementgroup.Answer) {
	m.bundleCalls[bundleOutcome{phase, answer}].Inc()
}
