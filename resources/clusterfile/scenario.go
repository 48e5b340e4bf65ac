package clusterfile

import (
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
)

// defaultIdleTimeout is that of Ray's autoscaler on Kubernetes.
const defaultIdleTimeout = time.Minute

// NodeTypes reads the value of a scenario's node_types. Mistakes are left with
// the value's file.
func NodeTypes(list yamlfile.Value) resources.Cluster {
	var types typeList
	for _, item := range list.Items() {
		types.add(item, scenarioType(item))
	}
	if len(types.types) == 0 {
		list.Failf("expected at least one node type")
	}
	return resources.Cluster{Types: types.types}
}

func scenarioType(item yamlfile.Value) resources.NodeType {
	item.Only("name", "count", "min", "max", "boot", "idle_timeout", "resources", "labels")
	t := resources.NodeType{
		Name:        item.Need("name").Text(),
		Resources:   item.Need("resources").Vector(),
		Labels:      item.Get("labels").Labels(),
		Complete:    true,
		Boot:        item.Get("boot").Duration(time.Second, 0),
		IdleTimeout: item.Get("idle_timeout").Duration(time.Second, defaultIdleTimeout),
	}
	count, least, most := item.Get("count"), item.Get("min"), item.Get("max")
	if most.Exists() {
		t.Min, t.Max = least.Int(0), most.Int(0)
		t.Count = count.Int(t.Min)
	} else {
		t.Count = count.Or(least).Int(1)
		t.Min, t.Max = least.Int(t.Count), t.Count
	}
	switch {
	case most.Exists() && t.Min > t.Max:
		least.Failf("%d is above max, %d", t.Min, t.Max)
	case t.Count < t.Min:
		count.Failf("%d is below min, %d", t.Count, t.Min)
	case t.Count > t.Max:
		count.Failf("%d is above max, %d", t.Count, t.Max)
	}
	return t
}
