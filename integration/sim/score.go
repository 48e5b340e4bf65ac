package sim

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// result sums up a run that has ended.
func (p *play) result() *Result {
	p.explainUnended()
	end := p.changedAt
	if p.now >= p.limit() {
		end = p.limit()
	}
	p.now = end
	r := &Result{Ended: Seconds(end), Counts: map[string]int{}, Work: make([]Outcome, len(p.items)), Notices: append([]Notice{}, p.notices...)}
	for i := range p.items {
		it := &p.items[i]
		r.Work[i] = it.outcome()
		if p.Timeline && !it.over() {
			p.recordSpans(it)
		}
	}
	rest := r.Work
	for _, e := range p.entries {
		summary := Entry{Name: e.Name, Kind: e.Kind.String(), Work: rest[:e.Count], Counts: map[string]int{}, Waits: waitsOf(rest[:e.Count])}
		for i := range summary.Work {
			summary.Counts[summary.Work[i].State]++
		}
		for state, count := range summary.Counts {
			r.Counts[state] += count
		}
		r.Entries, rest = append(r.Entries, summary), rest[e.Count:]
	}
	r.Waits, r.Spans = waitsOf(r.Work), p.spans
	p.meter.report(r, end)
	p.reportNodes(r)
	p.judge(r)
	return r
}

// explainUnended gives a verdict to all work that has neither ended nor a place.
func (p *play) explainUnended() {
	p.stage.settle()
	var waiting []*item
	for i := range p.items {
		if p.items[i].phase == queued {
			waiting = append(waiting, &p.items[i])
		}
	}
	p.stage.explain(waiting, true)
	// Work that is held up when nothing more can happen is held up for good.
	verdict := diagnosis.Blocked
	if p.now >= p.limit() {
		verdict = diagnosis.Waiting
	}
	p.explainHeld(func(by *item) explanation {
		how := map[phase]string{unborn: "was not submitted", queued: "is not running", running: "still runs", awaiting: "awaits other work"}
		return explanation{verdict: verdict, code: ReasonDependency, text: by.String() + ", which " + how[by.phase] + "."}
	})
}

var (
	noNodes    = []string{}
	notArrived = &explanation{verdict: diagnosis.Waiting, code: ReasonNotArrived, text: "The run ended before it arrived."}
)

func (it *item) outcome() Outcome {
	o := Outcome{
		Name: it.name(), Kind: it.Kind.String(), Nodes: noNodes,
		Arrived: Seconds(it.arrived), Started: Seconds(it.started), Ended: Seconds(it.ended),
	}
	if len(it.nodes) == 1 {
		o.Nodes = it.nodes[0].names
	} else if it.nodes != nil {
		o.Nodes = make([]string, len(it.nodes))
		for i, n := range it.nodes {
			if n != nil {
				o.Nodes[i] = n.Name
			}
		}
	}
	why := it.why
	switch it.phase {
	case unborn, queued:
		why = cmp.Or(why, notArrived)
		o.State = string(why.verdict)
	case running, awaiting:
		o.State = scenario.Running
	case finished:
		o.State = scenario.Finished
	case gaveUp:
		o.State = scenario.GaveUp
	case failed:
		o.State = string(diagnosis.Infeasible)
	}
	if why != nil {
		if o.Reason, o.ReasonCode = why.text, string(why.code); why.subject != "" {
			o.Reason = strings.Replace(why.text, why.subject, it.String(), 1)
		}
	}
	return o
}

func waitsOf(work []Outcome) Waits {
	var waits []Seconds
	var sum float64
	for i := range work {
		if o := &work[i]; o.Started != Never {
			waits, sum = append(waits, o.Started-o.Arrived), sum+float64(o.Started-o.Arrived)
		}
	}
	if len(waits) == 0 {
		return Waits{}
	}
	slices.Sort(waits)
	rank := func(share float64) Seconds { return waits[int(math.Ceil(share*float64(len(waits))))-1] }
	return Waits{Count: len(waits), Mean: Seconds(sum / float64(len(waits))), Median: rank(0.5), P95: rank(0.95), Max: rank(1)}
}

func (p *play) reportNodes(r *Result) {
	end, hours := time.Duration(r.Ended), map[*nodeType]float64{}
	for _, n := range p.nodes {
		life := Life{Name: n.Name, Type: n.Type, Launched: n.launched, Joined: n.joined, Left: min(n.left, end), Gone: !n.up()}
		r.Nodes = append(r.Nodes, life)
		hours[n.nodeType] += (life.Left - life.Launched).Hours()
	}
	for _, l := range p.scaler.launches {
		if l.at+l.nodeType.Boot > end {
			hours[l.nodeType] += float64(l.count) * max(end-l.at, 0).Hours()
		}
	}
	for _, t := range p.types {
		r.NodeTypes = append(r.NodeTypes, TypeUsage{Name: t.Name, NodeHours: rounded(hours[t]), Peak: t.peak, AtEnd: t.up})
	}
}

// recordSpans notes where an item has been since it last moved.
func (p *play) recordSpans(it *item) {
	for i, n := range it.nodes {
		if n == nil {
			continue
		}
		span := Span{Node: n.index, Work: it.serial, Entry: it.number, From: it.since, To: p.now}
		for resource, held := range it.holds(i) {
			if it.group == nil && held > 0 {
				span.Share = max(span.Share, float32(held/n.size[resource]))
			}
		}
		p.spans = append(p.spans, span)
	}
}
