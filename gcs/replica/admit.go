package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/peer"
)

const tendingPause = 500 * time.Millisecond

// AddMember admits the replica at an address, and waits until it votes. The replica
// must be empty, or have been a member before.
func (r *Replica) AddMember(ctx context.Context, address string) error {
	g := r.config.Network.Greet(ctx, address)[address]
	for since := time.Now(); g.Err != nil && time.Since(since) < quietStart && pause(ctx, greetingPause); {
		g = r.config.Network.Greet(ctx, address)[address] // it may only just be starting
	}
	r.changing.Lock()
	err := r.admit(ctx, address, g)
	r.changing.Unlock()
	for err == nil {
		if m, isMember := r.member(g.Id); !isMember || !r.leads() {
			return ErrDeposed
		} else if m.Suffrage == raft.Voter {
			return nil
		}
		pause(ctx, greetingPause)
		err = ctx.Err()
	}
	return err
}

// admit adds a replica without a vote, or notes a member's new address.
func (r *Replica) admit(ctx context.Context, address string, g peer.Greeting) error {
	_, cluster := r.Identity()
	switch {
	case g.Err != nil:
		return fmt.Errorf("the leader cannot reach a replica at %s: %s", address, status.Convert(g.Err).Message())
	case g.Cluster != "" && g.Cluster != cluster:
		return fmt.Errorf("%s belongs to another cluster; start it with an empty --data-dir, and --peers that name this cluster's replicas", address)
	}
	if _, isMember := r.member(g.Id); !isMember {
		if err := r.meetPeersOf(ctx, address, g); err != nil {
			return err
		}
		r.config.Logger.Info("admitting a replica", "address", address)
	}
	newcomer := peer.Member(g.Id, address)
	return deposed(r.raft.AddNonvoter(newcomer.ID, newcomer.Address, 0, 0).Error())
}

// meetPeersOf makes sure that a newcomer was meant for this cluster. A replica that
// has been on its own also learns here by which address others reach it.
func (r *Replica) meetPeersOf(ctx context.Context, address string, newcomer peer.Greeting) error {
	_, cluster := r.Identity()
	for known, g := range r.config.Network.Greet(ctx, newcomer.Peers...) {
		if len(r.members()) > 1 && g.GetCluster() == cluster {
			return nil
		}
		if self := peer.Member(r.id, known); g.GetId() == r.id {
			return deposed(r.raft.AddVoter(self.ID, self.Address, 0, 0).Error())
		}
	}
	return fmt.Errorf("the --peers of %s name no replica of this cluster", address)
}

// tendMembers looks after the other replicas until ctx ends. Every step follows from
// the log and from their answers, so the next leader carries on.
func (r *Replica) tendMembers(ctx context.Context) {
	said := map[string]string{} // the last trouble logged, by address
	for pause(ctx, tendingPause) {
		r.changing.Lock()
		wanted := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Others(), r.config.Peers))))
		r.config.Network.Retain(func(address string) bool { return slices.Contains(wanted, address) })
		for address, g := range r.config.Network.Greet(ctx, wanted...) {
			trouble := r.tend(ctx, address, g)
			if ctx.Err() != nil || trouble == said[address] {
				continue
			}
			if said[address] = trouble; trouble == "" {
				r.config.Logger.Info("a replica is well again", "address", address)
			} else {
				r.config.Logger.Warn("a replica is in trouble", "address", address, "cause", trouble)
			}
		}
		r.changing.Unlock()
	}
}

// tend takes the next step with the replica at an address, and returns what is
// wrong with it, or "".
func (r *Replica) tend(ctx context.Context, address string, g peer.Greeting) string {
	m, isMember := r.member(g.GetId())
	var err error
	switch {
	case g.Err != nil:
		if slices.Contains(r.Others(), address) {
			return status.Convert(g.Err).Message()
		}
	case g.Id == r.id:
	case !isMember && g.Cluster == *r.cluster.Load() && !slices.Contains(r.Others(), address):
		return "it is in --peers but is no member; drop it there, or run `raysched members add`"
	case !isMember:
		err = r.admit(ctx, address, g)
	case m.Suffrage != raft.Voter && g.LastIndex > 0 && g.LastIndex+trailingEntries >= r.raft.CommitIndex():
		err = r.promote(m)
	}
	if err != nil {
		return err.Error()
	}
	return g.GetTrouble()
}

// promote gives a member a vote, in place of any that had its address before.
func (r *Replica) promote(m raft.Server) error {
	for _, old := range r.members() {
		if old.ID != m.ID && peer.HostPort(old.Address) == peer.HostPort(m.Address) {
			if err := r.raft.RemoveServer(old.ID, 0, 0).Error(); err != nil {
				return err
			}
		}
	}
	if err := r.raft.AddVoter(m.ID, m.Address, 0, 0).Error(); err != nil {
		return err
	}
	r.config.Logger.Info("a replica has caught up, and votes", "address", peer.HostPort(m.Address))
	return nil
}
