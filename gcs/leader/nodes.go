package leader

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// deadNodesKept is how many dead nodes stay listed.
const deadNodesKept = 1000

type nodeTable struct {
	live      map[id.Node]*node
	byAddress map[string]*node
	demanding map[*node]struct{} // that have tasks queued
	dead      []id.Node          // oldest first
	// demandChanged says that raylets' queues have changed since the watcher last looked.
	demandChanged bool
}

func newNodeTable() nodeTable {
	return nodeTable{live: map[id.Node]*node{}, byAddress: map[string]*node{}, demanding: map[*node]struct{}{}}
}

type node struct {
	id      id.Node
	row     *logpb.Node
	raylet  *outbound.Raylet
	workers map[id.Worker]*raypb.WorkerTableData
	// These say how likely the node is to queue tasks.
	inUse, hasWorkers, hasDriver atomic.Bool
	// reaches is the address by which the node reaches us.
	reaches string
	demand  nodeDemand
}

// RegisterNode admits a node. One that has been declared dead stays dead.
func (l *Leader) RegisterNode(ctx context.Context, info *raypb.GcsNodeInfo) error {
	record, err := records.Node(info)
	if err == nil && (info.NodeManagerAddress == "" || info.NodeManagerPort <= 0 || info.NodeManagerPort > 65535) {
		err = fmt.Errorf("%q is not an address for the node's raylet", outbound.RayletAddress(info))
	}
	if err == nil && info.State != raypb.GcsNodeInfo_ALIVE {
		err = errors.New("a node must be alive to register")
	}
	if err != nil {
		return &Refusal{err}
	}
	return l.do(ctx, func() error {
		if l.nodes.live[record.ID] != nil || slices.Contains(l.nodes.dead, record.ID) {
			return nil
		}
		if old := l.nodes.byAddress[outbound.RayletAddress(info)]; old != nil {
			l.removeNode(old, unexpectedDeath("another raylet has taken its address"))
		}
		if info.IsHeadNode {
			l.removeHead()
		}
		n, err := l.connectNode(&logpb.Node{Info: info})
		if err != nil {
			return err
		}
		l.core.AddNode(record)
		l.askVersions(n)
		l.saveNode(n.row)
		l.History.Add(l.now, TopicJoined, "node "+record.Title()+" joined")
		l.config.Logger.Debug("node joined", "node", record.Title(), "resources", record.Total)
		return nil
	})
}

// removeHead makes way for a new head node. Ray's tools expect one, and the old one
// has most likely died unnoticed.
func (l *Leader) removeHead() {
	for _, n := range l.nodes.live {
		if n.row.Info.IsHeadNode {
			l.removeNode(n, unexpectedDeath("a new head node has replaced it"))
		}
	}
}

func (l *Leader) connectNode(row *logpb.Node) (*node, error) {
	n := &node{id: id.Node(row.Info.NodeId), row: row, workers: map[id.Worker]*raypb.WorkerTableData{}}
	var err error
	if n.raylet, err = l.caller.Raylet(row.Info, func() { l.post(func() { l.core.DoubtNode(n.id) }) }); err != nil {
		return nil, err
	}
	l.nodes.live[n.id], l.nodes.byAddress[outbound.RayletAddress(row.Info)] = n, n
	l.Relay.Admit(n.id)
	n.raylet.Watch(l.config.Health, outbound.Watcher{
		Interval:  func() time.Duration { return l.pollInterval(n) },
		Load:      l.loadReporter(n),
		Reachable: func(reachable bool) { l.post(func() { l.core.SetReachable(n.id, reachable) }) },
		Dead: func(cause error) bool {
			if l.config.OthersReach(l.ctx, n.id) {
				l.config.Logger.Warn("only other replicas can reach a node, so it gets no new work", "node", outbound.RayletAddress(row.Info), "cause", cause)
				return false
			}
			l.post(func() { l.removeNode(n, n.deathBy(cause)) })
			return true
		},
	})
	return n, nil
}

