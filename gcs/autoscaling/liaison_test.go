package autoscaling

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

type units = map[string]float64

var (
	cpuType = resources.NodeType{Name: "cpu", Max: 2, Resources: resources.MustVector(units{"CPU": 4})}
	gpuType = resources.NodeType{Name: "gpu", Max: 9, Resources: resources.MustVector(units{"CPU": 16, "GPU": 1})}
	known   = resources.Cluster{Types: []resources.NodeType{cpuType, gpuType}}
	cpuOnly = resources.Where{Hardware: resources.WithoutAccelerators}
	job     = id.NthJob(1)
)

// world is a scheduler whose raylets never answer, and its liaison.
type world struct {
	t       *testing.T
	core    *scheduler.Scheduler
	now     time.Time
	liaison *Liaison
	cluster resources.Cluster
	queued  map[id.Node][]*raypb.ResourceDemand
	// constraint is the user's request_resources.
	constraint []*autoscalerpb.ClusterResourceConstraint
	advised    []id.Job
	serial     int
}

func newWorld(t *testing.T, cluster resources.Cluster, reserved bool) *world {
	config := scheduler.DefaultConfig()
	config.Policy.ReserveGPUNodes = reserved
	w := &world{t: t, now: time.Unix(1e9, 0), liaison: NewLiaison(), cluster: cluster}
	w.core = scheduler.New(config, w.now)
	w.core.AddJob(scheduler.Job{ID: job, Namespace: "space"})
	return w
}

func (w *world) newID(size int) string {
	w.serial++
	return fmt.Sprintf("%0*d", size, w.serial)
}

func (w *world) join(t resources.NodeType) id.Node {
	node := id.Node(w.newID(id.NodeSize))
	w.core.AddNode(scheduler.Node{ID: node, Type: t.Name, Total: t.Resources})
	return node
}

