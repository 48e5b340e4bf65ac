package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// Spec is what a task spec and a lease spec say alike.
type Spec interface {
	GetRequiredResources() map[string]float64
	GetRequiredPlacementResources() map[string]float64
	GetSchedulingStrategy() *raypb.SchedulingStrategy
	GetLabelSelector() *raypb.LabelSelector
	GetFallbackStrategy() *raypb.FallbackStrategy
}

// ParseRequest reads what a task or an actor asks for.
func ParseRequest(spec Spec) (resources.Request, error) {
	var r resources.Request
	var err error
	if r.Resources, r.Group, r.Bundle, err = ParseShape(spec.GetRequiredResources()); err != nil {
		return r, err
	}
	if shape := spec.GetRequiredPlacementResources(); len(shape) > 0 {
		placement, _, _, err := ParseShape(shape)
		if err != nil {
			return r, err
		}
		if placement = placement.Max(r.Resources); !placement.Equal(r.Resources) {
			r.Placement = placement
		}
	}
	if r.Where, err = ParseWhere(spec.GetLabelSelector()); err != nil {
		return r, err
	}
	for _, option := range spec.GetFallbackStrategy().GetOptions() {
		fallback, err := ParseWhere(option.GetLabelSelector())
		if err != nil {
			return r, fmt.Errorf("fallback strategy: %w", err)
		}
		r.Fallbacks = append(r.Fallbacks, fallback)
	}
	return r, parseStrategy(spec.GetSchedulingStrategy(), &r)
}

func parseStrategy(strategy *raypb.SchedulingStrategy, r *resources.Request) error {
	r.Spread = strategy.GetSpreadSchedulingStrategy() != nil
	if s := strategy.GetNodeAffinitySchedulingStrategy(); s != nil {
		node, err := id.Parse[id.Node](s.NodeId)
		r.Affinity = resources.Affinity{Node: node, Soft: s.Soft, SpillWhenBusy: s.SpillOnUnavailable, FailWhenBusy: s.FailOnUnavailable}
		return err
	}
	if s := strategy.GetPlacementGroupSchedulingStrategy(); s != nil {
		group, err := id.Optional[id.Group](s.PlacementGroupId)
		if s.PlacementGroupBundleIndex < resources.AnyBundle || s.PlacementGroupBundleIndex >= resources.MaxBundles {
			return fmt.Errorf("there is no bundle %d in any placement group", s.PlacementGroupBundleIndex)
		}
		r.Group, r.Bundle = cmp.Or(group, r.Group), int(s.PlacementGroupBundleIndex)
		return err
	}
	if s := strategy.GetNodeLabelSchedulingStrategy(); s != nil {
		hard, err := parseMatch(s.Hard)
		if err != nil {
			return err
		}
		r.Where.Selector = r.Where.Selector.And(hard...)
		for i := range r.Fallbacks {
			r.Fallbacks[i].Selector = r.Fallbacks[i].Selector.And(hard...)
		}
		r.Preferred, err = parseMatch(s.Soft)
		return err
	}
	return nil
}

// SetRequest writes a request into a lease spec as a Ray client would. The
// node-label strategy's existence tests and preferences are left out.
func SetRequest(spec *raypb.LeaseSpec, r resources.Request) {
	spec.RequiredResources = Shape(r.Resources, r.Group, r.Bundle)
	spec.RequiredPlacementResources = nil
	if r.Placement != nil {
		spec.RequiredPlacementResources = Shape(r.Placement, r.Group, r.Bundle)
	}
	spec.LabelSelector = Selector(r.Where.Full())
	spec.FallbackStrategy = nil
	if len(r.Fallbacks) > 0 {
		spec.FallbackStrategy = &raypb.FallbackStrategy{}
	}
	for _, fallback := range r.Fallbacks {
		spec.FallbackStrategy.Options = append(spec.FallbackStrategy.Options, &raypb.FallbackOption{LabelSelector: Selector(fallback.Full())})
	}
	spec.SchedulingStrategy = strategyOf(r)
}

