package autoscaling

import (
	"slices"
	"sync"
	"time"

	"github.com/raysched/raysched/proto/autoscalerpb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Liaison follows the rounds of one autoscaler, in each of which it reads a brief and
// then reports. It is for any goroutine.
type Liaison struct {
	mu      sync.Mutex
	lessons lessons
	round   round
	report  *autoscalerpb.AutoscalingState
	// advised are the live jobs that have been told why they get no more nodes.
	advised map[id.Job]bool
}

// round is what the last brief said.
type round struct {
	now    time.Time
	marks  marks
	orders []order
	// ordered are the needs that the orders are for.
	ordered []*need
	// passed says that the user's request_resources took the orders' place.
	passed bool
	// fresh says that no node was on its way, which could have met an order.
	fresh bool
	// sent has the requests that stood for each need, and withheld the needs that
	// no node can be had for.
	sent     map[*need][]*autoscalerpb.ResourceRequest
	withheld []*need
}

// NewLiaison returns one that has heard no report.
func NewLiaison() *Liaison {
	return &Liaison{lessons: lessons{bySubject: map[string]*lesson{}, accelerated: map[string]bool{}}}
}

// Brief puts the demand into a state that has the nodes and the user's constraint, if
// any. cluster has the node types if they are known. It returns the jobs that should
// now be given [Advice].
func (l *Liaison) Brief(state *autoscalerpb.ClusterResourceState, d Demand, cluster resources.Cluster) []id.Job {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lessons.review(d.Snapshot, cluster)
	layout := newLayout(d.Snapshot)
	pieces, wishes := split(d, layout)
	var bought purchase
	switch {
	case len(wishes) == 0:
	case len(cluster.Types) > 0:
		bought = l.buyByType(d.Snapshot, wishes, cluster)
	default:
		bought = l.buyBlindly(d.Snapshot, wishes)
	}
	// The autoscaler takes one constraint, and meets all of it or none. What it has
	// launched stays launched, so the orders and the user's can take turns.
	shared := len(bought.orders) > 0 && len(state.ClusterResourceConstraints) > 0
	l.round = round{
		now: d.Now, marks: layout.marks, orders: bought.orders, ordered: bought.ordered, passed: shared && !l.round.passed,
		fresh: l.allHaveJoined(layout.marks), sent: map[*need][]*autoscalerpb.ResourceRequest{},
	}
	l.round.describe(state, d, pieces, bought.served)
	for _, node := range state.NodeStates {
		node.DynamicLabels = layout.marks[id.Node(node.NodeId)]
		if node.Status == autoscalerpb.NodeStatus_IDLE && (bought.Needs(id.Node(node.NodeId)) || shared && !l.round.passed) {
			node.Status, node.IdleDurationMs = autoscalerpb.NodeStatus_RUNNING, 0
		}
	}
	return l.toAdvise(state, d, bought.stinted)
}

// allHaveJoined reports whether as many nodes are new since the last brief as the last
// report had on their way.
func (l *Liaison) allHaveJoined(live marks) bool {
	left := 0
	for _, count := range coming(l.report) {
		left += count
	}
	for node := range live {
		if l.round.marks[node] == nil {
			left--
		}
	}
	return left <= 0
}

func coming(report *autoscalerpb.AutoscalingState) map[string]int {
	counts := map[string]int{}
	for _, launch := range report.GetPendingInstanceRequests() {
		counts[launch.RayNodeTypeName] += int(launch.Count)
	}
	for _, instance := range report.GetPendingInstances() {
		counts[instance.RayNodeTypeName]++
	}
	return counts
}

// describe writes the demand. Orders go as a constraint, because the autoscaler meets
// that before any demand, and without taking room from it.
func (r *round) describe(state *autoscalerpb.ClusterResourceState, d Demand, pieces map[*need][]piece, served map[*need]bool) {
	for _, n := range d.needs {
		isServed, wished := served[n]
		switch {
		case !isServed && (wished || pieces[n] == nil):
			r.withheld = append(r.withheld, n)
		case pieces[n] == nil:
		case n.group != nil:
			r.sent[n] = oneByOne(pieces[n])
			state.PendingGangResourceRequests = append(state.PendingGangResourceRequests, n.gang(r.sent[n]))
		default:
			counted := pieces[n][0].counted()
			r.sent[n] = []*autoscalerpb.ResourceRequest{counted.Request}
			state.PendingResourceRequests = append(state.PendingResourceRequests, counted)
		}
	}
	if len(r.orders) > 0 && !r.passed {
		constraint := &autoscalerpb.ClusterResourceConstraint{}
		for _, o := range r.orders {
			constraint.ResourceRequests = append(constraint.ResourceRequests, o.counted())
		}
		state.ClusterResourceConstraints = []*autoscalerpb.ClusterResourceConstraint{constraint}
	}
}

// Advice is for a job whose work might get more nodes if their types were known.
const Advice = "work that must stay off GPU nodes waits for room, and no further node is asked for: " +
	"at its type's maximum, the autoscaler would launch a GPU node instead. " +
	"Give raysched the cluster's config (`serve --cluster`, or `run --node-types`), and it asks for as many as the config allows."

func (l *Liaison) toAdvise(state *autoscalerpb.ClusterResourceState, d Demand, stinted []*need) (jobs []id.Job) {
	// A head node with no autoscaling config has a monitor too, but no typed workers.
	launched := func(n *autoscalerpb.NodeState) bool { return n.InstanceId != "" && n.RayNodeTypeName != "" }
	if !slices.ContainsFunc(state.NodeStates, launched) {
		return nil
	}
	advised := map[id.Job]bool{}
	for job := range l.advised {
		if d.Jobs[job] != nil && !d.Jobs[job].Finished {
			advised[job] = true
		}
	}
	for _, n := range stinted {
		if job := n.first.Job; job != "" && !advised[job] && d.Now.Sub(n.first.Since) >= diagnosis.TellWaitingAfter {
			advised[job], jobs = true, append(jobs, job)
		}
	}
	l.advised = advised
	return jobs
}