func (w *world) submit(count int, amounts units, where resources.Where) {
	for range count {
		request := resources.Request{Resources: resources.MustVector(amounts), Where: where}
		if err := w.core.SubmitTask(scheduler.Work{ID: w.newID(32), Job: job, Request: request}); err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) group(strategy resources.Strategy, bundles ...resources.Bundle) {
	work := &scheduler.Work{Kind: scheduler.GroupKind, ID: w.newID(id.GroupSize), Job: job}
	if _, err := w.core.CreateGroup(scheduler.Group{Work: work, Asked: resources.GroupRequest{Strategy: strategy, Bundles: bundles}}); err != nil {
		w.t.Fatal(err)
	}
}

func bundle(amounts units, where resources.Where) resources.Bundle {
	return resources.Bundle{Resources: resources.MustVector(amounts), Where: where}
}

func (w *world) demand() Demand {
	w.core.Step()
	return NewDemand(w.core.Freeze()(), w.queued)
}

// brief starts a round, in which every node calls itself idle.
func (w *world) brief() *autoscalerpb.ClusterResourceState {
	d := w.demand()
	state := &autoscalerpb.ClusterResourceState{ClusterResourceConstraints: w.constraint}
	for _, n := range d.Nodes {
		state.NodeStates = append(state.NodeStates, &autoscalerpb.NodeState{
			NodeId: []byte(n.ID), InstanceId: "i", RayNodeTypeName: n.Type, Status: autoscalerpb.NodeStatus_IDLE, IdleDurationMs: 1e6,
		})
	}
	w.advised = append(w.advised, w.liaison.Brief(state, d, w.cluster)...)
	return state
}

// expect starts a round, and checks all that it asks for and which nodes it holds on to.
func (w *world) expect(want ...string) *autoscalerpb.ClusterResourceState {
	w.t.Helper()
	state := w.brief()
	var got []string
	for _, c := range state.ClusterResourceConstraints {
		got = append(got, describe("nodes", c.ResourceRequests)...)
	}
	got = append(got, describe("tasks", state.PendingResourceRequests)...)
	for _, gang := range state.PendingGangResourceRequests {
		var bundles []string
		for _, request := range gang.BundleSelectors[0].ResourceRequests {
			bundles = append(bundles, resources.MustVector(request.ResourcesBundle).String())
		}
		got = append(got, "gang: "+strings.Join(bundles, " + "))
	}
	for _, node := range state.NodeStates {
		if node.Status != autoscalerpb.NodeStatus_IDLE {
			got = append(got, "keep "+node.RayNodeTypeName)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the brief has %q, not %q", got, want)
	}
	return state
}

func describe(kind string, requests []*autoscalerpb.ResourceRequestByCount) (lines []string) {
	for _, r := range requests {
		lines = append(lines, fmt.Sprintf("%s: %d x %s", kind, r.Count, resources.MustVector(r.Request.ResourcesBundle)))
	}
	return lines
}

func (w *world) launches(nodeType string) {
	w.liaison.Hear(&autoscalerpb.AutoscalingState{PendingInstanceRequests: []*autoscalerpb.PendingInstanceRequest{{RayNodeTypeName: nodeType, Count: 1}}})
}

func (w *world) expectRefused(count int, report *autoscalerpb.AutoscalingState) {
	w.t.Helper()
	heard := w.liaison.Hear(report)
	if got := len(heard.InfeasibleResourceRequests) + len(heard.InfeasibleGangResourceRequests); got != count {
		w.t.Fatalf("%d needs are refused, not %d: %v", got, count, heard)
	}
}

func TestCPUWorkGetsCPUNodesUpToTheirMaximum(t *testing.T) {
	for name, where := range map[string]resources.Where{"marked": cpuOnly, "reserved": {}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, known, name == "reserved")
			w.join(gpuType)
			w.submit(3, units{"CPU": 1}, where)
			w.expect("nodes: 1 x 4 CPU")
			w.submit(1000, units{"CPU": 1}, where)
			w.expect("nodes: 2 x 4 CPU")
			w.expectRefused(0, nil)
			w.join(cpuType)
			w.expect("nodes: 1 x 4 CPU")
			w.join(cpuType)
			w.expect()
			w.expectRefused(1, nil)
		})
	}
}

func TestOrdersStayWithinMaxWorkers(t *testing.T) {
	w := newWorld(t, resources.Cluster{Types: known.Types, MaxWorkers: 2}, true)
	w.join(gpuType)
	w.submit(100, units{"CPU": 1}, resources.Where{})
	w.expect("nodes: 1 x 4 CPU")
}

func TestAGroupIsOrderedWholeAndKeepsItsFirstNode(t *testing.T) {
	w, whole := newWorld(t, known, false), bundle(units{"CPU": 4}, cpuOnly)
	w.group(resources.Pack, whole, whole, whole)
	w.expect()
	w.expectRefused(1, nil)
	w.group(resources.Pack, whole, whole, bundle(units{"GPU": 1}, resources.Where{}))
	w.expect("nodes: 2 x 4 CPU", "gang: 1 GPU")
	w.join(cpuType)
	w.expect("nodes: 1 x 4 CPU", "gang: 1 GPU", "keep cpu")
}

func TestUnknownTypesGiveOnlyTheFirstNode(t *testing.T) {
	w := newWorld(t, resources.Cluster{}, false)
	w.join(gpuType)
	w.submit(9, units{"CPU": 3}, cpuOnly)
	w.submit(9, units{"CPU": 2}, cpuOnly)
	w.expect("nodes: 1 x 3 CPU")
	w.launches("cpu")
	w.join(cpuType)
	w.expect()
	w.core.SetTime(w.now.Add(10 * time.Second))
	w.expect()
	w.expect()
	if !slices.Equal(w.advised, []id.Job{job}) {
		t.Errorf("advised %v", w.advised)
	}
}

