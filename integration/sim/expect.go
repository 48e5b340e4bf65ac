package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// judge checks a result against the scenario's expectations.
func (p *play) judge(r *Result) {
	outcomes := make(map[*scenario.Work][]Outcome, len(p.entries))
	excused := map[*Outcome]bool{}
	for i, e := range p.entries {
		outcomes[e.Work] = r.Entries[i].Work
	}
	r.OK, r.Expectations = true, []Check{}
	for _, e := range p.Expect {
		var found string
		switch {
		case e.Items.Work != nil:
			work := outcomes[e.Items.Work][e.Items.First:][:e.Items.Count]
			found = p.checkWork(e, work)
			for i := range work {
				if !work[i].Ran() && work[i].State == e.State {
					excused[&work[i]] = true
				}
			}
		case e.NodeType != "":
			found = checkType(e, r.NodeTypes)
		case !slices.ContainsFunc(r.Notices, func(n Notice) bool { return strings.Contains(n.Text, e.Notice) }):
			found = fmt.Sprintf("no driver was told %q", e.Notice)
		}
		r.Expectations = append(r.Expectations, Check{Line: e.Line, Met: found == "", Found: found})
		r.OK = r.OK && found == ""
	}
	for i := range r.Work {
		r.OK = r.OK && (r.Work[i].Ran() || p.items[i].present || excused[&r.Work[i]])
	}
}

// checkWork returns what is wrong with some items, or "".
func (p *play) checkWork(e scenario.Expectation, work []Outcome) string {
	var nodes []string
	var firstMiss string
	matches := 0
	for i := range work {
		if miss := p.mismatch(e, &work[i]); miss == "" {
			matches, nodes = matches+1, append(nodes, work[i].Nodes...)
		} else if firstMiss == "" {
			firstMiss = resources.Printable(work[i].Name) + " " + miss
		}
	}
	slices.Sort(nodes)
	switch {
	case e.Count < 0 && firstMiss != "":
		return firstMiss
	case e.Count >= 0 && matches != e.Count:
		return strings.TrimSuffix(fmt.Sprintf("%d of %d items match, not %d; %s", matches, len(work), e.Count, firstMiss), "; ")
	case e.Nodes != nil && !slices.Equal(nodes, slices.Sorted(slices.Values(e.Nodes))):
		return fmt.Sprintf("%s ran on %.300s, not on %q", resources.Printable(e.Items.Work.Name), fmt.Sprintf("%q", nodes), e.Nodes)
	}
	return ""
}

func (p *play) mismatch(e scenario.Expectation, o *Outcome) string {
	offType := func(name string) bool { return name == "" || p.named[name].Type != e.OnType }
	switch {
	case e.State != "" && o.State != e.State:
		return fmt.Sprintf("is %s, not %s", o.State, e.State)
	case e.ReasonCode != "" && o.ReasonCode != e.ReasonCode:
		return fmt.Sprintf("has the reason code %q, not %q", o.ReasonCode, e.ReasonCode)
	case !strings.Contains(o.Reason, e.Says):
		return fmt.Sprintf("has the reason %q, without %q", o.Reason, e.Says)
	case o.Started == Never && (e.OnType != "" || e.WaitsAtMost != never):
		return "never started"
	case e.OnType != "" && slices.ContainsFunc(o.Nodes, offType):
		return fmt.Sprintf("ran on %.300s, not only on nodes of type %q", fmt.Sprintf("%q", o.Nodes), e.OnType)
	case e.WaitsAtMost != never && time.Duration(o.Started-o.Arrived) > e.WaitsAtMost:
		return fmt.Sprintf("waited %s, more than %s", time.Duration(o.Started-o.Arrived).Round(time.Millisecond), e.WaitsAtMost)
	}
	return ""
}

func checkType(e scenario.Expectation, types []TypeUsage) string {
	t := types[slices.IndexFunc(types, func(t TypeUsage) bool { return t.Name == e.NodeType })]
	switch {
	case e.NodesAtEnd >= 0 && t.AtEnd != e.NodesAtEnd:
		return fmt.Sprintf("%d nodes of type %q are up at the end, not %d", t.AtEnd, t.Name, e.NodesAtEnd)
	case t.NodeHours > rounded(e.NodeTimeAtMost.Hours()):
		return fmt.Sprintf("type %q took %g node-hours, more than %s", t.Name, t.NodeHours, diagnosis.Span(e.NodeTimeAtMost))
	}
	return ""
}
