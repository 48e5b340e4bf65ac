package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Limits on one plan.
const (
	// MaxPlanned bounds the tasks, actors and bundles, copies included.
	MaxPlanned   = resources.MaxBundles
	maxProposals = 1000
)

func (s service) Plan(ctx context.Context, r *apipb.PlanRequest) (*apipb.PlanReply, error) {
	facts, err := s.leader.Facts(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := Plan(facts, r)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return reply, s.leader.Journal.Confirm(ctx)
}

// Plan answers a request from the facts of any cluster. It fails only on a bad request.
func Plan(facts diagnosis.Facts, r *apipb.PlanRequest) (*apipb.PlanReply, error) {
	if len(r.Work) == 0 || len(r.Work) > maxProposals {
		return nil, fmt.Errorf("a plan takes from 1 to %d kinds of work, not %d", maxProposals, len(r.Work))
	}
	proposals, size := make([]diagnosis.Proposal, len(r.Work)), 0
	for i, work := range r.Work {
		var err error
		if proposals[i], err = ParseProposal(work); err != nil {
			return nil, fmt.Errorf("%s: %w", resources.Printable(cmp.Or(work.Name, "the request")), err)
		}
		if size += proposals[i].Size(); size > MaxPlanned {
			return nil, fmt.Errorf("a plan takes at most %d tasks, actors and bundles", MaxPlanned)
		}
	}
	reply := &apipb.PlanReply{Fits: true}
	for i, prospect := range diagnosis.Plan(facts, proposals) {
		p := &proposals[i]
		described := &apipb.Prospect{Name: p.Name, Kind: p.Kind.String(), Count: uint32(p.Count), Asks: prospect.Asks, Launched: prospect.Launched}
		for _, nodes := range prospect.Nodes {
			described.Placed = append(described.Placed, &apipb.Prospect_Copy{Nodes: nodes})
		}
		if prospect.Rest != nil {
			reply.Fits, described.Rest = false, describeDiagnosis(prospect.Rest, facts.Now)
		}
		reply.Work = append(reply.Work, described)
	}
	return reply, nil
}

// ParseProposal checks and reads one kind of work.
func ParseProposal(work *apipb.Proposal) (p diagnosis.Proposal, err error) {
	p = diagnosis.Proposal{Name: work.Name, Namespace: work.Namespace, Count: max(int(work.Count), 1)}
	asks := make([]resources.Bundle, len(work.Asks))
	for i, ask := range work.Asks {
		if asks[i].Resources, err = resources.ParseVector(ask.Resources); err != nil {
			return p, err
		}
		if asks[i].Where, err = resources.ParseWhere(ask.LabelSelector); err != nil {
			return p, err
		}
	}
	switch work.Kind {
	case scheduler.GroupKind.String():
		p.Kind, p.Group.Bundles = scheduler.GroupKind, asks
		p.Group.Strategy, err = resources.ParseStrategy(cmp.Or(work.Strategy, resources.Pack.String()))
		return p, cmp.Or(err, p.Group.Check())
	case scheduler.ActorKind.String():
		p.Kind = scheduler.ActorKind
	case scheduler.TaskKind.String():
	default:
		return p, fmt.Errorf("the kind is task, actor or group, not %q", work.Kind)
	}
	if len(asks) != 1 || work.Strategy != "" {
		return p, errors.New("only a group has bundles and a strategy")
	}
	p.Request = resources.Request{Resources: asks[0].Resources, Where: asks[0].Where, Bundle: resources.AnyBundle}
	return p, nil
}
