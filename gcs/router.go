package gcs

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/api"
	"github.com/raysched/raysched/gcs/forward"
	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/gcs/services"
	"github.com/raysched/raysched/proto/transport"
)

// streamWorkers stand by for calls, which spares each the growing of a new stack. Calls
// that find them all busy, as with nodes' long polls, get goroutines of their own.
const streamWorkers = 256

// router hands each call to the leader of the moment, here or elsewhere. The gRPC
// server outlives leaders, so it knows the services only by their descriptions.
type router struct {
	logger *slog.Logger
	calls  *prometheus.CounterVec
	took   *prometheus.HistogramVec

	changing sync.Mutex
	current  atomic.Pointer[routes]
}

// routes is where calls can go.
type routes struct {
	term     *term         // the last that this replica led
	link     *forward.Link // to the leader that it follows, or nil
	replaced chan struct{}
}

// term is the services of one leader.
type term struct {
	leader *leader.Leader // nil before the first
	// clusterID is the cluster as Ray knows it, and replicas as forwarders do.
	clusterID, replicas string
	services            map[*grpc.ServiceDesc]any
}

func newTerm(l *leader.Leader) *term {
	t := &term{leader: l, services: map[*grpc.ServiceDesc]any{}}
	services.Register(t, l)
	api.Register(t, l)
	registerPage(t, l)
	return t
}

func (t *term) RegisterService(description *grpc.ServiceDesc, service any) {
	t.services[description] = service
}

func (t *term) serving() bool { return t.leader != nil && t.leader.Context().Err() == nil }

// admit refuses a call that is meant for another cluster.
func (t *term) admit(ctx context.Context) error {
	if theirs := transport.Header(ctx, forward.Header); theirs != "" && theirs != t.replicas {
		return replica.ErrDeposed
	}
	if theirs := transport.Header(ctx, transport.ClusterIDHeader); theirs != t.clusterID && strings.Trim(theirs, "f") != "" {
		return status.Error(codes.Unauthenticated, "WrongClusterID: the caller belongs to another cluster, or to an earlier one at this address")
	}
	return nil
}

func newRouter(registry prometheus.Registerer, logger *slog.Logger) *router {
	r := &router{logger: logger, calls: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "raysched_grpc_calls_total", Help: "gRPC calls answered, by method and gRPC status.",
	}, []string{"method", "code"})}
	r.took = promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "raysched_grpc_seconds", Help: "Time to answer a gRPC call, which for some methods is mostly waiting.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
	}, []string{"method"})
	r.current.Store(&routes{term: newTerm(nil), replaced: make(chan struct{})})
	r.registerMetrics(registry)
	return r
}

func (r *router) change(edit func(*routes)) {
	r.changing.Lock()
	defer r.changing.Unlock()
	next := *r.current.Load()
	next.replaced = make(chan struct{})
	edit(&next)
	close(r.current.Swap(&next).replaced)
}

func (r *router) serveWith(l *leader.Leader) {
	t := newTerm(l)
	t.clusterID = hex.EncodeToString(l.ClusterID())
	_, t.replicas = l.Journal.Replica().Identity()
	r.change(func(next *routes) { next.term = t })
}

// forwardOver sends calls over a link until its leader is lost or ctx ends, and
// then closes it.
func (r *router) forwardOver(ctx context.Context, link *forward.Link) error {
	defer link.Close()
	r.change(func(next *routes) { next.link = link })
	defer r.change(func(next *routes) { next.link = nil })
	return link.Watch(ctx)
}

// ready reports whether a call would go somewhere at once.
func (r *router) ready() bool {
	now := r.current.Load()
	return now.term.serving() || now.link != nil
}

func (r *router) newServer(security transport.Security) *grpc.Server {
	server := security.NewServer(grpc.WaitForHandlers(true), grpc.NumStreamWorkers(streamWorkers))
	for description := range r.current.Load().term.services {
		server.RegisterService(r.wrap(description), nil)
	}
	r.registerStandardServices(server)
	return server
}

func (r *router) wrap(description *grpc.ServiceDesc) *grpc.ServiceDesc {
	wrapped := &grpc.ServiceDesc{ServiceName: description.ServiceName, Metadata: description.Metadata}
	for _, method := range description.Methods {
		handle, route, name := method.Handler, r.route(method.MethodName), "/"+description.ServiceName+"/"+method.MethodName
		method.Handler = func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (reply any, err error) {
			err = route(ctx, func(t *term) error {
				reply, err = handle(t.services[description], ctx, decode, nil)
				return err
			}, func(link *forward.Link) error {
				reply, err = link.Unary(ctx, name, decode)
				return err
			})
			return reply, err
		}
		wrapped.Methods = append(wrapped.Methods, method)
	}
	for _, stream := range description.Streams {
		handle, route, name := stream.Handler, r.route(stream.StreamName), "/"+description.ServiceName+"/"+stream.StreamName
		stream.Handler = func(_ any, call grpc.ServerStream) error {
			return route(call.Context(),
				func(t *term) error { return handle(t.services[description], call) },
				func(link *forward.Link) error { return link.Stream(name, call) })
		}
		wrapped.Streams = append(wrapped.Streams, stream)
	}
	return wrapped
}

// route returns the function through which every call of one method passes.
func (r *router) route(method string) func(context.Context, func(*term) error, func(*forward.Link) error) error {
	succeeded := r.calls.WithLabelValues(method, codes.OK.String())
	took := sync.OnceValue(func() prometheus.Observer { return r.took.WithLabelValues(method) }) // no series for methods never called
	return func(ctx context.Context, here func(*term) error, there func(*forward.Link) error) (err error) {
		began := time.Now()
		defer func() {
			took().Observe(time.Since(began).Seconds())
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
		return r.dispatch(ctx, here, there)
	}
}

// dispatch waits for a leader, and has it answer. A call that may have reached one
// leader is not sent to the next: only its caller can tell whether that is safe.
func (r *router) dispatch(ctx context.Context, here func(*term) error, there func(*forward.Link) error) error {
	for {
		now := r.current.Load()
		switch {
		case now.term.serving():
			if err := now.term.admit(ctx); err != nil {
				return err
			}
			return here(now.term)
		case now.link == nil:
		case transport.Header(ctx, forward.Header) != "":
			return replica.ErrDeposed
		default:
			if err := there(now.link); !errors.Is(err, forward.ErrNotSent) {
				return err
			}
		}
		select {
		case <-now.replaced:
		case <-ctx.Done():
			return ctx.Err()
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
