package clusterfile_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
	"github.com/raysched/raysched/resources/yamlfile"
)

const (
	kubeRaySample  = "../../examples/clusters/raycluster.yaml"
	launcherSample = "../../examples/clusters/cluster-launcher.yaml"

	pod         = "template: {spec: {containers: [{name: ray}]}}"
	clusterSpec = "{headGroupSpec: {resources: {CPU: 3}, " + pod + "}}"
	rayCluster  = "{kind: RayCluster, spec: " + clusterSpec + "}"
)

// worker returns a RayCluster whose one worker group, on line 5, has these fields.
func worker(fields string) string {
	return "kind: RayCluster\nspec:\n  headGroupSpec: {" + pod + "}\n  workerGroupSpecs:\n    - {groupName: w, " + fields + "}"
}

func container(requirements string) string {
	return "template: {spec: {containers: [{resources: {" + requirements + "}}, {resources: {limits: {cpu: 99}}}]}}"
}

// launcher returns a config whose one worker type, on line 4, has these fields.
func launcher(fields string) string {
	return "head_node_type: h\navailable_node_types:\n  h: {}\n  w: {" + fields + "}\n"
}

func summary(t resources.NodeType) string {
	text := fmt.Sprintf("%s %d (%d-%d) idle %s: %s", t.Name, t.Count, t.Min, t.Max, t.IdleTimeout, t.Resources)
	for _, name := range t.Absent {
		text += ", no " + name
	}
	return text
}

