package faults

import (
	"errors"
	"testing"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
)

func TestOnlyWhatNothingNeedsIsCollected(t *testing.T) {
	t.Parallel()
	const history = 2
	c := integration.Start(t, integration.Nodes("node", 1, integration.Amounts{"CPU": 8}),
		integration.Daemon(func(config *gcs.Config) { config.Scheduler.History = history }))
	ctx, code, actors := c.Context(), c.Client.KV("fun"), raypb.NewActorInfoGcsServiceClient(c.Client.Conn())
	start := func(options client.ActorOptions) (*client.Job, *client.Actor, string) {
		job := c.Job().Job
		class := "ActorClass:" + job.ID().String() + ":class"
		_, putErr := code.Put(ctx, class, []byte("pickle"))
		actor, err := job.StartActor(ctx, integration.Needs(oneCPU), options)
		check(t, errors.Join(putErr, err))
		return job, actor, class
	}

	creator, detached, detachedClass := start(client.ActorOptions{Detached: true, MaxRestarts: -1})
	check(t, creator.Finish(ctx))
	_, revivable, _ := start(client.ActorOptions{MaxRestarts: 1})
	must(wire.Checked(actors.ReportActorOutOfScope(ctx, &raypb.ReportActorOutOfScopeRequest{ActorId: []byte(revivable.ID())})))

	job, oldActor, oldClass := start(client.ActorOptions{})
	oldGroup := must(job.CreateGroup(ctx, integration.Bundles(resources.Pack, oneCPU), client.GroupOptions{}))
	check(t, job.Finish(ctx))
	c.Await(func() error {
		job, _, _ := start(client.ActorOptions{})
		must(job.CreateGroup(ctx, integration.Bundles(resources.Pack, oneCPU), client.GroupOptions{}))
		check(t, job.Finish(ctx))
		_, actorErr := oldActor.Info(ctx)
		_, groupErr := oldGroup.Info(ctx)
		_, classErr := code.Get(ctx, oldClass)
		gone := errors.Is(actorErr, client.ErrNotFound) && errors.Is(groupErr, client.ErrNotFound) && errors.Is(classErr, client.ErrNotFound)
		return expect(gone, "a finished job's actor, group and class give %v, %v and %v", actorErr, groupErr, classErr)
	})

	c.Restart()
	_, err := code.Get(ctx, detachedClass)
	check(t, errors.Join(err, detached.Restart(ctx)))
	_, err = wire.Checked(actors.RestartActorForLineageReconstruction(ctx, &raypb.RestartActorForLineageReconstructionRequest{
		ActorId: []byte(revivable.ID()), NumRestartsDueToLineageReconstruction: 1,
	}))
	check(t, err)
	for _, actor := range []*client.Actor{detached, revivable} {
		c.Await(func() error {
			info, err := actor.Info(ctx)
			return errors.Join(err, expect(info.GetState() == raypb.ActorTableData_ALIVE && info.NumRestarts == 1, "the actor is %v", info))
		})
	}
}
