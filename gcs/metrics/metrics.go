// Package metrics works out, when Prometheus scrapes, the series that describe the
// cluster as a whole. They cost nothing between scrapes, and only the leader has
// them, so summing over replicas counts nothing twice. No label takes a user's text.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// patience is well within Prometheus's usual scrape timeout.
const patience = 5 * time.Second

var (
	usage = prometheus.NewDesc("raysched_resources",
		"CPUs, accelerators and bytes of memory on live nodes, by state: used, reserved_idle or free.", []string{"resource", "state"}, nil)
	stranded = prometheus.NewDesc("raysched_stranded_gpus",
		"Free GPUs and other accelerators on nodes whose CPUs are taken.", nil, nil)
	oldest = prometheus.NewDesc("raysched_longest_wait_seconds",
		"How long the oldest work in the daemon's queue has waited.", nil, nil)
	replicas = prometheus.NewDesc("raysched_replicas", "Replicas by role, as the leader finds them.", []string{"role"}, nil)

	rayActors = rayDesc("ray_actors", "Actors by state, the recently dead included.", "State", "Source")
	rayGroups = rayDesc("ray_placement_groups", "Placement groups by state, the recently removed included.", "State", "Source")
	rayJobs   = rayDesc("ray_running_jobs", "Jobs that have not finished.")
)

// rayDesc describes a series that Ray's own GCS has, with the labels by which Ray's
// boards choose it.
func rayDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"SessionName"}, labels...), prometheus.Labels{"Component": "gcs_server"})
}

// Cluster is a collector, given a function that returns this replica's leader, or nil
// while it does not lead.
type Cluster func() *leader.Leader

// Describe implements [prometheus.Collector].
func (Cluster) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{usage, stranded, oldest, replicas, rayActors, rayGroups, rayJobs} {
		to <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c Cluster) Collect(to chan<- prometheus.Metric) {
	l := c()
	if l == nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.Context(), patience)
	defer cancel()
	snapshot, err := l.Snapshot(ctx)
	if err != nil {
		return // the replica's own series say what is wrong
	}
	out := output(to)
	out.resources(snapshot)
	out.queue(snapshot)
	out.ray(snapshot, store.Clusters.Get(l.Journal.Store().View(), store.ClusterKey).GetSessionName())
	out.replicas(l.Journal.Replica().Members(ctx).Replicas)
}

type output chan<- prometheus.Metric

func (o output) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	o <- metric
}

func (o output) resources(snapshot *scheduler.Snapshot) {
	_, sums := api.DescribeNodes(snapshot, 1)
	for _, u := range sums {
		if resources.IsStandard(u.Resource) {
			o.gauge(usage, u.Used, u.Resource, "used")
			o.gauge(usage, u.ReservedIdle, u.Resource, "reserved_idle")
			o.gauge(usage, u.Free, u.Resource, "free")
		}
	}
	var devices resources.Quantity
	for _, n := range snapshot.Nodes {
		if n.Total.Accelerators() > 0 && n.Free.Free(resources.CPU) < min(resources.One, n.Total.Get(resources.CPU)) {
			devices += n.Free.Available().Accelerators()
		}
	}
	o.gauge(stranded, devices.Float())
}

func (o output) queue(snapshot *scheduler.Snapshot) {
	var longest time.Duration
	for _, w := range snapshot.Waiting {
		longest = max(longest, snapshot.Now.Sub(w.Since))
	}
	o.gauge(oldest, longest.Seconds())
}

func (o output) ray(snapshot *scheduler.Snapshot, session string) {
	var actors [scheduler.ActorDead + 1]float64
	for _, a := range snapshot.Actors {
		actors[a.State]++
	}
	for state, count := range actors {
		o.gauge(rayActors, count, session, raypb.ActorTableData_ActorState(state).String(), "gcs")
	}
	var groups [placementgroup.Rescheduling + 1]float64
	for _, g := range snapshot.Groups {
		groups[g.State]++
	}
	for state, count := range groups {
		o.gauge(rayGroups, count, session, placementgroup.State(state).String(), "gcs")
	}
	var running float64
	for _, job := range snapshot.Jobs {
		if !job.Finished {
			running++
		}
	}
	o.gauge(rayJobs, running, session)
}

func (o output) replicas(members []*apipb.Replica) {
	counts := map[string]float64{replica.RoleLeader: 0, replica.RoleFollower: 0, replica.RoleJoining: 0, replica.RoleUnreachable: 0}
	for _, m := range members {
		counts[m.Role]++
	}
	for role, count := range counts {
		o.gauge(replicas, count, role)
	}
}