func strategyOf(r resources.Request) *raypb.SchedulingStrategy {
	var s raypb.SchedulingStrategy
	switch {
	case r.Group != "":
		s.SchedulingStrategy = &raypb.SchedulingStrategy_PlacementGroupSchedulingStrategy{
			PlacementGroupSchedulingStrategy: &raypb.PlacementGroupSchedulingStrategy{
				PlacementGroupId: []byte(r.Group), PlacementGroupBundleIndex: int64(r.Bundle),
			},
		}
	case r.Affinity.Node != "":
		s.SchedulingStrategy = &raypb.SchedulingStrategy_NodeAffinitySchedulingStrategy{
			NodeAffinitySchedulingStrategy: &raypb.NodeAffinitySchedulingStrategy{
				NodeId: []byte(r.Affinity.Node), Soft: r.Affinity.Soft,
				SpillOnUnavailable: r.Affinity.SpillWhenBusy, FailOnUnavailable: r.Affinity.FailWhenBusy,
			},
		}
	case r.Spread:
		s.SchedulingStrategy = &raypb.SchedulingStrategy_SpreadSchedulingStrategy{SpreadSchedulingStrategy: &raypb.SpreadSchedulingStrategy{}}
	default:
		s.SchedulingStrategy = &raypb.SchedulingStrategy_DefaultSchedulingStrategy{DefaultSchedulingStrategy: &raypb.DefaultSchedulingStrategy{}}
	}
	return &s
}

// ActorLease returns the lease spec for an actor's worker, short of the lease id
// and of what [SetRequest] fills in.
func ActorLease(task *raypb.TaskSpec) *raypb.LeaseSpec {
	creation := task.GetActorCreationTaskSpec()
	lease := &raypb.LeaseSpec{
		JobId:                task.JobId,
		CallerAddress:        task.CallerAddress,
		Type:                 raypb.TaskType_ACTOR_CREATION_TASK,
		ActorId:              creation.GetActorId(),
		IsDetachedActor:      creation.GetIsDetached(),
		RootDetachedActorId:  task.RootDetachedActorId,
		MaxActorRestarts:     creation.GetMaxActorRestarts(),
		Depth:                task.Depth,
		RuntimeEnvInfo:       task.RuntimeEnvInfo,
		ParentTaskId:         task.ParentTaskId,
		Language:             task.Language,
		FunctionDescriptor:   task.FunctionDescriptor,
		DynamicWorkerOptions: creation.GetDynamicWorkerOptions(),
		TaskName:             task.Name,
	}
	for _, arg := range task.Args {
		if arg.ObjectRef != nil && !arg.IsInlined {
			lease.Dependencies = append(lease.Dependencies, arg.ObjectRef)
		}
	}
	return lease
}

// ReadyCheck is our name for the task behind a placement group's ready().
const ReadyCheck = "pg.ready()"

// TaskName returns what to call a task that Ray reports under a name.
func TaskName(name string) string {
	if strings.HasSuffix(name, "bundle_reservation_check_func") {
		return ReadyCheck
	}
	return name
}

// ClassName returns the class of an actor, in any of Ray's languages.
func ClassName(function *raypb.FunctionDescriptor) string {
	return cmp.Or(
		function.GetPythonFunctionDescriptor().GetClassName(),
		function.GetJavaFunctionDescriptor().GetClassName(),
		function.GetCppFunctionDescriptor().GetClassName(),
	)
}

// ParseDevices returns the devices that a grant's resource mapping names
// outside any group.
func ParseDevices(mapping []*raypb.ResourceMapEntry) []resources.Share {
	var shares []resources.Share
	for _, entry := range mapping {
		if !resources.IsAccelerator(entry.Name) {
			continue
		}
		for _, device := range entry.ResourceIds {
			if q := resources.Reported(device.Quantity); q > 0 {
				shares = append(shares, resources.Share{Name: entry.Name, Device: int(device.Index), Quantity: q})
			}
		}
	}
	return shares
}