func TestSamples(t *testing.T) {
	for _, c := range []struct {
		path       string
		maxWorkers int
		want       []string
	}{
		{kubeRaySample, 0, []string{
			"headgroup 1 (1-1) idle 2m0s: 8.0 GiB memory, no CPU",
			"gpu 1 (0-4) idle 2m0s: 44 CPU, 4 GPU, 1 accelerator_type:A100, 320 GiB memory",
			"cpu-highmem 0 (0-6) idle 2m0s: 30 CPU, 480 GiB memory",
		}},
		{launcherSample, 8, []string{
			"head 1 (1-1) idle 5m0s: no resources, no CPU",
			"gpu 1 (1-4) idle 5m0s: 48 CPU, 4 GPU, 1 accelerator_type:A10G",
			"cpu-highmem 0 (0-6) idle 5m0s: 32 CPU, 224 GiB memory",
			"cpu-spot 0 (0-8) idle 5m0s: no resources",
		}},
	} {
		cluster, err := clusterfile.Load(c.path)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for i, nodeType := range cluster.Types {
			got = append(got, summary(nodeType))
			if nodeType.Complete || nodeType.Head != (i == 0) {
				t.Errorf("%s: Complete is %t and Head is %t", nodeType.Name, nodeType.Complete, nodeType.Head)
			}
		}
		if !slices.Equal(got, c.want) || cluster.MaxWorkers != c.maxWorkers {
			t.Errorf("%s: at most %d workers of\n%s", c.path, cluster.MaxWorkers, strings.Join(got, "\n"))
		}
	}
	if _, err := clusterfile.Load("absent.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}

// readings maps files to the summary of their last type.
var readings = []struct{ source, want string }{
	{"node_types: [{name: a, resources: {}}]\nwork: [1]", "a 1 (1-1) idle 1m0s: no resources"},
	{"node_types: [{name: a, count: 0, resources: {CPU: 1500m}}]", "a 0 (0-0) idle 1m0s: 1.5 CPU"},
	{"node_types: [{name: a, max: 5, idle_timeout: 10, resources: {}}]", "a 0 (0-5) idle 10s: no resources"},
	{"node_types: [{name: a, min: 2, max: 1e9, resources: {}}]", "a 2 (2-100000) idle 1m0s: no resources"},
	{"node_types: [{name: a, min: 2, count: 3, resources: {}}]", "a 3 (2-3) idle 1m0s: no resources"},
	{"node_types:\n- &a {name: a, resources: {GPU: 2}}\n- {<<: *a, name: b, labels: {ray.io/accelerator-type: T4}}",
		"b 1 (1-1) idle 1m0s: 2 GPU, 1 accelerator_type:T4"},

	{"kind: Secret\n---\n---\n- 1\n---\n" + rayCluster + "\n---\nkind: RayJob", "headgroup 1 (1-1) idle 1m0s: 3 CPU"},
	{"kind: List\nitems: [{kind: Pod}, " + rayCluster + "]", "headgroup 1 (1-1) idle 1m0s: 3 CPU"},
	{"kind: RayJob\nspec: {rayClusterSpec: " + clusterSpec + "}", "headgroup 1 (1-1) idle 1m0s: 3 CPU"},
	{"kind: RayService\nspec: {rayClusterConfig: " + clusterSpec + "}", "headgroup 1 (1-1) idle 1m0s: 3 CPU"},
	{worker(pod), "w 0 (0-100000) idle 1m0s: no resources"},
	{worker("replicas: 9, minReplicas: 1, maxReplicas: 3, numOfHosts: 4, idleTimeoutSeconds: 5, " + pod), "w 12 (4-12) idle 5s: no resources"},
	{worker("replicas: 2, minReplicas: 1, maxReplicas: 3, suspend: true, " + pod), "w 0 (0-3) idle 1m0s: no resources"},
	{worker("maxReplicas: 1, " + container("requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 2500m, nvidia.com/gpu: 0, amd.com/gpu: 2, google.com/tpu: 4}")),
		"w 0 (0-1) idle 1m0s: 3 CPU, 2 GPU, 4 TPU, 1.0 GiB memory"},
	{worker(`maxReplicas: 1, rayStartParams: {num-cpus: "5", num-gpus: "0", resources: '"{\"a\": 2}"'}, ` + container("limits: {cpu: 1, nvidia.com/gpu: 1}")),
		"w 0 (0-1) idle 1m0s: 5 CPU, 2 a, no GPU"},
	{worker(`maxReplicas: 1, resources: {CPU: 500m, b: "1"}, rayStartParams: {num-cpus: "5", num-gpus: "1", resources: '"{\"a\": 2}"'}, ` + pod),
		"w 0 (0-1) idle 1m0s: 1 CPU, 1 GPU, 1 b"},

	{launcher(""), "w 0 (0-2) idle 5m0s: no resources"},
	{launcher("max_workers: 9, resources: {GPU: 0}") + "max_workers: 0\nidle_timeout_minutes: 0.5", "w 0 (0-0) idle 30s: no resources, no GPU"},
	{"head_node_type: h\navailable_node_types: {h: {min_workers: 1, max_workers: 2}}", "h 2 (2-3) idle 5m0s: no resources"},
	{"provider: {type: aws}", "ray.worker.default 0 (0-2) idle 5m0s: no resources"},
	{"provider: {type: local, worker_ips: [a, b, c]}", "ray.worker.default 3 (3-3) idle 5m0s: no resources"},
}

func lastType(t *testing.T, source string) resources.NodeType {
	t.Helper()
	cluster, err := clusterfile.Parse("f.yaml", []byte(source))
	if err != nil {
		t.Fatalf("%s\n%v", source, err)
	}
	return cluster.Types[len(cluster.Types)-1]
}

func TestReadings(t *testing.T) {
	for _, c := range readings {
		if got := summary(lastType(t, c.source)); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.source, got, c.want)
		}
	}
}

