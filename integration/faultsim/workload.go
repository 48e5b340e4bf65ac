package faultsim

import (
	"slices"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// This file draws what users ask for.

func (w *world) someResources() resources.Vector {
	return amounts(oneOf(w, 0.5, 1, 1, 1, 2, 4), oneOf(w, 0, 0, 0, 0, 0, 0, 0.3, 0.5, 1))
}

func (w *world) someName() string { return oneOf(w, "", "", "", "", "ann", "bob") }

func (w *world) someWhere() resources.Where {
	selector := map[string]string{}
	for range oneOf(w, 0, 0, 0, 1, 1, 2) {
		rule := oneOf(w,
			[2]string{resources.RuleApart, "cats"}, [2]string{resources.RuleApart, "dogs"},
			[2]string{resources.RuleTogether, "ants"}, [2]string{resources.RuleTopology, topology},
			[2]string{resources.RuleGPU, oneOf(w, "true", "false")}, [2]string{resources.RulePriority, oneOf(w, "10", "90")},
			[2]string{zoneLabel, oneOf(w, "east", "!east")},
		)
		selector[rule[0]] = rule[1]
	}
	return must(resources.ParseWhere(selector))
}

func (w *world) someGroupRequest() resources.GroupRequest {
	group := resources.GroupRequest{Strategy: oneOf(w, resources.Pack, resources.Spread, resources.StrictPack, resources.StrictSpread)}
	bundle := resources.Bundle{Resources: w.someResources(), Where: w.someWhere()}
	if w.trials && w.chance(0.8) {
		bundle = resources.Bundle{Resources: amounts(oneOf(w, 1.0, 2), 0)}
		return resources.GroupRequest{Strategy: resources.Spread, Bundles: slices.Repeat([]resources.Bundle{bundle}, 2+w.random.IntN(3))}
	}
	for range oneOf(w, 1, 2, 2, 3, 4) {
		group.Bundles = append(group.Bundles, bundle)
		if w.chance(0.3) {
			bundle.Resources = w.someResources()
		}
	}
	return group
}

func (w *world) someRequest() resources.Request {
	r := resources.Request{Resources: w.someResources(), Where: w.someWhere()}
	switch group, variety := oneOf(w, w.users.groups...), w.random.IntN(10); {
	case group.Work != nil && (w.trials || w.chance(0.4)):
		bundle := w.random.IntN(len(group.Asked.Bundles))
		r = resources.Request{Group: id.Group(group.ID), Bundle: oneOf(w, bundle, resources.AnyBundle)}
		r.Resources = oneOf(w, group.Asked.Bundles[bundle].Resources, amounts(0.5, 0), nil)
	case variety == 0:
		soft := w.chance(0.5)
		r.Affinity = resources.Affinity{Node: oneOf(w, w.nodes...).ID, Soft: soft, SpillWhenBusy: soft}
	case variety == 1:
		r.Fallbacks = []resources.Where{w.someWhere()}
	case variety < 4:
		r.Resources, r.Placement = nil, amounts(1, 0)
	default:
		r.Spread = w.chance(0.2)
	}
	return r
}

func (w *world) someActorSpec(owner *process) *raypb.TaskSpec {
	var asks raypb.LeaseSpec
	wire.SetRequest(&asks, w.someRequest())
	return &raypb.TaskSpec{
		Type: raypb.TaskType_ACTOR_CREATION_TASK, JobId: []byte(owner.job), CallerAddress: addressOf(owner.Process),
		RequiredResources: asks.RequiredResources, RequiredPlacementResources: asks.RequiredPlacementResources,
		SchedulingStrategy: asks.SchedulingStrategy, LabelSelector: asks.LabelSelector, FallbackStrategy: asks.FallbackStrategy,
		ActorCreationTaskSpec: &raypb.ActorCreationTaskSpec{
			ActorId: []byte(newID[id.Actor](w, id.ActorSize)), Name: w.someName(),
			IsDetached: w.chance(0.2), MaxActorRestarts: oneOf[int64](w, 0, 1, -1),
		},
	}
}

func addressOf(p scheduler.Process) *raypb.Address {
	return &raypb.Address{WorkerId: []byte(p.Worker), NodeId: []byte(p.Node)}
}

func jobData(job *scheduler.Job) *raypb.JobTableData {
	return &raypb.JobTableData{
		JobId: []byte(job.ID), DriverAddress: addressOf(job.Driver), IsDead: job.Finished,
		Config: &raypb.JobConfig{RayNamespace: job.Namespace},
	}
}
