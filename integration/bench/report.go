package bench

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Report is all that a plan measured.
type Report struct {
	Cores     int          `json:"cores"`
	Workloads []Comparison `json:"workloads"`
}

// Comparison is one workload on each server.
type Comparison struct {
	Name     string    `json:"name"`
	About    string    `json:"about"`
	Size     Size      `json:"size"`
	Strategy string    `json:"strategy,omitempty"`
	Servers  []Summary `json:"servers"`
	// Speedup is how many times faster, or sooner, raysched is than stock Ray, and
	// MemoryRatio its share of stock's memory. They are absent unless every run of
	// both came to its end.
	Speedup     float64 `json:"speedup,omitempty"`
	MemoryRatio float64 `json:"memory_ratio,omitempty"`
}

// Summary is one server's runs.
type Summary struct {
	Server string `json:"server"`
	// Median is taken figure by figure, and bears the first failure and violation.
	Median Result   `json:"median"`
	Runs   []Result `json:"runs"`
}

// Result is one run. A figure that was not measured is zero.
type Result struct {
	Operations float64 `json:"operations"`
	Seconds    float64 `json:"seconds"`
	Rate       float64 `json:"per_second,omitempty"`
	// ByLatency marks a workload that is judged by its median latency, and has no rate.
	ByLatency bool        `json:"by_latency,omitempty"`
	LatencyMs Percentiles `json:"latency_ms,omitzero"`
	// ServerCPUMs and LoadCPUMs, which is that of the clients and nodes, are for
	// each operation.
	ServerCPUMs     float64     `json:"server_cpu_ms,omitempty"`
	LoadCPUMs       float64     `json:"load_cpu_ms,omitempty"`
	PeakMemoryBytes float64     `json:"peak_memory_bytes,omitempty"`
	ViewLatenessMs  Percentiles `json:"view_lateness_ms,omitzero"`
	// Refusals counts the prepares and leases for which a node had no room.
	Refusals float64 `json:"refusals"`
	// IdleCPUPercent is the share of a core that a queue costs while it cannot move.
	IdleCPUPercent *float64 `json:"idle_cpu_percent,omitempty"`
	// StatusMs and RayStatusMs are how long the calls behind "raysched status" and "ray
	// status" took on the full cluster.
	StatusMs      float64 `json:"status_ms,omitempty"`
	RayStatusMs   float64 `json:"ray_status_ms,omitempty"`
	SharedSockets bool    `json:"shared_sockets,omitempty"`

	// Failure says why the run did not come to its end; the figures are then of
	// the part that did.
	Failure string `json:"failure,omitempty"`
	// Violation is a leak, a loss or an over-commit in the nodes' books.
	Violation string `json:"violation,omitempty"`
}

// Percentiles summarise durations.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func percentilesOf(microseconds *hdrhistogram.Histogram) Percentiles {
	if microseconds.TotalCount() == 0 {
		return Percentiles{}
	}
	at := func(percent float64) float64 { return float64(microseconds.ValueAtPercentile(percent)) / 1000 }
	return Percentiles{at(50), at(90), at(99), at(100)}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func newReport() Report { return Report{Cores: runtime.NumCPU()} }

// Sound reports whether all books were in order, and every run came to its end.
// A stall of stock Ray is a result of the comparison, and does not count.
func (r Report) Sound() bool {
	for _, comparison := range r.Workloads {
		for _, s := range comparison.Servers {
			if s.Median.Violation != "" || s.Median.Failure != "" && s.Server != StockName {
				return false
			}
		}
	}
	return true
}

func newComparison(workload Workload, servers []Server, runs [][]Result, paced bool) Comparison {
	c := Comparison{Name: workload.Name, About: workload.About, Size: workload.Size}
	if c.Size.Bundles > 1 {
		c.Strategy = c.Size.Strategy.String()
	}
	medians := map[string]Result{}
	for i, server := range servers {
		medians[server.Name] = medianOf(runs[i])
		c.Servers = append(c.Servers, Summary{server.Name, medians[server.Name], runs[i]})
	}
	if ours, stock := medians[RayschedName], medians[StockName]; ours.Failure == "" && stock.Failure == "" {
		c.Speedup = ratio(ours.Rate, stock.Rate)
		if paced || ours.ByLatency { // servers that keep up with a pace have the same rate
			c.Speedup = ratio(stock.LatencyMs.P50, ours.LatencyMs.P50)
		}
		c.MemoryRatio = ratio(ours.PeakMemoryBytes, stock.PeakMemoryBytes)
	}
	return c
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

func (r *Result) figures() []*float64 {
	figures := []*float64{&r.Operations, &r.Seconds, &r.Rate, &r.ServerCPUMs, &r.LoadCPUMs, &r.PeakMemoryBytes, &r.Refusals, &r.StatusMs, &r.RayStatusMs}
	for _, p := range []*Percentiles{&r.LatencyMs, &r.ViewLatenessMs} {
		figures = append(figures, &p.P50, &p.P90, &p.P99, &p.Max)
	}
	return figures
}

func medianOf(runs []Result) Result {
	var m Result
	for i, figure := range m.figures() {
		var values []float64
		for _, run := range runs {
			values = append(values, *run.figures()[i])
		}
		*figure = median(values)
	}
	var idle []float64
	for _, run := range runs {
		m.ByLatency, m.SharedSockets = m.ByLatency || run.ByLatency, run.SharedSockets
		m.Failure, m.Violation = cmp.Or(m.Failure, run.Failure), cmp.Or(m.Violation, run.Violation)
		if run.IdleCPUPercent != nil {
			idle = append(idle, *run.IdleCPUPercent)
			m.IdleCPUPercent = new(median(idle))
		}
	}
	return m
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
