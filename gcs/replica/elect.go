package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/peer"
)

// Raft has one timeout for a leader that is dead and one that is merely busy. A short
// one deposes busy leaders, and as every election makes all nodes subscribe again,
// it then deposes their successors too. So raft's is long, and followers that have
// evidence of a leader's end start an election early. Any election is safe.
const (
	// busyLimit is how long a leader that may be alive can stay silent.
	busyLimit = 3 * time.Second
	// goneLimit is the same for one that refuses connections, or denies that it leads.
	// A leader sends something at least every 100 ms.
	goneLimit = 200 * time.Millisecond
	// candidacy is how long one early candidate has before the next tries.
	candidacy = 1500 * time.Millisecond
)

// silence returns how long ago the replica last heard from a leader.
func (r *Replica) silence() time.Duration {
	if r.raft.State() == raft.Leader {
		return 0
	}
	return time.Since(r.raft.LastContact())
}

// hastenElections runs until ctx ends.
func (r *Replica) hastenElections(ctx context.Context) {
	var due time.Time // since when an election has been due
	for tries := 0; ctx.Err() == nil; {
		changed := r.changed.next()
		if r.raft.State() == raft.Leader {
			due, tries = time.Time{}, 0
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		rank, count := r.placeInLine(ctx)
		switch {
		case count == 0:
			due, tries = time.Time{}, 0
		case due.IsZero():
			due = time.Now()
			fallthrough
		default:
			if time.Since(due) >= time.Duration(rank+tries*tries*count)*candidacy && r.campaign(ctx) {
				tries++
			}
		}
		pause(ctx, goneLimit/4)
	}
}

// campaign reports false if raft is too busy to begin an election now. Begun any
// later, it might depose a leader that has been found meanwhile.
func (r *Replica) campaign(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, goneLimit)
	defer cancel()
	return r.transport.Campaign(ctx) == nil
}

// placeInLine returns how many voters have lost their leader, and how many of those
// should stand before this one. The count is zero unless they are a majority that
// includes it.
func (r *Replica) placeInLine(ctx context.Context) (rank, count int) {
	self, _ := r.member(r.id)
	if string(self.ID) != r.id || self.Suffrage != raft.Voter || r.silence() < goneLimit || r.Trouble() != nil {
		return 0, 0
	}
	others := r.otherVoters()
	greetings := r.config.Network.Greet(ctx, r.Others()...)
	limit := r.silenceLimit(greetings)
	if r.silence() < limit {
		return 0, 0
	}
	line := []peer.Greeting{{HelloReply: r.Hello()}}
	for _, m := range others {
		g := greetings[peer.HostPort(m.Address)]
		if g.GetId() == string(m.ID) && g.Trouble == "" && g.SilenceMs >= limit.Milliseconds() {
			line = append(line, g)
		}
	}
	if len(line) <= (len(others)+1)/2 {
		return 0, 0
	}
	slices.SortFunc(line, func(a, b peer.Greeting) int {
		return cmp.Or(cmp.Compare(b.LastIndex, a.LastIndex), cmp.Compare(a.Id, b.Id))
	})
	return slices.IndexFunc(line, func(g peer.Greeting) bool { return g.Id == r.id }), len(line)
}

func (r *Replica) silenceLimit(greetings map[string]peer.Greeting) time.Duration {
	leader, _, _ := r.Leader()
	for address, g := range greetings {
		if g.GetLeads() && g.Cluster == *r.cluster.Load() || address == leader && status.Code(g.Err) == codes.DeadlineExceeded {
			return busyLimit
		}
	}
	return goneLimit
}
