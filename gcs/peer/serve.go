package peer

import (
	"context"
	"errors"
	"io"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/peerpb"
	"github.com/raysched/raysched/proto/transport"
)

// Serve answers another replica's stream of requests.
//
// The stream must name this replica by its id. One that has lost its data directory
// has a new id, so it never votes or acknowledges in the name of what it has
// forgotten.
func (t *Transport) Serve(stream peerpb.Peer_RaftServer) error {
	ctx := stream.Context()
	from, cluster := transport.Header(ctx, fromHeader), transport.Header(ctx, clusterHeader)
	if id, _ := t.local.Identity(); transport.Header(ctx, toHeader) != id || from == "" || cluster == "" {
		return status.Error(codes.FailedPrecondition, "the call is not meant for the replica at this address")
	}
	if err := t.local.Join(cluster); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		reply, err := t.answer(stream, from, request)
		if err == nil && t.ctx.Err() != nil {
			err = errClosed // the disk may not have what the reply promises
		}
		if err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
		if err := stream.Send(reply); err != nil {
			return err
		}
	}
}

func (t *Transport) answer(stream peerpb.Peer_RaftServer, from string, request *peerpb.Request) (*peerpb.Reply, error) {
	if request.GetProbe() {
		return &peerpb.Reply{Term: t.node.CurrentTerm()}, nil
	}
	command := commandFromWire(headerFrom(from), request)
	if command == nil {
		return nil, errors.New("the request is of a kind that this version does not know")
	}
	var data io.Reader
	if snapshot := request.GetSnapshot(); snapshot != nil {
		data = io.LimitReader(&chunkReader{stream: stream}, snapshot.Size)
	}
	response, err := t.deliver(stream.Context(), command, data)
	return replyToWire(response), err
}

// deliver hands raft a request, and waits for its response.
func (t *Transport) deliver(ctx context.Context, command any, data io.Reader) (any, error) {
	responses := make(chan raft.RPCResponse, 1)
	select {
	case t.inbox <- raft.RPC{Command: command, Reader: data, RespChan: responses}:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-t.ctx.Done():
		return nil, errClosed
	}
	select {
	case response := <-responses:
		return response.Response, response.Error
	case <-t.ctx.Done():
		return nil, errClosed
	}
}

// chunkReader reads the chunks that follow a snapshot.
type chunkReader struct {
	stream peerpb.Peer_RaftServer
	chunk  []byte
}

// Read is called on raft's main loop, which a leader that vanishes must not hold up.
func (r *chunkReader) Read(to []byte) (int, error) {
	if len(r.chunk) == 0 {
		if r.stream == nil {
			return 0, io.ErrUnexpectedEOF
		}
		if r.chunk = nextChunk(r.stream); len(r.chunk) == 0 {
			r.stream = nil
		}
	}
	n := copy(to, r.chunk)
	r.chunk = r.chunk[n:]
	return n, nil
}

// nextChunk returns nil if none comes in time.
func nextChunk(stream peerpb.Peer_RaftServer) []byte {
	ctx, cancel := context.WithTimeout(stream.Context(), patience(chunkSize))
	defer cancel()
	received := make(chan []byte, 1)
	go func() {
		request, _ := stream.Recv()
		received <- request.GetChunk()
	}()
	select {
	case chunk := <-received:
		return chunk
	case <-ctx.Done():
		return nil
	}
}
