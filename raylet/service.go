package raylet

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet/books"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

// service is a node as its callers see it: a raylet and its pretend workers.
type service struct {
	*Node
	raypb.UnimplementedNodeManagerServiceServer
	raypb.UnimplementedCoreWorkerServiceServer
	grpc_health_v1.UnimplementedHealthServer
}

// invalid is how raylets and workers refuse a call; no caller repeats it.
func invalid(cause error) error { return status.Error(codes.Aborted, "Invalid: "+cause.Error()) }

func (s *service) Check(_ context.Context, request *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if request.Service != "" && request.Service != s.labels[resources.LabelNodeID] {
		return nil, status.Error(codes.NotFound, "another node has this address")
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}

func (s *service) NotifyGCSRestart(context.Context, *raypb.NotifyGCSRestartRequest) (*raypb.NotifyGCSRestartReply, error) {
	s.fleet.tasks.Go(func() {
		if err := s.subscribe(s.ctx); err != nil {
			s.end(err)
		}
	})
	return &raypb.NotifyGCSRestartReply{}, nil
}

func (s *service) PrepareBundleResources(_ context.Context, request *raypb.PrepareBundleResourcesRequest) (*raypb.PrepareBundleResourcesReply, error) {
	bundles := make([]books.Bundle, len(request.BundleSpecs))
	for i, spec := range request.BundleSpecs {
		amounts, err := resources.ParseVector(spec.UnitResources)
		if err != nil {
			return nil, invalid(err)
		}
		bundles[i] = books.Bundle{ID: bundleID(spec), Resources: amounts}
	}
	s.mu.Lock()
	defer s.settle()
	return &raypb.PrepareBundleResourcesReply{Success: s.books.Prepare(bundles...)}, nil
}

func (s *service) CommitBundleResources(_ context.Context, request *raypb.CommitBundleResourcesRequest) (*raypb.CommitBundleResourcesReply, error) {
	s.mu.Lock()
	defer s.settle()
	bundles := bundleIDs(request.BundleSpecs)
	s.books.Commit(bundles...)
	if committed := s.fleet.config.Committed; committed != nil {
		committed(s.Node, bundles)
	}
	return &raypb.CommitBundleResourcesReply{}, nil
}

func (s *service) CancelResourceReserve(_ context.Context, request *raypb.CancelResourceReserveRequest) (*raypb.CancelResourceReserveReply, error) {
	key := bundleID(request.BundleSpec)
	if _, err := id.Parse[id.Group]([]byte(key.Group)); err != nil {
		return nil, invalid(err)
	}
	s.mu.Lock()
	defer s.settle()
	s.books.Cancel(key)
	return &raypb.CancelResourceReserveReply{}, nil
}

func (s *service) ReleaseUnusedBundles(_ context.Context, request *raypb.ReleaseUnusedBundlesRequest) (*raypb.ReleaseUnusedBundlesReply, error) {
	s.mu.Lock()
	defer s.settle()
	s.books.KeepBundles(bundleIDs(request.BundlesInUse)...)
	return &raypb.ReleaseUnusedBundlesReply{}, nil
}

func bundleID(spec *raypb.Bundle) resources.BundleID {
	key := spec.GetBundleId()
	return resources.BundleID{Group: id.Group(key.GetPlacementGroupId()), Index: int(key.GetBundleIndex())}
}

func bundleIDs(specs []*raypb.Bundle) []resources.BundleID {
	keys := make([]resources.BundleID, len(specs))
	for i, spec := range specs {
		keys[i] = bundleID(spec)
	}
	return keys
}

func (s *service) GetResourceLoad(context.Context, *raypb.GetResourceLoadRequest) (*raypb.GetResourceLoadReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.view()
	data := &raypb.ResourcesData{
		NodeId: []byte(s.id), NodeManagerAddress: s.address.Addr().String(), Labels: view.Labels,
		ResourcesTotal: view.ResourcesTotal, ResourcesAvailable: view.ResourcesAvailable,
		IdleDurationMs: view.IdleDurationMs, IsDraining: view.IsDraining,
		ResourceLoad: map[string]float64{}, ResourceLoadByShape: &raypb.ResourceLoad{},
	}
	for _, demand := range s.books.Load() {
		entry := demandOf(demand)
		for name, units := range entry.Shape {
			data.ResourceLoad[name] += units * float64(demand.Ready+demand.Infeasible)
		}
		data.ResourceLoadByShape.ResourceDemands = append(data.ResourceLoadByShape.ResourceDemands, entry)
	}
	return &raypb.GetResourceLoadReply{Resources: data}, nil
}

func demandOf(demand books.Demand) *raypb.ResourceDemand {
	r := demand.Request
	entry := &raypb.ResourceDemand{
		Shape:                       wire.Shape(r.Need(), r.Group, r.Bundle),
		NumReadyRequestsQueued:      uint64(demand.Ready),
		NumInfeasibleRequestsQueued: uint64(demand.Infeasible),
	}
	for _, where := range r.Choices() {
		selector := wire.Selector(where.Full()).GetLabelConstraints()
		entry.LabelSelectors = append(entry.LabelSelectors, &raypb.LabelSelector{LabelConstraints: selector})
	}
	return entry
}

// DrainRaylet makes the node take no new work, and leave once it is idle.
func (s *service) DrainRaylet(_ context.Context, request *raypb.DrainRayletRequest) (*raypb.DrainRayletReply, error) {
	s.mu.Lock()
	defer s.settle()
	reason := raypb.NodeDeathInfo_AUTOSCALER_DRAIN_PREEMPTED
	if request.Reason == raypb.DrainNodeReason_DRAIN_NODE_REASON_IDLE_TERMINATION {
		if !s.books.Idle() {
			return &raypb.DrainRayletReply{RejectionReasonMessage: "the node is not idle"}, nil
		}
		reason = raypb.NodeDeathInfo_AUTOSCALER_DRAIN_IDLE
	}
	s.departure = &raypb.NodeDeathInfo{Reason: reason, ReasonMessage: request.ReasonMessage}
	s.drainDeadline = request.DeadlineTimestampMs
	s.books.Drain()
	return &raypb.DrainRayletReply{IsAccepted: true}, nil
}

func (s *service) ShutdownRaylet(_ context.Context, request *raypb.ShutdownRayletRequest) (*raypb.ShutdownRayletReply, error) {
	if request.Graceful {
		s.leave()
	} else {
		s.end(ErrStopped)
	}
	return &raypb.ShutdownRayletReply{}, nil
}
