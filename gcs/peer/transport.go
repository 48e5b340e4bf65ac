package peer

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/proto/peerpb"
)

const (
	chunkSize  = 1 << 20
	retryPause = 50 * time.Millisecond
)

// Member returns raft's record of a replica. Raft wants addresses to differ, and a
// replica that replaces another has the same one for a while; so the id is in it.
func Member(id, address string) raft.Server {
	return raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id + "@" + address)}
}

// HostPort returns the address that was given to [Member].
func HostPort(address raft.ServerAddress) string {
	_, hostPort, _ := strings.Cut(string(address), "@")
	return hostPort
}

// Local is the replica that a [Transport] speaks for.
type Local interface {
	// Identity returns the replica's id, and its cluster's or "".
	Identity() (id, cluster string)
	// Join makes the replica part of a cluster, and fails if it is part of another.
	Join(cluster string) error
	// Trouble returns why the replica cannot write, or nil.
	Trouble() error
}

// Transport carries raft's messages. It steers around faults in hashicorp/raft:
//
//   - Heartbeats take no shortcut past raft's main loop, where they would race
//     with appends; and appends are not pipelined, which can wedge.
//   - A leader that cannot write falls silent. Raft would keep up its heartbeats,
//     and so keep the others from electing one that can.
//   - An append is repeated here until it is answered. After failures raft would
//     pause for up to ten seconds, which a restarted replica would spend behind.
type Transport struct {
	network *Network
	local   Local
	inbox   chan raft.RPC
	ctx     context.Context
	close   context.CancelFunc

	node    *raft.Raft
	started chan struct{} // closed once node is set

	mu   sync.Mutex
	idle map[raft.ServerAddress][]*line
}

// NewTransport returns a transport that sends nothing until it is started.
func NewTransport(network *Network, local Local) *Transport {
	t := &Transport{
		network: network, local: local, inbox: make(chan raft.RPC),
		started: make(chan struct{}), idle: map[raft.ServerAddress][]*line{},
	}
	t.ctx, t.close = context.WithCancel(context.Background())
	return t
}

// Start tells the transport of the node that was made with it.
func (t *Transport) Start(node *raft.Raft) {
	t.node = node
	close(t.started)
}

// Close ends every exchange. Nothing is sent or answered afterwards.
func (t *Transport) Close() error {
	t.close()
	return nil
}

// Consumer implements [raft.Transport].
func (t *Transport) Consumer() <-chan raft.RPC { return t.inbox }

// LocalAddr implements [raft.Transport]. Raft only compares what this and the next
// two return, so the id will do, and a replica need not know its own address.
func (t *Transport) LocalAddr() raft.ServerAddress {
	id, _ := t.local.Identity()
	return raft.ServerAddress(id)
}

// EncodePeer implements [raft.Transport].
func (*Transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer implements [raft.Transport].
func (*Transport) DecodePeer(id []byte) raft.ServerAddress { return raft.ServerAddress(id) }

// SetHeartbeatHandler implements [raft.Transport].
func (*Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline implements [raft.Transport].
func (*Transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// AppendEntries implements [raft.Transport].
func (t *Transport) AppendEntries(_ raft.ServerID, to raft.ServerAddress, r *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	request := appendToWire(r)
	for {
		err := t.local.Trouble()
		if err == nil {
			var reply *peerpb.Reply
			if reply, err = t.exchange(to, request); err == nil {
				*response = raft.AppendEntriesResponse{Term: reply.Term, Success: reply.Success, LastLog: reply.LastIndex, NoRetryBackoff: reply.RetryAtOnce}
				return nil
			}
		}
		select {
		case <-time.After(retryPause):
		case <-t.ctx.Done():
			return errClosed
		}
		if !t.leads(r.Term, to) {
			return err
		}
	}
}

func (t *Transport) leads(term uint64, follower raft.ServerAddress) bool {
	<-t.started
	return t.node.State() == raft.Leader && t.node.CurrentTerm() == term &&
		slices.ContainsFunc(t.node.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Address == follower })
}

// RequestVote implements [raft.Transport].
func (t *Transport) RequestVote(_ raft.ServerID, to raft.ServerAddress, r *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	vote := &peerpb.Vote{LastIndex: r.LastLogIndex, LastTerm: r.LastLogTerm, HandedOver: r.LeadershipTransfer}
	reply, err := t.exchange(to, &peerpb.Request{Term: r.Term, Kind: &peerpb.Request_Vote{Vote: vote}})
	response.Term, response.Granted = reply.GetTerm(), reply.GetSuccess()
	return err
}

// RequestPreVote implements [raft.WithPreVote].
func (t *Transport) RequestPreVote(_ raft.ServerID, to raft.ServerAddress, r *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	vote := &peerpb.Vote{LastIndex: r.LastLogIndex, LastTerm: r.LastLogTerm}
	reply, err := t.exchange(to, &peerpb.Request{Term: r.Term, Kind: &peerpb.Request_PreVote{PreVote: vote}})
	response.Term, response.Granted = reply.GetTerm(), reply.GetSuccess()
	return err
}

// TimeoutNow implements [raft.Transport].
func (t *Transport) TimeoutNow(_ raft.ServerID, to raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	_, err := t.exchange(to, &peerpb.Request{Kind: &peerpb.Request_Campaign{Campaign: true}})
	return err
}

// Campaign makes this replica stand for election without waiting for a timeout.
func (t *Transport) Campaign(ctx context.Context) error {
	id, _ := t.local.Identity()
	_, err := t.deliver(ctx, &raft.TimeoutNowRequest{RPCHeader: headerFrom(id)}, nil)
	return err
}

// Probe returns another replica's present term. The answer does not wait for that
// replica's disk.
func (t *Transport) Probe(to raft.ServerAddress) (uint64, error) {
	reply, err := t.exchange(to, &peerpb.Request{Kind: &peerpb.Request_Probe{Probe: true}})
	return reply.GetTerm(), err
}

// InstallSnapshot implements [raft.Transport].
func (t *Transport) InstallSnapshot(_ raft.ServerID, to raft.ServerAddress, r *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	l, err := t.openLine(to)
	if err != nil {
		return err
	}
	defer l.hangUp()
	request := snapshotToWire(r)
	for left := r.Size; left > 0; left -= chunkSize {
		if err := l.send(request, patience(chunkSize)); err != nil {
			return err
		}
		chunk := make([]byte, min(left, chunkSize))
		if _, err := io.ReadFull(data, chunk); err != nil {
			return errors.Join(errors.New("reading a snapshot"), err)
		}
		request = &peerpb.Request{Kind: &peerpb.Request_Chunk{Chunk: chunk}}
	}
	reply, err := l.ask(request, patience(int(r.Size)))
	response.Term, response.Success = reply.GetTerm(), reply.GetSuccess()
	return err
}
