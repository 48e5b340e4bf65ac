package outbound

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

// Health says when a node counts as dead: after Failures checks in a row, Period
// apart, have failed or gone unanswered for Timeout.
type Health struct {
	Period, Timeout time.Duration
	Failures        int
}

// DefaultHealth has Ray's defaults.
func DefaultHealth() Health {
	return Health{Period: 3 * time.Second, Timeout: 10 * time.Second, Failures: 5}
}

// Watcher hears what watching a node finds.
type Watcher struct {
	// Interval returns the time until the next look at a healthy node.
	Interval func() time.Duration
	// Load gets the node's queued demand.
	Load      func(*raypb.ResourcesData)
	Reachable func(bool)
	// Dead ends the watch if it returns true, and else the count starts again.
	Dead func(cause error) bool
}

// Watch polls the node's demand for as long as it lives. An answer is proof of
// life; only without one is the node's health service asked, which answers even
// when the raylet's main thread is busy.
func (r *Raylet) Watch(health Health, w Watcher) {
	r.caller.Go(func() {
		timer := time.NewTimer(rand.N(w.Interval()) + time.Millisecond)
		defer timer.Stop()
		for failures := 0; ; {
			probe := r.probe
			if failures > 0 {
				probe = nil // hurrying the checks would shorten the node's time to recover
			}
			select {
			case <-timer.C:
			case <-probe:
			case <-r.ctx.Done():
				return
			}
			err := r.look(health, failures == 0, w.Load)
			if r.ctx.Err() != nil {
				return
			}
			if (err == nil) != (failures == 0) {
				w.Reachable(err == nil)
			}
			if err == nil {
				failures = 0
				timer.Reset(w.Interval())
				continue
			}
			if failures++; failures >= health.Failures {
				if w.Dead(fmt.Errorf("its health check failed %d times in a row, last with: %s", failures, status.Convert(err).Message())) {
					return
				}
				failures = 1
			}
			timer.Reset(health.pauseAfter(err))
		}
	})
}

// pauseAfter returns the time until the next check. A host that answers but has no
// such raylet leaves little room for a passing fault, so it is given less.
func (h Health) pauseAfter(err error) time.Duration {
	if status.Code(err) == codes.NotFound || strings.Contains(err.Error(), syscall.ECONNREFUSED.Error()) {
		return h.Period / 4
	}
	return h.Period
}

// LookNow brings the next look forward.
func (r *Raylet) LookNow() {
	select {
	case r.probe <- struct{}{}:
	default:
	}
}

var errOtherNode = errors.New("another raylet answers at the node's address")

func (r *Raylet) look(health Health, healthy bool, report func(*raypb.ResourcesData)) error {
	if healthy {
		if load, err := r.load(health.Period); err == nil {
			report(load)
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, health.Timeout)
	defer cancel()
	return check(ctx, r.conn, r.id)
}

// Check asks a node once, on a connection of its own, whether it is healthy.
func Check(ctx context.Context, security transport.Security, info *raypb.GcsNodeInfo) error {
	conn, err := security.Dial(hostPort(info.NodeManagerAddress, info.NodeManagerPort))
	if err != nil {
		return err
	}
	defer conn.Close()
	return check(ctx, conn, id.Node(info.NodeId))
}

func check(ctx context.Context, conn *grpc.ClientConn, node id.Node) error {
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: node.String()})
	if err == nil && reply.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		return errors.New("the raylet says that it is not serving")
	}
	return err
}

func (r *Raylet) load(timeout time.Duration) (*raypb.ResourcesData, error) {
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	reply, err := r.client.GetResourceLoad(ctx, &raypb.GetResourceLoadRequest{})
	if err == nil && id.Node(reply.Resources.GetNodeId()) != r.id {
		return nil, errOtherNode
	}
	return reply.GetResources(), err
}
