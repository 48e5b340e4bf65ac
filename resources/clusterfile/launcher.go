package clusterfile

import (
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
)

const launcherIdleTimeout = 5 * time.Minute

// readLauncher reads a config of "ray up".
func readLauncher(config yamlfile.Value) resources.Cluster {
	config.NoTypos("available_node_types", "head_node_type", "min_workers", "max_workers", "idle_timeout_minutes")
	cluster := resources.Cluster{MaxWorkers: config.Get("max_workers").Int(defaultMaxWorkers(config.Get("provider")))}
	idle := config.Get("idle_timeout_minutes").Duration(time.Minute, launcherIdleTimeout)
	if config.Get("available_node_types").Exists() {
		cluster.Types = launcherTypes(config, cluster.MaxWorkers, idle)
	} else {
		cluster.Types = impliedTypes(config, cluster.MaxWorkers, idle)
	}
	return cluster
}

func defaultMaxWorkers(provider yamlfile.Value) int {
	switch provider.Get("type").Text() {
	case "local":
		return len(provider.Get("worker_ips").Items())
	case "vsphere":
		return 5
	}
	return 2
}

func launcherTypes(config yamlfile.Value, maxWorkers int, idle time.Duration) []resources.NodeType {
	head, specs := config.Need("head_node_type"), config.Get("available_node_types")
	var types typeList
	var names []string
	minWorkers := 0
	for name, spec := range specs.Fields() {
		t := launcherType(spec, name == head.Text(), maxWorkers)
		t.Name, t.IdleTimeout = name, spec.Get("idle_timeout_s").Duration(time.Second, idle)
		if minWorkers += spec.Get("min_workers").Int(0); minWorkers > maxWorkers {
			spec.Get("min_workers").Failf("the types' minimums add up to more than the cluster's max_workers, %d", maxWorkers)
		}
		types.add(spec, t)
		names = append(names, name)
	}
	if !specs.Get(head.Text()).Exists() {
		if near, found := resources.Nearest(head.Text(), names); found {
			head.Failf("there is no node type %q; did you mean %q?", head.Text(), near)
		}
		head.Failf("there is no node type %.80q in available_node_types", head.Text())
	}
	return types.types
}

func launcherType(spec yamlfile.Value, head bool, maxWorkers int) resources.NodeType {
	spec.NoTypos("min_workers", "max_workers", "resources", "labels", "idle_timeout_s")
	t := resources.NodeType{Head: head, Labels: spec.Get("labels").Labels()}
	amounts := declared{}
	for name, amount := range spec.Get("resources").Fields() {
		amounts.set(amount, name, amount.Units())
	}
	t.Resources, t.Absent = amounts.split()

	// The head node itself is no worker, but its type may have workers too.
	heads, defaultMax := 0, maxWorkers
	if head {
		heads, defaultMax = 1, 0
	}
	least, most := spec.Get("min_workers").Int(0), spec.Get("max_workers").Int(defaultMax)
	if least > most {
		spec.Get("min_workers").Failf("%d is above max_workers, %d", least, most)
	}
	t.Count, t.Min, t.Max = heads+least, heads+least, heads+min(most, maxWorkers)
	return t
}

// impliedTypes are those of a config that lists none: a head and workers, of
// which only the numbers are known.
func impliedTypes(config yamlfile.Value, maxWorkers int, idle time.Duration) []resources.NodeType {
	machines := len(config.Get("provider").Get("worker_ips").Items())
	least := min(config.Get("min_workers").Int(machines), maxWorkers)
	var types typeList
	types.add(config, resources.NodeType{Name: "ray.head.default", Head: true, Count: 1, Min: 1, Max: 1, IdleTimeout: idle})
	types.add(config, resources.NodeType{Name: "ray.worker.default", Count: least, Min: least, Max: maxWorkers, IdleTimeout: idle})
	return types.types
}
