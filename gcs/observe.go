package gcs

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/forward"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/metrics"
	"github.com/raysched/raysched/gcs/page"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/transport"
)

// This file connects what operators watch, the page, the metrics and gRPC's health
// service, to the leader of the moment.

func registerPage(to grpc.ServiceRegistrar, l *leader.Leader) {
	apipb.RegisterPageServer(to, page.NewService(l.Facts, func() []leader.Happening { return l.History.Recent() }))
}

func (d *Daemon) page() http.Handler {
	return page.Handler(page.Sources{View: d.router.view, Replicas: d.replica.Members})
}

// view takes the path of a call that has come in over gRPC.
func (r *router) view(ctx context.Context, request *apipb.ViewRequest) (*apipb.ViewReply, error) {
	ctx, reply := metadata.NewIncomingContext(ctx, metadata.MD{}), &apipb.ViewReply{}
	err := r.dispatch(ctx, func(t *term) (err error) {
		reply, err = t.services[&apipb.Page_ServiceDesc].(apipb.PageServer).View(ctx, request)
		return err
	}, func(link *forward.Link) error {
		raw, err := link.Unary(ctx, apipb.Page_View_FullMethodName, func(into any) error {
			encoded, err := request.MarshalVT()
			*into.(*transport.Raw) = transport.Raw{encoded}
			return err
		})
		if err != nil {
			return err
		}
		return reply.UnmarshalVT((*raw.(*transport.Raw))[0])
	})
	return reply, err
}

func (r *router) registerMetrics(registry prometheus.Registerer) {
	registry.MustRegister(
		metrics.Cluster(func() *leader.Leader {
			if t := r.current.Load().term; t.serving() {
				return t.leader
			}
			return nil
		}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "raysched_ready", Help: "1 if this replica leads, or reaches the leader."}, func() float64 {
			if r.ready() {
				return 1
			}
			return 0
		}),
	)
}

// registerStandardServices adds what tools such as grpcurl and Kubernetes expect.
func (r *router) registerStandardServices(server *grpc.Server) {
	grpc_health_v1.RegisterHealthServer(server, healthService{router: r})
	reflection.Register(server)
}

// healthService answers as /readyz does.
type healthService struct {
	grpc_health_v1.UnimplementedHealthServer
	router *router
}

func (s healthService) Check(_ context.Context, r *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	// A raylet's check names its node, and must not take us for one.
	if r.Service != "" {
		return nil, status.Error(codes.NotFound, "only the daemon as a whole has a health; name no service")
	}
	if s.router.ready() {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
}
