package services

import (
	"bytes"
	"context"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

type actorService struct {
	raypb.UnimplementedActorInfoGcsServiceServer
	leader *leader.Leader
}

func (s actorService) RegisterActor(ctx context.Context, r *raypb.RegisterActorRequest) (*raypb.RegisterActorReply, error) {
	err := checkText(r)
	if err == nil {
		err = s.leader.RegisterActor(ctx, r.TaskSpec)
	}
	status, err := outcome(err)
	return &raypb.RegisterActorReply{Status: status}, err
}

func (s actorService) CreateActor(ctx context.Context, r *raypb.CreateActorRequest) (*raypb.CreateActorReply, error) {
	if err := checkText(r); err != nil {
		return &raypb.CreateActorReply{Status: wire.Refusal(err)}, nil
	}
	reply, err := s.leader.CreateActor(ctx, r.TaskSpec)
	if status, _ := outcome(err); status != nil {
		return &raypb.CreateActorReply{Status: status}, nil
	}
	return reply, err
}

// update applies an event about one actor.
func (s actorService) update(ctx context.Context, rawID []byte, event func(*scheduler.Scheduler, id.Actor) error) (*raypb.GcsStatus, error) {
	actor, err := id.Parse[id.Actor](rawID)
	if err != nil {
		return wire.Refusal(err), nil
	}
	return outcome(s.leader.Update(ctx, func(core *scheduler.Scheduler) error { return event(core, actor) }))
}

func (s actorService) KillActorViaGcs(ctx context.Context, r *raypb.KillActorViaGcsRequest) (*raypb.KillActorViaGcsReply, error) {
	status, err := s.update(ctx, r.ActorId, func(core *scheduler.Scheduler, actor id.Actor) error {
		core.KillActor(actor, !r.NoRestart)
		return nil
	})
	return &raypb.KillActorViaGcsReply{Status: status}, err
}

func (s actorService) ReportActorOutOfScope(ctx context.Context, r *raypb.ReportActorOutOfScopeRequest) (*raypb.ReportActorOutOfScopeReply, error) {
	actor, err := id.Parse[id.Actor](r.ActorId)
	if err != nil {
		return &raypb.ReportActorOutOfScopeReply{Status: wire.Refusal(err)}, nil
	}
	return &raypb.ReportActorOutOfScopeReply{}, s.leader.ActorOutOfScope(ctx, actor, r.NumRestartsDueToLineageReconstruction)
}

func (s actorService) RestartActorForLineageReconstruction(ctx context.Context, r *raypb.RestartActorForLineageReconstructionRequest) (*raypb.RestartActorForLineageReconstructionReply, error) {
	status, err := s.update(ctx, r.ActorId, func(core *scheduler.Scheduler, actor id.Actor) error {
		return core.ReviveActor(actor, r.NumRestartsDueToLineageReconstruction)
	})
	return &raypb.RestartActorForLineageReconstructionReply{Status: status}, err
}

func (s actorService) GetActorInfo(ctx context.Context, r *raypb.GetActorInfoRequest) (*raypb.GetActorInfoReply, error) {
	if _, err := id.Parse[id.Actor](r.ActorId); err != nil {
		return &raypb.GetActorInfoReply{Status: wire.Refusal(err)}, nil
	}
	v, err := s.leader.Read(ctx)
	return &raypb.GetActorInfoReply{ActorTableData: store.Actors.Get(v, r.ActorId).GetData()}, err
}

func (s actorService) GetNamedActorInfo(ctx context.Context, r *raypb.GetNamedActorInfoRequest) (*raypb.GetNamedActorInfoReply, error) {
	v, err := s.leader.Read(ctx)
	row := store.Actors.Named(v, r.RayNamespace, r.Name)
	if row == nil {
		return &raypb.GetNamedActorInfoReply{Status: wire.Status(wire.NotFound, "no actor is named %q in namespace %q", r.Name, r.RayNamespace)}, err
	}
	return &raypb.GetNamedActorInfoReply{ActorTableData: row.Data, TaskSpec: store.ActorSpecs.Get(v, row.Data.ActorId).GetTask()}, err
}

func (s actorService) ListNamedActors(ctx context.Context, r *raypb.ListNamedActorsRequest) (*raypb.ListNamedActorsReply, error) {
	v, err := s.leader.Read(ctx)
	found := list(store.Actors.AllNamed(v), 0, func(row *logpb.Actor) (*raypb.NamedActorInfo, bool) {
		return &raypb.NamedActorInfo{Name: row.Data.Name, RayNamespace: row.Data.RayNamespace}, r.AllNamespaces || row.Data.RayNamespace == r.RayNamespace
	})
	return &raypb.ListNamedActorsReply{NamedActorsList: found.items}, err
}

func (s actorService) GetAllActorInfo(ctx context.Context, r *raypb.GetAllActorInfoRequest) (*raypb.GetAllActorInfoReply, error) {
	v, err := s.leader.Read(ctx)
	found := list(store.Actors.All(v), r.GetLimit(), func(row *logpb.Actor) (*raypb.ActorTableData, bool) {
		f, actor := r.Filters, row.Data
		return actor, f == nil || (f.ActorId == nil || bytes.Equal(f.ActorId, actor.ActorId)) &&
			(f.JobId == nil || bytes.Equal(f.JobId, actor.JobId)) && (f.State == nil || *f.State == actor.State)
	})
	return &raypb.GetAllActorInfoReply{ActorTableData: found.items, Total: found.total, NumFiltered: found.filtered}, err
}
