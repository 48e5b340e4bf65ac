package records

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// maxName bounds the name of an actor or a group, in bytes.
const maxName = 16 << 10

func checkName(name string) error {
	if len(name) > maxName {
		return fmt.Errorf("the name has %d bytes; the limit is %d", len(name), maxName)
	}
	if !utf8.ValidString(name) {
		return errors.New("the name is not UTF-8")
	}
	return nil
}

// Group checks and reads a placement group's spec.
func Group(spec *raypb.PlacementGroupSpec) (g scheduler.Group, err error) {
	groupID, err := id.Parse[id.Group](spec.GetPlacementGroupId())
	if err != nil {
		return g, err
	}
	g.Work = &scheduler.Work{Kind: scheduler.GroupKind, ID: string(groupID), Name: spec.Name, Detached: spec.IsDetached}
	if err := checkName(spec.Name); err != nil {
		return g, err
	}
	if g.Job, err = id.Parse[id.Job](spec.CreatorJobId); err != nil {
		return g, err
	}
	if g.Creator, err = id.Optional[id.Actor](spec.CreatorActorId); err != nil {
		return g, err
	}
	g.Asked, err = wire.ParseGroup(spec)
	return g, err
}

// GroupRow returns the row for a group, given its encoded spec.
func GroupRow(g *scheduler.Group, spec []byte) *logpb.Group {
	row := &logpb.Group{
		Id: []byte(g.ID), Name: g.Name, Namespace: g.Namespace, Spec: spec, Seq: g.Seq, Arrived: nanos(g.Arrived),
		State: uint32(g.State), Attempts: g.Attempts, Ready: nanos(g.Ready), Damaged: nanos(g.Damaged),
		Used: g.Used, JobGone: g.JobGone, CreatorGone: g.CreatorGone, Failure: g.Failure,
		Legs: make([]*logpb.Leg, len(g.Legs)),
	}
	for i, leg := range g.Legs {
		row.Legs[i] = &logpb.Leg{NodeId: []byte(leg.Node), Phase: uint32(leg.Phase), Holdings: make([]*logpb.Holding, len(leg.Holdings))}
		for j, h := range leg.Holdings {
			row.Legs[i].Holdings[j] = &logpb.Holding{Bundle: uint32(h.Bundle), Devices: shareRows(h.Grant.Devices)}
		}
	}
	return row
}

func loadGroup(row *logpb.Group) (*scheduler.Group, error) {
	var spec raypb.PlacementGroupSpec
	if err := spec.UnmarshalVT(row.Spec); err != nil {
		return nil, err
	}
	g, err := Group(&spec)
	if err != nil {
		return nil, err
	}
	g.Namespace, g.Seq, g.Arrived = row.Namespace, row.Seq, fromNanos(row.Arrived)
	g.Attempts, g.Ready, g.Damaged = row.Attempts, fromNanos(row.Ready), fromNanos(row.Damaged)
	g.Used, g.JobGone, g.CreatorGone, g.Failure = row.Used, row.JobGone, row.CreatorGone, row.Failure
	g.Record = loadLegs(row)
	for _, leg := range g.Legs {
		for i, h := range leg.Holdings {
			if h.Bundle >= len(g.Asked.Bundles) {
				return nil, fmt.Errorf("it has no bundle %d", h.Bundle)
			}
			leg.Holdings[i].Grant.Amounts = g.Asked.Bundles[h.Bundle].Resources
		}
	}
	return &g, nil
}

// loadLegs leaves out the grants' amounts, which are the bundles' own.
func loadLegs(row *logpb.Group) placementgroup.Record {
	record := placementgroup.Record{State: placementgroup.State(row.State)}
	for _, stored := range row.Legs {
		leg := placementgroup.LegRecord{Node: id.Node(stored.NodeId), Phase: placementgroup.Phase(stored.Phase)}
		for _, h := range stored.Holdings {
			leg.Holdings = append(leg.Holdings, placementgroup.Holding{Bundle: int(h.Bundle), Grant: resources.Grant{Devices: loadShares(h.Devices)}})
		}
		record.Legs = append(record.Legs, leg)
	}
	return record
}

// GroupTableData returns a group as Ray's clients see it, or nil for a nil row.
func GroupTableData(row *logpb.Group) *raypb.PlacementGroupTableData {
	var spec raypb.PlacementGroupSpec
	if row == nil || spec.UnmarshalVT(row.Spec) != nil {
		return nil
	}
	for i, node := range loadLegs(row).Nodes(len(spec.Bundles)) {
		spec.Bundles[i].BundleId = &raypb.Bundle_BundleIdentifier{PlacementGroupId: row.Id, BundleIndex: int32(i)}
		spec.Bundles[i].NodeId = []byte(node)
	}
	return &raypb.PlacementGroupTableData{
		PlacementGroupId: row.Id, Name: row.Name, RayNamespace: row.Namespace,
		Bundles: spec.Bundles, Strategy: spec.Strategy, SoftTargetNodeId: spec.SoftTargetNodeId,
		State:        raypb.PlacementGroupTableData_PlacementGroupState(row.State),
		CreatorJobId: spec.CreatorJobId, CreatorActorId: spec.CreatorActorId,
		CreatorJobDead: row.JobGone, CreatorActorDead: row.CreatorGone, IsDetached: spec.IsDetached,
		Stats: groupStats(row),

		PlacementGroupCreationTimestampMs:             time.Duration(row.Arrived).Milliseconds(),
		PlacementGroupFinalBundlePlacementTimestampMs: time.Duration(row.Ready).Milliseconds(),
	}
}

func groupStats(row *logpb.Group) *raypb.PlacementGroupStats {
	stats := &raypb.PlacementGroupStats{CreationRequestReceivedNs: row.Arrived, SchedulingStartedTimeNs: row.Arrived, SchedulingAttempt: max(row.Attempts, 1)}
	if row.Ready != 0 {
		stats.EndToEndCreationLatencyUs = time.Duration(row.Ready - row.Arrived).Microseconds()
		stats.SchedulingLatencyUs = stats.EndToEndCreationLatencyUs
	}
	switch state := placementgroup.State(row.State); {
	case state == placementgroup.Created:
		stats.SchedulingState = raypb.PlacementGroupStats_FINISHED
	case state == placementgroup.Removed:
		stats.SchedulingState = raypb.PlacementGroupStats_REMOVED
	case state != placementgroup.Rescheduling && len(row.Legs) > 0:
		stats.SchedulingState = raypb.PlacementGroupStats_SCHEDULING_STARTED
	default:
		stats.SchedulingState = raypb.PlacementGroupStats_NO_RESOURCES
	}
	return stats
}
