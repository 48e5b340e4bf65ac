package services

import (
	"slices"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
)

// groupTable shows groups as Ray's clients see them. It follows Ray in calling a
// waiting group infeasible only if one bundle fits no node; `raysched why` knows more.
type groupTable struct {
	view store.View
	fits map[string]bool // by bundle
}

func newGroupTable(v store.View) groupTable { return groupTable{v, map[string]bool{}} }

// entry returns nil for a nil row.
func (t groupTable) entry(row *logpb.Group) *raypb.PlacementGroupTableData {
	data := records.GroupTableData(row)
	if data.GetStats().GetSchedulingState() == raypb.PlacementGroupStats_NO_RESOURCES && slices.ContainsFunc(data.Bundles, t.fitsNoNode) {
		data.Stats.SchedulingState = raypb.PlacementGroupStats_INFEASIBLE
	}
	return data
}

func (t groupTable) fitsNoNode(bundle *raypb.Bundle) bool {
	// Both were checked when the group was created.
	need, _ := resources.ParseVector(bundle.UnitResources)
	where, _ := resources.ParseWhere(bundle.LabelSelector)
	key := string(where.AppendKey(need.AppendKey(nil)))
	fits, known := t.fits[key]
	if !known {
		fits = t.someNodeHolds(need, where)
		t.fits[key] = fits
	}
	return !fits
}

func (t groupTable) someNodeHolds(need resources.Vector, where resources.Where) bool {
	for row := range store.Nodes.All(t.view) {
		if row.Info.State != raypb.GcsNodeInfo_ALIVE || row.Drain != nil {
			continue
		}
		if node, err := records.Node(row.Info); err == nil && where.Admits(node.Total, node.Labels) && resources.NewPool(node.Total).Fits(need) {
			return true
		}
	}
	return false
}
