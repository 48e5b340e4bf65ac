package main

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/transport"
)

const (
	// transferTimeout is long enough to move a large state over a slow network.
	transferTimeout = 10 * time.Minute
	knockTimeout    = 3 * time.Second
	leaderPoll      = 50 * time.Millisecond
)

// connectAtLength is connect for work that may outlast its timeout, which then only
// bounds the wait for a leader.
func (f *clientFlags) connectAtLength(parent context.Context, use func(context.Context, *grpc.ClientConn) error) error {
	return f.connect(parent, func(ctx context.Context, conn *grpc.ClientConn) error {
		if _, err := awaitLeader(ctx, conn, ""); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(parent, transferTimeout)
		defer cancel()
		return use(ctx, conn)
	})
}

// awaitLeader returns the leader's address once there is a leader other than former.
func awaitLeader(ctx context.Context, conn *grpc.ClientConn, former string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for {
		members, err := apipb.NewMembersClient(conn).ListMembers(ctx, &apipb.ListMembersRequest{})
		if err != nil || members.Leader != "" && members.Leader != former {
			return members.GetLeader(), err
		}
		time.Sleep(leaderPoll)
	}
}

// strandedError is the failure of a call to a replica that has no leader.
type strandedError struct {
	address string
	members *apipb.ListMembersReply
}

func (e *strandedError) Error() string {
	if e.members.Leader != "" {
		return fmt.Sprintf("%s had no leader just now; try again, or pass --address %s", e.address, e.members.Leader)
	}
	return fmt.Sprintf("%s has no leader, which takes a majority of its %s; `raysched members` shows them",
		e.address, plural(len(e.members.Replicas), "replica"))
}

// askIfStranded calls as replicas do, whom one without a leader still answers. It
// returns nil if no replica does.
func askIfStranded(ctx context.Context, security transport.Security, address string) error {
	conn, err := peer.Dialer{Security: security}.Dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), knockTimeout)
	defer cancel()
	if members, err := apipb.NewMembersClient(conn).ListMembers(ctx, &apipb.ListMembersRequest{}); err == nil && len(members.Replicas) > 1 {
		return &strandedError{address, members}
	}
	return nil
}
