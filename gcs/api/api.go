// Package api serves raysched's own calls. They work on a snapshot of the
// scheduler, so however long one takes, placement does not wait for it.
package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/apipb"
)

// Register adds the API, as served by one leader.
func Register(to grpc.ServiceRegistrar, l *leader.Leader) {
	apipb.RegisterSchedulerServer(to, service{leader: l})
	apipb.RegisterAdminServer(to, adminService{leader: l})
}

type service struct {
	apipb.UnimplementedSchedulerServer
	leader *leader.Leader
}

func (s service) Status(ctx context.Context, r *apipb.StatusRequest) (*apipb.StatusReply, error) {
	facts, err := s.leader.Facts(ctx)
	if err != nil {
		return nil, err
	}
	reply := Describe(facts, int(r.Limit))
	members := s.leader.Journal.Replica().Members(ctx)
	reply.Leader, reply.Replicas = members.Leader, members.Replicas
	return reply, s.leader.Journal.Confirm(ctx)
}
