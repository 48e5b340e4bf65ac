package api

import (
	"cmp"
	"context"
	"time"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Each diagnosis visits every node, so a reply has few unless more are asked for.
const (
	DefaultDiagnoses = 10
	maxDiagnoses     = 1000
)

func (s service) Why(ctx context.Context, r *apipb.WhyRequest) (*apipb.WhyReply, error) {
	facts, err := s.leader.Facts(ctx)
	if err != nil {
		return nil, err
	}
	return Why(facts, r), s.leader.Journal.Confirm(ctx)
}

// Why answers a request from the facts of any cluster.
func Why(facts diagnosis.Facts, r *apipb.WhyRequest) *apipb.WhyReply {
	analysis, limit := diagnosis.New(facts), min(cmp.Or(int(r.Limit), DefaultDiagnoses), maxDiagnoses)
	reply := &apipb.WhyReply{Counts: map[string]uint32{}}
	var summary diagnosis.Summary
	if r.Name == "" {
		summary, reply.NodesNeeded = analysis.Summary(limit), nodesNeeded(analysis)
	} else if summary = analysis.Why(r.Name, limit); len(summary.Diagnoses) == 0 {
		reply.NearName, _ = analysis.NearestName(r.Name)
	}
	for verdict, count := range summary.Counts {
		reply.Counts[string(verdict)] = uint32(count)
	}
	for i := range summary.Diagnoses {
		reply.Diagnoses = append(reply.Diagnoses, describeDiagnosis(&summary.Diagnoses[i], facts.Now))
	}
	reply.Omitted = uint32(summary.Omitted)
	return reply
}

func describeDiagnosis(d *diagnosis.Diagnosis, now time.Time) *apipb.Diagnosis {
	ref := func(w *scheduler.Work, since time.Time) *apipb.WorkRef {
		return workRef(w, now.Sub(cmp.Or(since, now)))
	}
	described := &apipb.Diagnosis{
		Work: ref(d.Work, d.Since), Count: uint32(d.Count), Verdict: string(d.Verdict), Reason: string(d.Reason),
		Headline: d.Headline(), Asks: d.Asks, OtherHolders: uint32(d.OtherHolders), Fate: d.Fate,
	}
	for _, tally := range d.Nodes {
		described.Nodes = append(described.Nodes, &apipb.NodeTally{Count: uint32(tally.Nodes), Why: tally.Why})
	}
	for _, h := range d.Holders {
		holder := &apipb.Holder{Work: ref(h.Work, h.Since), Count: uint32(h.Count), Holds: units(h.Holds), JobFinished: h.Leftover}
		holder.Work.Name = h.Title()
		described.Holders = append(described.Holders, holder)
	}
	for _, change := range d.Changes {
		described.Changes = append(described.Changes, change.Text)
	}
	if !d.FailsAt.IsZero() {
		described.FailsInSeconds = new(max(d.FailsAt.Sub(now), 0).Round(time.Millisecond).Seconds())
	}
	return described
}

func nodesNeeded(analysis *diagnosis.Analysis) (needed []*apipb.NodeCount) {
	for nodeType, count := range analysis.NodesNeeded() {
		needed = append(needed, &apipb.NodeCount{Type: nodeType, Count: uint32(count)})
	}
	return needed
}
