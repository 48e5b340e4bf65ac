package clusterfile

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/yamlfile"
)

const headGroup = "headgroup"

// readKubeRay reads the spec of a RayCluster.
func readKubeRay(spec yamlfile.Value) resources.Cluster {
	spec.NoTypos("headGroupSpec", "workerGroupSpecs", "autoscalerOptions")
	idle := spec.Get("autoscalerOptions").Get("idleTimeoutSeconds").Duration(time.Second, defaultIdleTimeout)

	var types typeList
	group := spec.Need("headGroupSpec")
	head := groupType(group, idle)
	head.Name, head.Head, head.Count, head.Min, head.Max = headGroup, true, 1, 1, 1
	types.add(group, head)

	for _, group := range spec.Get("workerGroupSpecs").Items() {
		t := groupType(group, idle)
		t.Name = group.Need("groupName").Text()
		t.Count, t.Min, t.Max = groupSize(group)
		types.add(group, t)
	}
	return resources.Cluster{Types: types.types}
}

func groupType(group yamlfile.Value, idle time.Duration) resources.NodeType {
	group.NoTypos("groupName", "replicas", "minReplicas", "maxReplicas", "numOfHosts", "suspend",
		"idleTimeoutSeconds", "resources", "labels", "rayStartParams", "template")
	t := resources.NodeType{
		Labels:      group.Get("labels").Labels(),
		StartLabels: startLabels(group.Get("rayStartParams").Get("labels")),
		IdleTimeout: group.Get("idleTimeoutSeconds").Duration(time.Second, idle),
	}
	t.Resources, t.Absent = groupResources(group).split()
	return t
}

// groupSize counts a worker group's nodes. A suspended group has none, but
// keeps its maximum since it may be resumed.
func groupSize(group yamlfile.Value) (count, least, most int) {
	least, most = group.Get("minReplicas").Int(0), group.Get("maxReplicas").Int(math.MaxInt32)
	if least > most {
		group.Get("minReplicas").Failf("%d is above maxReplicas, %d", least, most)
	}
	count = min(max(group.Get("replicas").Int(0), least), most)
	if group.Get("suspend").Bool() {
		count, least = 0, 0
	}
	hosts := min(group.Get("numOfHosts").Int(1), MaxNodes+1)
	nodes := func(replicas int) int { return min(replicas, MaxNodes+1) * hosts }
	return nodes(count), nodes(least), nodes(most)
}

// groupResources takes each resource from the first source that states it.
func groupResources(group yamlfile.Value) declared {
	amounts := declared{}
	for name, amount := range group.Get("resources").Fields() {
		amounts.set(amount, name, math.Ceil(amount.Units()))
	}
	params := group.Get("rayStartParams")
	params.NoTypos("num-cpus", "num-gpus", "memory", "resources", "labels")
	if len(amounts) == 0 {
		amounts.setCustom(params.Get("resources"))
	}
	for key, param := range params.Fields() {
		if name := paramResource[key]; name != "" && param.Exists() {
			amounts.set(param, name, float64(param.Int(0)))
		}
	}
	containers := group.Need("template").Need("spec").Need("containers")
	if all := containers.Items(); len(all) > 0 {
		all[0].NoTypos("resources")
		amounts.setContainer(all[0].Get("resources"))
	} else {
		containers.Failf("expected at least the Ray container")
	}
	return amounts
}

var paramResource = map[string]string{"num-cpus": resources.CPU, "num-gpus": resources.GPU, "memory": resources.Memory}

// setCustom reads the start parameter "resources": JSON, quoted for a shell.
func (d declared) setCustom(param yamlfile.Value) {
	if !param.Exists() {
		return
	}
	var units map[string]float64
	text := strings.TrimSpace(param.Text())
	if len(text) < 2 || json.Unmarshal([]byte(strings.ReplaceAll(text[1:len(text)-1], `\`, "")), &units) != nil {
		param.Failf(`expected JSON inside a second pair of quotes, as in '"{\"name\": 1}"'`)
	}
	for _, name := range slices.Sorted(maps.Keys(units)) {
		d.set(param, name, units[name])
	}
}

func (d declared) setContainer(requirements yamlfile.Value) {
	requirements.NoTypos("limits", "requests")
	for _, source := range []string{"limits", "requests"} {
		for key, amount := range requirements.Get(source).Fields() {
			name := containerResource(key)
			if name == "" {
				continue
			}
			// No devices of one vendor leaves room for those of another.
			if units := math.Ceil(amount.Units()); units > 0 || !resources.IsAccelerator(name) {
				d.set(amount, name, units)
			}
		}
	}
}

// containerResource returns Ray's name for a Kubernetes resource, if it has one.
func containerResource(key string) string {
	switch {
	case key == "cpu":
		return resources.CPU
	case key == "memory":
		return resources.Memory
	case strings.HasSuffix(key, "gpu") || strings.HasPrefix(key, "nvidia.com/mig-"):
		return resources.GPU
	case key == "google.com/tpu":
		return "TPU"
	case key == "aws.amazon.com/neuroncore":
		return "neuron_cores"
	}
	return ""
}

// startLabels reads the start parameter "labels", as in "a=b,c=d". A shell
// expands it first, so whatever is not a plain label stays unknown.
func startLabels(param yamlfile.Value) resources.Labels {
	var labels resources.Labels
	for pair := range strings.SplitSeq(strings.Trim(param.Text(), `"' `), ",") {
		key, value, found := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if !found || resources.CheckLabel(key, value) != nil || resources.IsRule(key) {
			continue
		}
		if labels == nil {
			labels = resources.Labels{}
		}
		labels[key] = value
	}
	return labels
}