func TestARefusedOrderLetsTheNextPass(t *testing.T) {
	w := newWorld(t, resources.Cluster{}, false)
	w.submit(1, units{"CPU": 99}, cpuOnly)
	w.submit(1, units{"CPU": 1}, cpuOnly)
	state := w.expect("nodes: 1 x 99 CPU")
	w.expectRefused(1, &autoscalerpb.AutoscalingState{InfeasibleClusterResourceConstraints: state.ClusterResourceConstraints})
	w.expect("nodes: 1 x 1 CPU")
	w.expectRefused(1, nil)
}

func TestAnOrderThatBroughtAGPUNodeIsNotRepeated(t *testing.T) {
	for name, cluster := range map[string]resources.Cluster{"stale types": known, "unknown types": {}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, cluster, false)
			w.submit(1, units{"CPU": 4}, cpuOnly)
			w.expect("nodes: 1 x 4 CPU")
			w.launches("gpu")
			node := w.join(gpuType)
			w.expect()
			w.core.RemoveNode(node, "it was idle", nil)
			w.expect()
			w.expectRefused(1, nil)
		})
	}
}

func TestAGPUNodeThatWasComingAnywayIsNoLesson(t *testing.T) {
	w := newWorld(t, known, false)
	w.expect()
	w.launches("gpu")
	w.submit(1, units{"CPU": 4}, cpuOnly)
	w.expect("nodes: 1 x 4 CPU")
	w.launches("gpu")
	w.join(gpuType)
	w.expect("nodes: 1 x 4 CPU")
}

func TestOrdersTakeTurnsWithRequestResources(t *testing.T) {
	w := newWorld(t, known, false)
	w.join(gpuType)
	w.constraint = []*autoscalerpb.ClusterResourceConstraint{{ResourceRequests: []*autoscalerpb.ResourceRequestByCount{
		{Count: 1, Request: &autoscalerpb.ResourceRequest{ResourcesBundle: units{"GPU": 1}}},
	}}}
	w.submit(1, units{"CPU": 4}, cpuOnly)
	for range 2 {
		w.expect("nodes: 1 x 1 GPU")
		w.expect("nodes: 1 x 4 CPU", "keep gpu")
	}
}

func TestRulesBecomeWhatTheAutoscalerUnderstands(t *testing.T) {
	w := newWorld(t, known, false)
	w.join(cpuType)
	w.submit(3, units{"CPU": 1}, resources.Where{Apart: "db", Boost: 5})
	w.submit(2, units{"CPU": 2}, resources.Where{Together: "pair"})
	w.submit(1, units{"CPU": 1}, resources.Where{Hardware: resources.WithAccelerators})
	state := w.expect("tasks: 2 x 1 CPU", "tasks: 1 x 1 CPU, 0.0001 GPU")
	apart := state.PendingResourceRequests[0].Request
	if _, marked := state.NodeStates[0].DynamicLabels[apart.PlacementConstraints[0].AntiAffinity.LabelName]; !marked || apart.LabelSelectors != nil {
		t.Errorf("%v does not keep off %v", apart, state.NodeStates[0])
	}
	w.expectRefused(2, &autoscalerpb.AutoscalingState{InfeasibleResourceRequests: []*autoscalerpb.ResourceRequest{apart}})
}

func TestATaskOnItsWayToUsIsCountedOnce(t *testing.T) {
	w := newWorld(t, known, false)
	where := resources.Where{Boost: 1}
	w.queued = map[id.Node][]*raypb.ResourceDemand{"node": {{
		Shape: units{"CPU": 1}, LabelSelectors: []*raypb.LabelSelector{wire.Selector(where.Full())}, NumInfeasibleRequestsQueued: 1, BacklogSize: 4,
	}}}
	w.expect("tasks: 5 x 1 CPU")
	w.submit(1, units{"CPU": 1}, where)
	w.expect("tasks: 5 x 1 CPU")
	if shown := w.demand().Tasks(); len(shown) != 1 || shown[0].Count != 5 || shown[0].Request.LabelSelectors != nil {
		t.Errorf("ray status would show %v", shown)
	}
}
