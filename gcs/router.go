package gcs

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/gcs/services"
	"github.com/raysched/raysched/proto/transport"
)

// router hands each call to the leader of the moment. The gRPC server outlives
// leaders, so it knows the services only by their descriptions.
type router struct {
	logger  *slog.Logger
	calls   *prometheus.CounterVec
	current atomic.Pointer[term]
}

// term is the services of one leader.
type term struct {
	leader    *leader.Leader // nil before the first
	clusterID string
	services  map[*grpc.ServiceDesc]any
	replaced  chan struct{}
}

func newTerm(l *leader.Leader, address string) *term {
	t := &term{leader: l, services: map[*grpc.ServiceDesc]any{}, replaced: make(chan struct{})}
	services.Register(t, l)
	api.Register(t, l, address)
	return t
}

func (t *term) RegisterService(description *grpc.ServiceDesc, service any) {
	t.services[description] = service
}

func (t *term) serving() bool { return t.leader != nil && t.leader.Context().Err() == nil }

func newRouter(registry prometheus.Registerer, logger *slog.Logger) *router {
	r := &router{logger: logger, calls: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "raysched_grpc_calls_total", Help: "gRPC calls answered, by method and gRPC status.",
	}, []string{"method", "code"})}
	r.current.Store(newTerm(nil, ""))
	return r
}

func (r *router) serveWith(l *leader.Leader, address string) {
	t := newTerm(l, address)
	t.clusterID = hex.EncodeToString(l.ClusterID())
	close(r.current.Swap(t).replaced)
}

func (r *router) newServer(security transport.Security) *grpc.Server {
	server := security.NewServer(grpc.WaitForHandlers(true))
	for description := range r.current.Load().services {
		server.RegisterService(r.wrap(description), nil)
	}
	return server
}

func (r *router) wrap(description *grpc.ServiceDesc) *grpc.ServiceDesc {
	wrapped := &grpc.ServiceDesc{ServiceName: description.ServiceName, Metadata: description.Metadata}
	for _, method := range description.Methods {
		handle, route := method.Handler, r.route(description, method.MethodName)
		method.Handler = func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (reply any, err error) {
			err = route(ctx, func(service any) error {
				reply, err = handle(service, ctx, decode, nil)
				return err
			})
			return reply, err
		}
		wrapped.Methods = append(wrapped.Methods, method)
	}
	for _, stream := range description.Streams {
		handle, route := stream.Handler, r.route(description, stream.StreamName)
		stream.Handler = func(_ any, call grpc.ServerStream) error {
			return route(call.Context(), func(service any) error { return handle(service, call) })
		}
		wrapped.Streams = append(wrapped.Streams, stream)
	}
	return wrapped
}

// route returns the function through which every call of one method passes.
func (r *router) route(description *grpc.ServiceDesc, method string) func(context.Context, func(service any) error) error {
	succeeded := r.calls.WithLabelValues(method, codes.OK.String())
	return func(ctx context.Context, handle func(any) error) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				r.logger.Error("a call panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
				err = status.Errorf(codes.Internal, "raysched failed on this %s call; see its log", method)
			}
			if err = asStatus(err); err == nil {
				succeeded.Inc()
			} else {
				r.calls.WithLabelValues(method, status.Code(err).String()).Inc()
			}
		}()
		t, err := r.await(ctx)
		if err != nil {
			return err
		}
		if theirs := transport.Header(ctx, "ray_cluster_id"); theirs != t.clusterID && strings.Trim(theirs, "f") != "" {
			return status.Error(codes.Unauthenticated, "WrongClusterID: the caller belongs to another cluster, or to an earlier one at this address")
		}
		return handle(t.services[description])
	}
}

// await returns the present term, and waits for one if there is none.
func (r *router) await(ctx context.Context) (*term, error) {
	for {
		t := r.current.Load()
		if t.serving() {
			return t, nil
		}
		select {
		case <-t.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// asStatus gives an error the code that makes Ray's clients do the right thing:
// they repeat a call that ends in UNAVAILABLE, and for ever one that ends in UNKNOWN.
func asStatus(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return status.Error(codes.DeadlineExceeded, err.Error())
	case errors.Is(err, replica.ErrDeposed), errors.Is(err, context.Canceled):
		return status.Error(codes.Unavailable, err.Error())
	}
	return status.Error(codes.Internal, err.Error())
}
