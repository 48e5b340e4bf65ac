package peer

import (
	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/proto/peerpb"
)

func headerFrom(id string) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(id), Addr: []byte(id)}
}

func appendToWire(r *raft.AppendEntriesRequest) *peerpb.Request {
	message := &peerpb.Append{
		PreviousIndex: r.PrevLogEntry, PreviousTerm: r.PrevLogTerm,
		// What the follower has beyond these entries may be another leader's.
		CommitIndex: min(r.LeaderCommitIndex, r.PrevLogEntry+uint64(len(r.Entries))),
	}
	for _, e := range r.Entries {
		message.Entries = append(message.Entries, &peerpb.Entry{Term: e.Term, Type: uint32(e.Type), Extensions: e.Extensions, Data: e.Data})
	}
	return &peerpb.Request{Term: r.Term, Kind: &peerpb.Request_Append{Append: message}}
}

func snapshotToWire(r *raft.InstallSnapshotRequest) *peerpb.Request {
	return &peerpb.Request{Term: r.Term, Kind: &peerpb.Request_Snapshot{Snapshot: &peerpb.Snapshot{
		LastIndex: r.LastLogIndex, LastTerm: r.LastLogTerm, Size: r.Size,
		Configuration: r.Configuration, ConfigurationIndex: r.ConfigurationIndex,
	}}}
}

// commandFromWire returns nil for a request that is not for raft.
func commandFromWire(header raft.RPCHeader, r *peerpb.Request) any {
	switch kind := r.Kind.(type) {
	case *peerpb.Request_Append:
		a := kind.Append
		command := &raft.AppendEntriesRequest{
			RPCHeader: header, Term: r.Term, PrevLogEntry: a.PreviousIndex, PrevLogTerm: a.PreviousTerm, LeaderCommitIndex: a.CommitIndex,
		}
		for i, e := range a.Entries {
			command.Entries = append(command.Entries, &raft.Log{
				Index: a.PreviousIndex + 1 + uint64(i), Term: e.Term, Type: raft.LogType(e.Type), Extensions: e.Extensions, Data: e.Data,
			})
		}
		return command
	case *peerpb.Request_Vote:
		v := kind.Vote
		return &raft.RequestVoteRequest{RPCHeader: header, Term: r.Term, LastLogIndex: v.LastIndex, LastLogTerm: v.LastTerm, LeadershipTransfer: v.HandedOver}
	case *peerpb.Request_PreVote:
		v := kind.PreVote
		return &raft.RequestPreVoteRequest{RPCHeader: header, Term: r.Term, LastLogIndex: v.LastIndex, LastLogTerm: v.LastTerm}
	case *peerpb.Request_Snapshot:
		s := kind.Snapshot
		return &raft.InstallSnapshotRequest{
			RPCHeader: header, Term: r.Term, SnapshotVersion: raft.SnapshotVersionMax, LastLogIndex: s.LastIndex, LastLogTerm: s.LastTerm,
			Configuration: s.Configuration, ConfigurationIndex: s.ConfigurationIndex, Size: s.Size,
		}
	case *peerpb.Request_Campaign:
		return &raft.TimeoutNowRequest{RPCHeader: header}
	}
	return nil
}

func replyToWire(response any) *peerpb.Reply {
	switch r := response.(type) {
	case *raft.AppendEntriesResponse:
		return &peerpb.Reply{Term: r.Term, Success: r.Success, LastIndex: r.LastLog, RetryAtOnce: r.NoRetryBackoff}
	case *raft.RequestVoteResponse:
		return &peerpb.Reply{Term: r.Term, Success: r.Granted}
	case *raft.RequestPreVoteResponse:
		return &peerpb.Reply{Term: r.Term, Success: r.Granted}
	case *raft.InstallSnapshotResponse:
		return &peerpb.Reply{Term: r.Term, Success: r.Success}
	}
	return &peerpb.Reply{}
}
