package leader

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// restore rebuilds the leader's memory from the store.
func (l *Leader) restore(v store.View) error {
	if l.cluster = store.Clusters.Get(v, store.ClusterKey); l.cluster == nil {
		l.found()
	} else {
		l.hearsay.informed = l.now.Add(autoscalerRound)
	}
	l.clusterID = l.cluster.Id
	stored, err := records.Load(v)
	if err == nil {
		config := l.config.Scheduler
		config.Epoch = l.Journal.Term()
		l.core, err = scheduler.Restore(config, l.now, stored)
	}
	if err != nil {
		return fmt.Errorf("the stored state is damaged: %w", err)
	}
	for row := range store.Jobs.All(v) {
		l.jobs[id.Job(row.Data.JobId)] = row
	}
	for row := range store.Groups.All(v) {
		l.groups[id.Group(row.Id)] = &group{spec: row.Spec, wasReady: row.Ready != 0}
	}
	for row := range store.Actors.All(v) {
		a := &actor{data: row.Data, task: store.ActorSpecs.Get(v, row.Data.ActorId).GetTask()}
		l.actors[id.Actor(row.Data.ActorId)] = a
		if !row.Released {
			l.watchOwner(id.Actor(row.Data.ActorId), a)
		}
	}
	for _, lease := range stored.Leases {
		if lease.Work.Kind == scheduler.TaskKind {
			l.tasks[lease.ID] = &task{node: lease.Node, selector: lease.Where.Full()}
		}
	}
	for row := range store.Subscriptions.All(v) {
		l.Broker.Subscribe(string(row.SubscriberId), id.Worker(row.WorkerId), topicOf(row))
	}
	for row := range store.Sinks.All(v) {
		l.restoreSink(row)
	}
	if err := l.restoreNodes(v); err != nil {
		return err
	}
	l.restoreWorkers(v)
	return nil
}

func (l *Leader) restoreNodes(v store.View) error {
	rows := slices.SortedFunc(store.Nodes.All(v), func(a, b *logpb.Node) int { return cmp.Compare(a.Info.EndTimeMs, b.Info.EndTimeMs) })
	for _, row := range rows {
		if row.Info.State == raypb.GcsNodeInfo_DEAD {
			l.nodes.dead = append(l.nodes.dead, id.Node(row.Info.NodeId))
			continue
		}
		n, err := l.connectNode(row)
		if err != nil {
			return err
		}
		if row.Drain != nil {
			l.core.DrainNode(n.id, false)
		}
		l.then(n.raylet.AnnounceLeader)
	}
	return nil
}

func (l *Leader) restoreWorkers(v store.View) {
	rows := slices.SortedFunc(store.Workers.All(v), func(a, b *raypb.WorkerTableData) int { return cmp.Compare(a.EndTimeMs, b.EndTimeMs) })
	for _, row := range rows {
		if row.IsAlive {
			l.trackWorker(row)
		} else {
			l.deadWorkers = append(l.deadWorkers, id.Worker(row.WorkerAddress.WorkerId))
		}
	}
}
