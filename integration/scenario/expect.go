package scenario

import "github.com/raysched/raysched/resources/yamlfile"

func (r *reader) readExpectation(item yamlfile.Value) Expectation {
	e := Expectation{Line: item.Line()}
	switch {
	case item.Get("work").Exists():
		item.Only("work", "count", "state", "reason_code", "says", "nodes", "on_type", "waits_at_most")
		e.Items, _ = r.itemsNamed(item.Get("work"))
		e.Count = item.Get("count").Int(-1)
		e.State = oneOf(item.Get("state"), States...)
		e.ReasonCode, e.Says = item.Get("reason_code").Text(), item.Get("says").Text()
		e.Nodes, e.OnType = readAll(item.Get("nodes"), yamlfile.Value.Text), r.typeNamed(item.Get("on_type"))
		e.WaitsAtMost = duration(item.Get("waits_at_most"), Never)
		if e.State+e.ReasonCode+e.Says+e.OnType == "" && e.Nodes == nil && e.WaitsAtMost == Never {
			item.Failf("nothing is expected of this work; add a state, for one")
		}
	case item.Get("node_type").Exists():
		item.Only("node_type", "nodes_at_end", "node_time_at_most")
		e.NodeType, e.NodesAtEnd = r.typeNamed(item.Get("node_type")), item.Get("nodes_at_end").Int(-1)
		if e.NodeTimeAtMost = duration(item.Get("node_time_at_most"), Never); e.NodesAtEnd < 0 && e.NodeTimeAtMost == Never {
			item.Failf("nothing is expected of this type; add nodes_at_end or node_time_at_most")
		}
	default:
		item.NoTypos("work", "node_type", "notice")
		if e.Notice = item.Get("notice").Text(); e.Notice == "" {
			item.Failf("an expectation is about one of work, node_type, notice")
		}
		item.Only("notice")
	}
	return e
}
