// Package records converts between the scheduler's records, the rows that store
// them, and the table entries in which Ray's clients see them.
package records

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Enabled reads a switch as Ray does.
func Enabled(value string) bool { return value == "1" || strings.EqualFold(value, "true") }

// Load reads all that the scheduler needs to carry on.
func Load(v store.View) (scheduler.Records, error) {
	var all scheduler.Records
	for row := range store.Nodes.All(v) {
		node, err := Node(row.Info)
		if err != nil {
			return all, fmt.Errorf("stored node %x: %w", row.Info.NodeId, err)
		}
		if row.Info.State == raypb.GcsNodeInfo_ALIVE {
			all.Nodes = append(all.Nodes, node)
		} else {
			all.Lost = append(all.Lost, scheduler.LostNode{Node: node, At: time.UnixMilli(int64(row.Info.EndTimeMs))})
		}
	}
	for row := range store.Jobs.All(v) {
		job, err := Job(row.Data)
		if err != nil {
			return all, fmt.Errorf("stored job %x: %w", row.Data.JobId, err)
		}
		job.Released = row.Released
		all.Jobs = append(all.Jobs, &job)
	}
	for row := range store.Groups.All(v) {
		group, err := loadGroup(row)
		if err != nil {
			return all, fmt.Errorf("stored group %x: %w", row.Id, err)
		}
		all.Groups = append(all.Groups, group)
	}
	for row := range store.Actors.All(v) {
		actor, err := loadActor(row, store.ActorSpecs.Get(v, row.Data.ActorId))
		if err != nil {
			return all, fmt.Errorf("stored actor %x: %w", row.Data.ActorId, err)
		}
		all.Actors = append(all.Actors, actor)
	}
	for row := range store.Leases.All(v) {
		lease, err := loadLease(row)
		if err != nil {
			return all, fmt.Errorf("stored lease %x: %w", row.Id, err)
		}
		all.Leases = append(all.Leases, lease)
	}
	return all, nil
}

// Node checks and reads a node's registration.
func Node(info *raypb.GcsNodeInfo) (scheduler.Node, error) {
	nodeID, err := id.Parse[id.Node](info.GetNodeId())
	if err != nil {
		return scheduler.Node{}, err
	}
	if len(info.Labels) > resources.MaxLabels {
		return scheduler.Node{}, fmt.Errorf("the node has %d labels; the limit is %d", len(info.Labels), resources.MaxLabels)
	}
	total, err := resources.ParseVector(info.ResourcesTotal)
	node := scheduler.Node{ID: nodeID, Type: cmp.Or(info.NodeTypeName, info.Labels[resources.LabelNodeGroup]), Total: total, Labels: info.Labels}
	// Ray names a node after its address unless told otherwise, and nodes can share one.
	if node.Name = info.NodeName; node.Name == "" || node.Name == info.NodeManagerAddress {
		node.Name = id.Short(nodeID) + "@" + info.NodeManagerAddress
	}
	return node, err
}

// Liveness returns what raylets and workers need to know of a node.
func Liveness(info *raypb.GcsNodeInfo) *raypb.GcsNodeAddressAndLiveness {
	return &raypb.GcsNodeAddressAndLiveness{
		NodeId: info.NodeId, NodeManagerAddress: info.NodeManagerAddress, NodeManagerPort: info.NodeManagerPort,
		ObjectManagerPort: info.ObjectManagerPort, State: info.State, DeathInfo: info.DeathInfo,
	}
}

// Job checks and reads a job's table entry.
func Job(data *raypb.JobTableData) (scheduler.Job, error) {
	jobID, err := id.Parse[id.Job](data.GetJobId())
	if err != nil {
		return scheduler.Job{}, err
	}
	driver, err := Process(data.DriverAddress)
	if err != nil {
		return scheduler.Job{}, fmt.Errorf("the driver's address: %w", err)
	}
	var environment struct {
		Variables map[string]string `json:"env_vars"`
	}
	_ = json.Unmarshal([]byte(data.Config.GetRuntimeEnvInfo().GetSerializedRuntimeEnv()), &environment) // the job may have none
	return scheduler.Job{
		ID: jobID, Namespace: data.Config.GetRayNamespace(), Driver: driver,
		EarlyExit: Enabled(environment.Variables[diagnosis.EarlyExitVariable]), Finished: data.IsDead,
	}, nil
}

// Process reads the ids in a worker's address.
func Process(address *raypb.Address) (p scheduler.Process, err error) {
	if p.Worker, err = id.Optional[id.Worker](address.GetWorkerId()); err != nil {
		return p, err
	}
	p.Node, err = id.Optional[id.Node](address.GetNodeId())
	return p, err
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func fromNanos(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos)
}

func shareRows(shares []resources.Share) []*logpb.Share {
	var rows []*logpb.Share
	for _, s := range shares {
		rows = append(rows, &logpb.Share{Resource: s.Name, Device: uint32(s.Device), Quantity: int64(s.Quantity)})
	}
	return rows
}

func loadShares(rows []*logpb.Share) []resources.Share {
	var shares []resources.Share
	for _, row := range rows {
		shares = append(shares, resources.Share{Name: row.Resource, Device: int(row.Device), Quantity: resources.Quantity(row.Quantity)})
	}
	return shares
}
