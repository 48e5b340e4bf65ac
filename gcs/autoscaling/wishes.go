package autoscaling

import (
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/placer"
	"github.com/raysched/raysched/scheduler/policy"
	"github.com/raysched/raysched/scheduler/scaling"
)

// wish is the pieces of a need that must stay off accelerator nodes.
type wish struct {
	*need
	pieces []piece
}

// split returns each need's pieces for the autoscaler to place, and those for us.
func split(d Demand, layout layout) (map[*need][]piece, []wish) {
	theirs := map[*need][]piece{}
	var wishes []wish
	for _, n := range d.needs {
		w := wish{need: n}
		for _, p := range layout.pieces(n) {
			if p.cpuOnly {
				w.pieces = append(w.pieces, p)
			} else {
				theirs[n] = append(theirs[n], p)
			}
		}
		if w.pieces != nil {
			wishes = append(wishes, w)
		}
	}
	return theirs, wishes
}

// plan fits the wishes into the live nodes and those on offer.
func plan(s *scheduler.Snapshot, wishes []wish, offer scaling.Cluster) purchase {
	demands := make([]scaling.Demand, len(wishes))
	for i, w := range wishes {
		demands[i] = w.demand(s.Policy)
	}
	p := purchase{Plan: offer.Plan(Board(s), demands), served: map[*need]bool{}}
	for i, w := range wishes {
		p.served[w.need] = p.Met[i]
	}
	return p
}

// demand leaves out the bundles that the autoscaler finds nodes for.
func (w wish) demand(config policy.Config) scaling.Demand {
	if w.group == nil {
		return scaling.Demand{Count: w.count, Work: policy.Work{Request: w.first.Request, Namespace: w.first.Namespace}}
	}
	asked := w.group.Asked
	g := policy.Group{GroupRequest: resources.GroupRequest{Strategy: asked.Strategy}, Namespace: w.first.Namespace}
	accelerators := asked.Sum().Accelerators()
	for i, node := range w.group.BundleNodes() {
		bundle := asked.Bundles[i]
		if node != "" || asked.Strategy == resources.StrictPack || config.Hardware(bundle.Where, accelerators) == resources.WithoutAccelerators {
			g.Bundles, g.Placed = append(g.Bundles, bundle), append(g.Placed, node)
		}
	}
	return scaling.Demand{Count: 1, Group: g}
}

// Board returns the live cluster, with the room that waiting groups hold as free.
func Board(s *scheduler.Snapshot) *policy.Board {
	board := policy.NewBoard(s.Policy)
	for _, n := range s.Nodes {
		node := &placer.Node{ID: n.ID, Total: n.Total, Labels: n.Labels, Free: n.Free.Clone()}
		for _, held := range n.Held {
			node.Free.Give(held.Grant)
		}
		if board.Add(node); n.Draining {
			board.Drain(node)
		}
	}
	for t := range tenants(s) {
		if node := board.Node(t.node); node != nil {
			board.Enter(node, t.namespace, t.where)
		}
	}
	return board
}
