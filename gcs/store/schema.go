package store

import (
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
)

// ClusterKey is the key of the one row in [Clusters].
var ClusterKey = []byte("cluster")

// PairKey returns the key in [Pairs] of a key, or of a prefix, in a namespace.
func PairKey(namespace, key []byte) []byte { return append(scoped(namespace), key...) }

// SubscriberKey returns the prefix in [Subscriptions] of one subscriber's rows.
func SubscriberKey(subscriber []byte) []byte { return scoped(subscriber) }

// The tables. Their names are stored.
var (
	Clusters = &Table[logpb.Cluster]{
		name: "cluster", unwrap: (*logpb.Row).GetCluster,
		key:  func(*logpb.Cluster) []byte { return ClusterKey },
		wrap: func(r *logpb.Cluster) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Cluster{Cluster: r}} },
	}
	Nodes = &Table[logpb.Node]{
		name: "node", unwrap: (*logpb.Row).GetNode,
		key:  func(r *logpb.Node) []byte { return r.Info.GetNodeId() },
		wrap: func(r *logpb.Node) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Node{Node: r}} },
	}
	Jobs = &Table[logpb.Job]{
		name: "job", unwrap: (*logpb.Row).GetJob,
		key:  func(r *logpb.Job) []byte { return r.Data.GetJobId() },
		wrap: func(r *logpb.Job) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Job{Job: r}} },
	}
	Pairs = &Table[logpb.Pair]{
		name: "pair", unwrap: (*logpb.Row).GetPair,
		key:  func(r *logpb.Pair) []byte { return PairKey(r.Namespace, r.Key) },
		wrap: func(r *logpb.Pair) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Pair{Pair: r}} },
	}
	ActorSpecs = &Table[logpb.ActorSpec]{
		name: "actor_spec", unwrap: (*logpb.Row).GetActorSpec,
		key:  func(r *logpb.ActorSpec) []byte { return r.Task.GetActorCreationTaskSpec().GetActorId() },
		wrap: func(r *logpb.ActorSpec) *logpb.Row { return &logpb.Row{Row: &logpb.Row_ActorSpec{ActorSpec: r}} },
	}
	Actors = &Table[logpb.Actor]{
		name: "actor", unwrap: (*logpb.Row).GetActor,
		key:  func(r *logpb.Actor) []byte { return r.Data.GetActorId() },
		wrap: func(r *logpb.Actor) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Actor{Actor: r}} },
		alias: func(r *logpb.Actor) []byte {
			return liveName(r.Data.GetState() != raypb.ActorTableData_DEAD, r.Data.GetRayNamespace(), r.Data.GetName())
		},
	}
	Groups = &Table[logpb.Group]{
		name: "group", unwrap: (*logpb.Row).GetGroup, key: (*logpb.Group).GetId,
		wrap: func(r *logpb.Group) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Group{Group: r}} },
		alias: func(r *logpb.Group) []byte {
			return liveName(r.State != uint32(raypb.PlacementGroupTableData_REMOVED), r.Namespace, r.Name)
		},
	}
	Leases = &Table[logpb.Lease]{
		name: "lease", unwrap: (*logpb.Row).GetLease, key: (*logpb.Lease).GetId,
		wrap: func(r *logpb.Lease) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Lease{Lease: r}} },
	}
	Sinks = &Table[logpb.Sink]{
		name: "sink", unwrap: (*logpb.Row).GetSink,
		key:  func(r *logpb.Sink) []byte { return r.Address.GetNodeId() },
		wrap: func(r *logpb.Sink) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Sink{Sink: r}} },
	}
	Subscriptions = &Table[logpb.Subscription]{
		name: "subscription", unwrap: (*logpb.Row).GetSubscription,
		key: func(r *logpb.Subscription) []byte { return scoped(r.SubscriberId, []byte{byte(r.Channel)}, r.Key) },
		wrap: func(r *logpb.Subscription) *logpb.Row {
			return &logpb.Row{Row: &logpb.Row_Subscription{Subscription: r}}
		},
	}
	Workers = &Table[raypb.WorkerTableData]{
		name: "worker", unwrap: (*logpb.Row).GetWorker,
		key:  func(r *raypb.WorkerTableData) []byte { return r.WorkerAddress.GetWorkerId() },
		wrap: func(r *raypb.WorkerTableData) *logpb.Row { return &logpb.Row{Row: &logpb.Row_Worker{Worker: r}} },
	}
)

var tables = []anyTable{Groups, Leases, Pairs, Actors, ActorSpecs, Workers, Nodes, Jobs, Subscriptions, Sinks, Clusters}

func liveName(live bool, namespace, name string) []byte {
	if !live || name == "" {
		return nil
	}
	return scoped([]byte(namespace), []byte(name))
}
