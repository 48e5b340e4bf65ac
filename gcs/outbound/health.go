package outbound

import (
	"context"
	"errors"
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

// pauseAfter returns the time until the next check. A host that answers but has no
// such raylet leaves little room for a passing fault, so it is given less.
func (h Health) pauseAfter(err error) time.Duration {
	if status.Code(err) == codes.NotFound || strings.Contains(err.Error(), syscall.ECONNREFUSED.Error()) {
		return h.Period / 4
	}
	return h.Period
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
	conn, err := security.Dial(RayletAddress(info))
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
	ctx, cancel := within(r.ctx, timeout)
	defer cancel()
	reply, err := r.client.GetResourceLoad(ctx, &raypb.GetResourceLoadRequest{})
	if err == nil && id.Node(reply.Resources.GetNodeId()) != r.id {
		return nil, errOtherNode
	}
	return reply.GetResources(), err
}
