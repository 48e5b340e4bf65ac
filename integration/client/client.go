// Package client drives any GCS as Ray's drivers do, without Python.
//
//	c, err := client.Connect(ctx, client.Config{Addresses: []string{"127.0.0.1:6379"}})
//	defer c.Close()
//	job, err := c.StartJob(ctx, client.JobOptions{})
//	group, err := job.CreateGroup(ctx, request, client.GroupOptions{})
//	err = group.Wait(ctx)
//
// Like Ray's own clients it repeats a call across an outage, so a call returns
// when it is answered or its context ends: give contexts a deadline. What a GCS
// refuses comes back as a [*wire.Error], and work that it gives up on as a
// [*Failure]. Everything is safe for concurrent use.
package client

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
)

// Config says how to reach a GCS.
type Config struct {
	// Addresses are tried in order, and again when a connection ends.
	Addresses []string
	Security  transport.Security
}

// Client is one connection to a GCS.
type Client struct {
	security transport.Security
	conn     *grpc.ClientConn
	cluster  string // its id, in hex

	jobs   raypb.JobInfoGcsServiceClient
	groups raypb.PlacementGroupInfoGcsServiceClient
	actors raypb.ActorInfoGcsServiceClient
	leases raypb.NodeManagerServiceClient
	kv     raypb.InternalKVGcsServiceClient
	pubsub raypb.InternalPubSubGcsServiceClient

	mu     sync.Mutex
	owners []*owner // of the jobs that still run
}

// Connect waits for a GCS to answer, as long as ctx allows.
func Connect(ctx context.Context, config Config) (*Client, error) {
	c := &Client{security: config.Security}
	conn, err := config.Security.DialGCS(config.Addresses, grpc.WithChainUnaryInterceptor(c.nameCluster))
	if err != nil {
		return nil, err
	}
	reply, err := wire.Checked(raypb.NewNodeInfoGcsServiceClient(conn).GetClusterId(ctx, &raypb.GetClusterIdRequest{}))
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("no GCS answers at %s: %w", config.Addresses[0], err)
	}
	c.conn, c.cluster = conn, hex.EncodeToString(reply.ClusterId)
	c.jobs = raypb.NewJobInfoGcsServiceClient(conn)
	c.groups = raypb.NewPlacementGroupInfoGcsServiceClient(conn)
	c.actors = raypb.NewActorInfoGcsServiceClient(conn)
	c.leases = raypb.NewNodeManagerServiceClient(conn)
	c.kv = raypb.NewInternalKVGcsServiceClient(conn)
	c.pubsub = raypb.NewInternalPubSubGcsServiceClient(conn)
	return c, nil
}

func (c *Client) nameCluster(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method != raypb.NodeInfoGcsService_GetClusterId_FullMethodName {
		ctx = metadata.AppendToOutgoingContext(ctx, transport.ClusterIDHeader, c.cluster)
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// Conn returns the connection, for calls that this package does not wrap.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Nodes lists the cluster's nodes, dead ones included.
func (c *Client) Nodes(ctx context.Context) ([]*raypb.GcsNodeInfo, error) {
	reply, err := wire.Checked(raypb.NewNodeInfoGcsServiceClient(c.conn).GetAllNodeInfo(ctx, &raypb.GetAllNodeInfoRequest{}))
	return reply.GetNodeInfoList(), err
}

// Close hangs up. Jobs that were not finished vanish without a word, as a driver
// does whose machine is lost.
func (c *Client) Close() {
	c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range c.owners {
		o.close()
	}
	c.owners = nil
}

func (c *Client) adopt(o *owner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owners = append(c.owners, o)
}

func (c *Client) disown(o *owner) {
	o.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owners = slices.DeleteFunc(c.owners, func(other *owner) bool { return other == o })
}

// Failure is a task or an actor that the cluster has given up on.
type Failure struct {
	// Unschedulable says that it could not be placed, rather than cancelled or killed.
	Unschedulable bool
	// Message is the text of the exception that Ray would raise.
	Message string
}

func (f *Failure) Error() string { return f.Message }

// newID returns random bytes that end in suffix, size in all.
func newID[Suffix ~string](size int, suffix Suffix) []byte {
	data := make([]byte, size-len(suffix), size)
	rand.Read(data)
	return append(data, suffix...)
}
