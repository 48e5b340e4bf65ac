// Package api serves raysched's own calls. They work on a snapshot of the
// scheduler, so however long one takes, placement does not wait for it.
package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/proto/apipb"
)

// Register adds the API, as served by the leader that listens on address.
func Register(to grpc.ServiceRegistrar, l *leader.Leader, address string) {
	apipb.RegisterSchedulerServer(to, service{leader: l, address: address})
}

type service struct {
	apipb.UnimplementedSchedulerServer
	leader  *leader.Leader
	address string
}

func (s service) Status(ctx context.Context, r *apipb.StatusRequest) (*apipb.StatusReply, error) {
	facts, err := s.leader.Facts(ctx)
	if err != nil {
		return nil, err
	}
	reply := Describe(facts, int(r.Limit))
	reply.Leader, reply.Replicas = s.address, []*apipb.Replica{{Address: s.address, Role: "leader"}}
	return reply, s.leader.Journal.Confirm(ctx)
}