func unexpectedDeath(cause string) *raypb.NodeDeathInfo {
	return &raypb.NodeDeathInfo{Reason: raypb.NodeDeathInfo_UNEXPECTED_TERMINATION, ReasonMessage: cause}
}

// deathBy explains why a node has stopped answering.
func (n *node) deathBy(cause error) *raypb.NodeDeathInfo {
	drain := n.row.Drain
	if drain.GetReason() == raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION && drain.DeadlineTimestampMs != 0 &&
		time.Now().UnixMilli() >= drain.DeadlineTimestampMs {
		return &raypb.NodeDeathInfo{Reason: raypb.NodeDeathInfo_AUTOSCALER_DRAIN_PREEMPTED, ReasonMessage: drain.ReasonMessage}
	}
	return unexpectedDeath(cause.Error())
}

func (l *Leader) saveNode(row *logpb.Node) {
	l.write(store.Nodes.Put(row))
	l.publishLiveness(records.Liveness(row.Info))
	l.publish(&raypb.PubMessage{
		ChannelType: raypb.ChannelType_GCS_NODE_INFO_CHANNEL, KeyId: row.Info.NodeId,
		InnerMessage: &raypb.PubMessage_NodeInfoMessage{NodeInfoMessage: row.Info},
	})
}

func (l *Leader) publishLiveness(liveness *raypb.GcsNodeAddressAndLiveness) {
	l.publish(&raypb.PubMessage{
		ChannelType: raypb.ChannelType_GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL, KeyId: liveness.NodeId,
		InnerMessage: &raypb.PubMessage_NodeAddressAndLivenessMessage{NodeAddressAndLivenessMessage: liveness},
	})
}

// UnregisterNode takes a node's word that it is shutting down.
func (l *Leader) UnregisterNode(ctx context.Context, nodeID id.Node, death *raypb.NodeDeathInfo) error {
	return l.do(ctx, func() error {
		if n := l.nodes.live[nodeID]; n != nil {
			l.removeNode(n, death)
		}
		return nil
	})
}

func (l *Leader) removeNode(n *node, death *raypb.NodeDeathInfo) {
	if l.nodes.live[n.id] != n {
		return
	}
	info := proto.CloneOf(n.row.Info)
	info.State, info.DeathInfo, info.EndTimeMs = raypb.GcsNodeInfo_DEAD, death, uint64(l.now.UnixMilli())
	l.saveNode(&logpb.Node{Info: info})
	delete(l.nodes.live, n.id)
	delete(l.nodes.byAddress, outbound.RayletAddress(info))
	delete(l.nodes.demanding, n)
	l.setReaches(n, "")
	if len(l.nodes.live) == 0 {
		l.resetPin()
	}
	if l.nodes.dead = append(l.nodes.dead, n.id); len(l.nodes.dead) > deadNodesKept {
		l.write(store.Nodes.Delete([]byte(l.nodes.dead[0])))
		l.nodes.dead = l.nodes.dead[1:]
	}
	n.raylet.Close()
	l.Relay.Forget(n.id)
	l.dropSubscribersOf(id.Worker(n.id))

	cause := describeDeath(death)
	l.core.RemoveNode(n.id, cause, death)
	for _, worker := range slices.Sorted(maps.Keys(n.workers)) {
		l.buryWorker(&raypb.WorkerTableData{WorkerAddress: n.workers[worker].WorkerAddress, ExitDetail: new("its node died: " + cause)}, n.workers[worker])
	}
	record, _ := records.Node(info) // it passed when it registered
	if death.GetReason() == raypb.NodeDeathInfo_UNEXPECTED_TERMINATION {
		l.then(func() { l.tell(TopicFailure, nil, fmt.Sprintf("node %s is dead: %s.", record.Title(), cause)) })
	} else {
		l.History.Add(l.now, TopicLeft, "node "+record.Title()+" left: "+cause)
		l.config.Logger.Debug("node left", "node", record.Title(), "cause", cause)
	}
}

