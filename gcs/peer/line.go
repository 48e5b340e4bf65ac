package peer

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/metadata"

	"github.com/raysched/raysched/proto/peerpb"
)

// The headers of a stream of raft's messages.
const (
	clusterHeader = "raysched-cluster"
	fromHeader    = "raysched-from"
	toHeader      = "raysched-to"
)

// patience returns how long a replica may take over a request of some bytes.
func patience(size int) time.Duration { return 5*time.Second + time.Duration(size)*time.Microsecond }

// line is a stream to one replica, on which one request is open at a time. A
// message on it costs about half of what a call of its own would.
type line struct {
	stream peerpb.Peer_RaftClient
	hangUp context.CancelFunc
}

func (t *Transport) openLine(to raft.ServerAddress) (*line, error) {
	client, err := t.network.Client(HostPort(to))
	if err != nil {
		return nil, err
	}
	id, cluster := t.local.Identity()
	theirs, _, _ := strings.Cut(string(to), "@")
	ctx, hangUp := context.WithCancel(metadata.AppendToOutgoingContext(t.ctx, clusterHeader, cluster, fromHeader, id, toHeader, theirs))
	defer time.AfterFunc(patience(0), hangUp).Stop()
	stream, err := client.Raft(ctx)
	if err != nil {
		hangUp()
		return nil, err
	}
	return &line{stream, hangUp}, nil
}

func (l *line) send(request *peerpb.Request, timeout time.Duration) error {
	defer time.AfterFunc(timeout, l.hangUp).Stop()
	return l.stream.Send(request)
}

func (l *line) ask(request *peerpb.Request, timeout time.Duration) (*peerpb.Reply, error) {
	defer time.AfterFunc(timeout, l.hangUp).Stop()
	_ = l.stream.Send(request) // Recv has the cause
	return l.stream.Recv()
}

// exchange sends a request, which must be safe to repeat, and waits for its reply.
func (t *Transport) exchange(to raft.ServerAddress, request *peerpb.Request) (*peerpb.Reply, error) {
	if t.ctx.Err() != nil {
		return nil, errClosed
	}
	// A line may have broken while it was idle, so its failure means nothing.
	if l := t.takeIdle(to); l != nil {
		if reply, err := t.use(l, to, request); err == nil {
			return reply, nil
		}
	}
	l, err := t.openLine(to)
	if err != nil {
		return nil, err
	}
	return t.use(l, to, request)
}

func (t *Transport) use(l *line, to raft.ServerAddress, request *peerpb.Request) (*peerpb.Reply, error) {
	reply, err := l.ask(request, patience(request.SizeVT()))
	if err != nil {
		l.hangUp()
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle[to] = append(t.idle[to], l)
	return reply, nil
}

func (t *Transport) takeIdle(to raft.ServerAddress) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := t.idle[to]
	if len(lines) == 0 {
		return nil
	}
	t.idle[to] = lines[:len(lines)-1]
	return lines[len(lines)-1]
}
