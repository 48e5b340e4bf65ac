package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/proto/apipb"
)

// The roles of members.
const (
	RoleLeader      = "leader"
	RoleFollower    = "follower"
	RoleJoining     = "joining"
	RoleUnreachable = "unreachable"
)

func (r *Replica) members() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func (r *Replica) member(id string) (raft.Server, bool) {
	for _, m := range r.members() {
		if string(m.ID) == id {
			return m, true
		}
	}
	return raft.Server{}, false
}

func (r *Replica) otherVoters() (others []raft.Server) {
	for _, m := range r.members() {
		if m.Suffrage == raft.Voter && string(m.ID) != r.id {
			others = append(others, m)
		}
	}
	return others
}

// Others returns the addresses of the other members.
func (r *Replica) Others() (addresses []string) {
	for _, m := range r.members() {
		if string(m.ID) != r.id {
			addresses = append(addresses, peer.HostPort(m.Address))
		}
	}
	return addresses
}

// standing is a member, and how it answered just now.
type standing struct {
	raft.Server
	*apipb.Replica
}

func (s standing) address() string { return s.Replica.Address }
func (s standing) fit() bool       { return s.Suffrage == raft.Voter && s.Trouble == "" }

// survey says hello to every member, and returns them in the order of their
// addresses.
func (r *Replica) survey(ctx context.Context) []standing {
	members := r.members()
	greetings := r.config.Network.Greet(ctx, r.Others()...)
	var all []standing
	for _, m := range members {
		address := peer.HostPort(m.Address)
		g := greetings[address]
		if string(m.ID) == r.id {
			if g = (peer.Greeting{HelloReply: r.Hello()}); len(members) == 1 {
				address = r.address // on its own, it may have moved
			}
		}
		s := standing{m, &apipb.Replica{Address: address, Role: RoleUnreachable}}
		switch {
		case g.Err != nil:
			s.Trouble = status.Convert(g.Err).Message()
		case g.GetId() != string(m.ID):
			s.Trouble = "a replica with another data directory has its address"
		default:
			s.Role, s.LastIndex, s.Trouble = roleOf(m, g), g.LastIndex, g.Trouble
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b standing) int { return cmp.Compare(a.address(), b.address()) })
	return all
}

func roleOf(m raft.Server, g peer.Greeting) string {
	switch {
	case g.Leads:
		return RoleLeader
	case m.Suffrage == raft.Voter:
		return RoleFollower
	}
	return RoleJoining
}

// Members describes the members that this replica knows of; or, while it has joined
// no cluster, its peers.
func (r *Replica) Members(ctx context.Context) *apipb.ListMembersReply {
	reply := &apipb.ListMembersReply{}
	for _, s := range r.survey(ctx) {
		if reply.Replicas = append(reply.Replicas, s.Replica); s.Role == RoleLeader && (reply.Leader == "" || string(s.ID) == r.id) {
			reply.Leader = s.address()
		}
	}
	if len(reply.Replicas) > 0 {
		return reply
	}
	greetings := r.config.Network.Greet(ctx, r.config.Peers...)
	for _, address := range r.config.Peers {
		replica := &apipb.Replica{Address: address, Role: RoleJoining}
		if g := greetings[address]; g.Err != nil {
			replica.Role, replica.Trouble = RoleUnreachable, status.Convert(g.Err).Message()
		} else if g.Leads {
			replica.Role, reply.Leader = RoleLeader, address
		} else if g.Cluster != "" {
			replica.Role = RoleFollower
		}
		reply.Replicas = append(reply.Replicas, replica)
	}
	return reply
}

// RemoveMember takes the replica at an address out of the cluster, unless too few
// of the rest are well.
func (r *Replica) RemoveMember(ctx context.Context, address string) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	var leaving []raft.ServerID
	var voters, fit int
	for _, s := range r.survey(ctx) {
		switch {
		case s.address() == address:
			leaving = append(leaving, s.ID)
		case s.fit():
			fit++
			fallthrough
		case s.Suffrage == raft.Voter:
			voters++
		}
	}
	switch {
	case len(leaving) == 0:
		return notMember(address)
	case voters == 0:
		return fmt.Errorf("%s is the only replica", address)
	case fit <= voters/2:
		return fmt.Errorf("without %s, %d of %d replicas would be well, which is no majority", address, fit, voters)
	}
	for _, id := range leaving {
		if err := r.raft.RemoveServer(id, 0, 0).Error(); err != nil {
			return deposed(err)
		}
	}
	r.config.Logger.Info("removed a replica", "address", address)
	return nil
}

// HandOver makes the replica at an address the leader; for "", the one that is
// furthest ahead.
func (r *Replica) HandOver(ctx context.Context, address string) error {
	if !r.leads() {
		return ErrDeposed
	}
	heirs := slices.DeleteFunc(r.survey(ctx), func(s standing) bool {
		return address != "" && s.address() != address || address == "" && (string(s.ID) == r.id || !s.fit())
	})
	if len(heirs) == 0 && address != "" {
		return notMember(address)
	} else if len(heirs) == 0 {
		return errors.New("no other replica is able to lead")
	}
	heir := slices.MaxFunc(heirs, func(a, b standing) int { return cmp.Compare(a.LastIndex, b.LastIndex) })
	if string(heir.ID) == r.id {
		return nil
	}
	if !heir.fit() {
		return fmt.Errorf("%s cannot lead: %s", address, cmp.Or(heir.Trouble, "it is still joining"))
	}
	return deposed(r.raft.LeadershipTransferToServer(heir.ID, heir.Server.Address).Error())
}

func notMember(address string) error {
	return fmt.Errorf("%q is not a member; `raysched members` lists them", address)
}

// deposed marks those of raft's errors that the next leader would not have.
func deposed(err error) error {
	for _, passing := range []error{raft.ErrNotLeader, raft.ErrLeadershipLost, raft.ErrLeadershipTransferInProgress, raft.ErrRaftShutdown} {
		if errors.Is(err, passing) {
			return fmt.Errorf("%w: %w", ErrDeposed, err)
		}
	}
	return err
}
