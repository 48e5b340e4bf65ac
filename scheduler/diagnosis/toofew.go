package diagnosis

import (
	"fmt"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/placer"
)

// tooFewNodes explains a group each of whose bundles suits some node.
func (e *explainer) tooFewNodes(all []specimen) (Reason, string) {
	defer e.suggestFewerBundles()
	suitable := slices.DeleteFunc(slices.Clone(all), func(s specimen) bool {
		return !slices.ContainsFunc(e.wants, func(w want) bool { return w.suits(s.total, s.labels) })
	})
	cluster := "the cluster has"
	if len(e.Cluster.Types) > 0 {
		cluster = "at its largest the cluster has"
	}
	if len(e.wants) < mostParts && e.query.placed == nil {
		for _, need := range e.query.sum() {
			if has, needed := sumOf(suitable, need.Name), need.Quantity.Float(); has < needed-1e-6 {
				if has < sumOf(all, need.Name) {
					cluster = "the nodes that could take a bundle have"
				}
				return ClusterTooSmall, fmt.Sprintf("that is %s and %s %s, which is %s short", need, cluster, units(need.Name, has), units(need.Name, needed-has))
			}
		}
	}
	if topology := e.query.group.Topology(); topology != "" && e.feasible(e.query.withoutTopology()) {
		return Topology, fmt.Sprintf("the nodes of no single %s could hold them all", topology)
	}
	spread := e.query.group.Strategy == resources.StrictSpread
	for i := range e.wants {
		w := &e.wants[i]
		switch room := e.roomWhenEmpty(w, suitable); {
		case room < w.count && spread:
			return Strategy, fmt.Sprintf("only %s could take {%s}", count(room, "node"), w.Resources)
		case room < w.count:
			return Packing, fmt.Sprintf("a bundle cannot span nodes or devices, so even when empty %s room for only %d × {%s}", cluster, room, w.Resources)
		}
	}
	if _, unbounded, _ := e.futures.get().place(&e.query, &e.futures.get().hidden[grown]); unbounded == placer.Solved && e.query.placed == nil {
		return ClusterTooSmall, fmt.Sprintf("the cluster file allows only %s in all", count(e.Cluster.MaxWorkers, "worker"))
	}
	switch {
	case e.query.placed != nil:
		return ClusterTooSmall, "no node is left that could take that beside its other bundles"
	case spread:
		return Strategy, "there are not enough nodes that could each take one"
	}
	return Packing, "the bundles do not fit together, even when the cluster is empty"
}

func sumOf(nodes []specimen, resource string) (sum float64) {
	for _, s := range nodes {
		sum += float64(s.count) * capacity(s.total, resource).Float()
	}
	return sum
}

func (e *explainer) roomWhenEmpty(w *want, nodes []specimen) (copies int) {
	for _, s := range nodes {
		if w.suits(s.total, s.labels) {
			copies += s.count * e.copiesIn(resources.NewPool(s.total), w)
		}
	}
	return copies
}