func TestScenarioTypesAreComplete(t *testing.T) {
	got := lastType(t, "node_types: [{name: a, boot: 2m, resources: {CPU: 1}}]")
	if !got.Complete || got.Boot.Minutes() != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestLabels(t *testing.T) {
	w := lastType(t, worker(`labels: {a: top}, rayStartParams: {labels: "a=param,b=param,c=$ZONE"}, resources: {"accelerator_type:T4": 1}, `+pod))
	if got, want := fmt.Sprint(w.Labels), "map[a:top ray.io/accelerator-type:T4 ray.io/node-group:w]"; got != want {
		t.Errorf("the autoscaler sees %s, want %s", got, want)
	}
	if got, want := fmt.Sprint(w.NodeLabels()), "map[a:top b:param ray.io/accelerator-type:T4 ray.io/node-group:w]"; got != want {
		t.Errorf("a node has %s, want %s", got, want)
	}
}

var mistakes = []struct{ source, want string }{
	{"just words", "f.yaml:1: found no cluster"},
	{"work: []\nnodeTypes: []", `f.yaml:2: unknown field "nodeTypes"; did you mean "node_types"?`},
	{"kind: Raycluster", `did you mean "RayCluster"?`},
	{"kind: RayJob\nspec: {clusterSelector: {a: b}}", "has no spec.rayClusterSpec"},
	{rayCluster + "\n---\n" + rayCluster, "f.yaml:3: spec: a second cluster, after the one on line 1"},

	{"node_types: []", "at least one node type"},
	{"node_types: {a: 1}", "expected a list, found a mapping"},
	{"node_types:\n- name: a", `f.yaml:2: node_types: the field "resources" is missing`},
	{"node_types:\n- name: a\n  resoucres: {}", `f.yaml:3: unknown field "resoucres"; did you mean "resources"?`},
	{"node_types:\n- {name: a, resources: {cpu: 1}}", `did you mean "CPU"?`},
	{"node_types:\n- {name: a, resources: {}}\n- {name: a, resources: {}}", `f.yaml:3: node_types: the name "a" is already used on line 2`},
	{`node_types: [{name: "a\nb", resources: {}}]`, "printable characters"},
	{"node_types: [{name: a, min: 3, max: 2, resources: {}}]", "min: 3 is above max, 2"},
	{"node_types: [{name: a, count: 3, max: 2, resources: {}}]", "count: 3 is above max, 2"},
	{"node_types: [{name: a, count: 1, min: 2, resources: {}}]", "count: 1 is below min, 2"},
	{"node_types: [{name: a, count: 1e12, resources: {}}]", "limit of 100000 nodes"},

	{"kind: RayCluster\nspec: {}", `f.yaml:2: spec: the field "headGroupSpec" is missing`},
	{worker("replicas: 1"), `f.yaml:5: workerGroupSpecs: the field "template" is missing`},
	{worker("template: {spec: {containers: []}}"), "at least the Ray container"},
	{worker("maxReplica: 1, " + pod), `f.yaml:5: unknown field "maxReplica"; did you mean "maxReplicas"?`},
	{worker("minReplicas: 2, maxReplicas: 1, " + pod), "2 is above maxReplicas, 1"},
	{worker("replicas: 1e9, numOfHosts: 1e12, " + pod), "limit of 100000 nodes"},
	{worker(`rayStartParams: {resources: '{"a": 1}'}, ` + pod), "f.yaml:5: resources: expected JSON inside a second pair of quotes"},
	{worker(`rayStartParams: {num-cpus: "1.5"}, ` + pod), "num-cpus: expected a whole number"},
	{worker(container("limits: {memory: 8GB}")), "f.yaml:5: memory: expected an amount"},

	{"available_node_types: {h: {}}", `the field "head_node_type" is missing`},
	{"head_node_type: haed\navailable_node_types: {head: {}}", `f.yaml:1: head_node_type: there is no node type "haed"; did you mean "head"?`},
	{launcher("min_workers: 3, max_workers: 5"), "f.yaml:4: min_workers: the types' minimums add up"},
	{launcher("min_workers: 2, max_workers: 1"), "2 is above max_workers, 1"},
	{launcher("resources: {CPU: -1}"), "f.yaml:4: CPU: the amount -1 is negative"},
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes {
		if _, err := clusterfile.Parse("f.yaml", []byte(c.source)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %v\nwant %s", c.source, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range []string{kubeRaySample, launcherSample} {
		sample, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(sample)
	}
	for _, c := range slices.Concat(readings, mistakes) {
		f.Add([]byte(c.source))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		cluster, err := clusterfile.Parse("f.yaml", data)
		if _, placed := errors.AsType[*yamlfile.Error](err); placed == (len(cluster.Types) > 0) {
			t.Fatalf("got %d types and the error %v", len(cluster.Types), err)
		}
		for _, nodeType := range cluster.Types {
			if !slices.IsSorted([]int{0, nodeType.Min, nodeType.Count, nodeType.Max, clusterfile.MaxNodes}) {
				t.Errorf("counts out of order: %s", summary(nodeType))
			}
		}
	})
}
