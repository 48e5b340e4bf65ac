package client

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

// owner is the port at which a GCS asks a driver about its actors.
type owner struct {
	raypb.UnimplementedCoreWorkerServiceServer
	address *net.TCPAddr
	server  *grpc.Server
	serving sync.WaitGroup

	mu   sync.Mutex
	held map[id.Actor]chan struct{} // closed when the handle is dropped
}

func newOwner(security transport.Security) (*owner, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	o := &owner{address: listener.Addr().(*net.TCPAddr), server: security.NewServer(), held: map[id.Actor]chan struct{}{}}
	raypb.RegisterCoreWorkerServiceServer(o.server, o)
	o.serving.Go(func() { _ = o.server.Serve(listener) }) // it ends at close
	return o, nil
}

func (o *owner) close() {
	o.server.Stop()
	o.serving.Wait()
}

func (o *owner) hold(actor id.Actor) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held[actor] = make(chan struct{})
}

func (o *owner) drop(actor id.Actor) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if dropped, ok := o.held[actor]; ok {
		close(dropped)
		delete(o.held, actor)
	}
}

func (o *owner) WaitForActorRefDeleted(ctx context.Context, request *raypb.WaitForActorRefDeletedRequest) (*raypb.WaitForActorRefDeletedReply, error) {
	o.mu.Lock()
	dropped, held := o.held[id.Actor(request.ActorId)]
	o.mu.Unlock()
	if held {
		select {
		case <-dropped:
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
	return &raypb.WaitForActorRefDeletedReply{}, nil
}

func (*owner) NumPendingTasks(context.Context, *raypb.NumPendingTasksRequest) (*raypb.NumPendingTasksReply, error) {
	return &raypb.NumPendingTasksReply{}, nil
}