func describeDeath(death *raypb.NodeDeathInfo) string {
	how := "it was shut down"
	switch death.GetReason() {
	case raypb.NodeDeathInfo_UNEXPECTED_TERMINATION:
		how = "it was terminated unexpectedly"
	case raypb.NodeDeathInfo_AUTOSCALER_DRAIN_PREEMPTED:
		how = "it was preempted"
	case raypb.NodeDeathInfo_AUTOSCALER_DRAIN_IDLE:
		how = "it was released for being idle"
	}
	if death.GetReasonMessage() == "" {
		return how
	}
	return how + " (" + resources.Printable(death.ReasonMessage) + ")"
}

// Raylet returns the connection to a live node, or nil.
func (l *Leader) Raylet(ctx context.Context, nodeID id.Node) (*outbound.Raylet, error) {
	return ask(ctx, l, func() *outbound.Raylet { return l.raylet(nodeID) })
}

func (l *Leader) raylet(nodeID id.Node) *outbound.Raylet {
	if n := l.nodes.live[nodeID]; n != nil {
		return n.raylet
	}
	return nil
}

// DrainNode asks a node to take no more work and then leave. One that is gone counts
// as having accepted: an idle raylet can leave before its answer arrives.
func (l *Leader) DrainNode(ctx context.Context, nodeID id.Node, drain *raypb.DrainRayletRequest) (*raypb.DrainRayletReply, error) {
	accepted := &raypb.DrainRayletReply{IsAccepted: true}
	raylet, err := l.Raylet(ctx, nodeID)
	if raylet == nil {
		return accepted, err
	}
	answer, err := raylet.Drain(ctx, drain)
	if err != nil {
		answer = &raypb.DrainRayletReply{RejectionReasonMessage: fmt.Sprintf("the node did not answer: %v", err)}
	}
	err = l.do(ctx, func() error {
		switch n := l.nodes.live[nodeID]; {
		case n == nil:
			answer = accepted
		case answer.IsAccepted:
			n.row = &logpb.Node{Info: n.row.Info, Drain: drain}
			l.write(store.Nodes.Put(n.row))
			l.core.DrainNode(nodeID, drain.Reason == raypb.DrainNodeReason_DRAIN_NODE_REASON_PREEMPTION)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// NodeConnected notes that a node has opened its stream of views, by way of an
// address. The returned function notes the stream's end.
func (l *Leader) NodeConnected(nodeID id.Node, address string) (ended func()) {
	with := func(do func(*node)) {
		l.post(func() {
			if n := l.nodes.live[nodeID]; n != nil {
				do(n)
			}
		})
	}
	with(func(n *node) { l.setReaches(n, address) })
	return func() { with(func(n *node) { n.raylet.LookNow() }) }
}

// ObserveNode takes in a node's view of itself.
func (l *Leader) ObserveNode(nodeID id.Node, view resources.View) {
	l.post(func() {
		if n := l.nodes.live[nodeID]; n != nil {
			n.inUse.Store(len(view.Used) > 0)
			l.core.ObserveNode(nodeID, view)
		}
	})
}

func (l *Leader) inspect(call scheduler.Inspect) {
	raylet := l.raylet(call.Node)
	answer := func(view *resources.View) { l.post(func() { l.core.NodeInspected(call, view) }) }
	if raylet == nil {
		l.caller.Go(func() { answer(nil) })
		return
	}
	l.then(func() { raylet.Inspect(answer) })
}

func (l *Leader) sweep(call scheduler.Sweep) {
	if raylet := l.raylet(call.Node); raylet != nil {
		l.then(func() {
			raylet.Sweep(call.Bundles, call.Workers, func() { l.post(func() { l.core.NodeSwept(call.Node) }) })
		})
	}
}
