package integration

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
)

// T is the part of [testing.TB] that a cluster uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Cluster is a control plane, its synthetic nodes, and a client of it.
type Cluster struct {
	Fleet  *raylet.Fleet
	Client *client.Client

	t        T
	settings settings
	replicas []*Replica

	ctx     context.Context // ends with the test
	waiters sync.WaitGroup  // goroutines that wait for work to be placed
}

// Start returns a cluster whose nodes have all joined. It is stopped, and its data
// removed, when the test ends.
func Start(t T, options ...Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, settings: defaults()}
	for _, option := range options {
		option(&c.settings)
	}
	dir, err := os.MkdirTemp("", "raysched-")
	c.must(err, "making a data directory")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c.startReplicas(dir)

	ctx, cancel := context.WithCancel(context.Background())
	c.ctx = ctx
	t.Cleanup(func() { cancel(); c.waiters.Wait() })

	fleet := c.settings.fleet
	fleet.Addresses, fleet.Security = c.Addresses(), c.settings.daemon.Security
	c.Fleet, err = raylet.Start(c.Context(), fleet)
	c.must(err, "starting the nodes")
	t.Cleanup(c.Fleet.Close)
	c.Client, err = client.Connect(c.Context(), client.Config{Addresses: fleet.Addresses, Security: fleet.Security})
	c.must(err, "connecting")
	t.Cleanup(c.Client.Close)
	return c
}

func (c *Cluster) must(err error, doing string) {
	if err != nil {
		c.t.Helper()
		c.t.Fatalf("%s: %v", doing, err)
	}
}

// Context returns a context for one call, which ends with the cluster's patience.
func (c *Cluster) Context() context.Context {
	ctx, cancel := context.WithTimeout(c.ctx, c.settings.patience)
	_ = cancel // the cluster's own context releases it
	return ctx
}

// Await waits until check returns nil, or fails the test with its last error.
func (c *Cluster) Await(check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(c.settings.patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("after %s: %v", c.settings.patience, err)
		}
		time.Sleep(pause)
	}
}

// Status returns what `raysched status` would show.
func (c *Cluster) Status() *apipb.StatusReply {
	c.t.Helper()
	reply, err := apipb.NewSchedulerClient(c.Client.Conn()).Status(c.Context(), &apipb.StatusRequest{})
	c.must(err, "asking for the status")
	return reply
}

// Node returns the node with a name such as "gpu-0", to kill it or inject a fault.
func (c *Cluster) Node(name string) *raylet.Node {
	c.t.Helper()
	node := c.Fleet.Node(name)
	if node == nil {
		c.t.Fatalf("there is no node %q", name)
	}
	return node
}

// AddNodes joins count more nodes, numbered on from the last of that name.
func (c *Cluster) AddNodes(name string, count int, each Amounts) []*raylet.Node {
	c.t.Helper()
	nodes, err := c.Fleet.Add(c.Context(), resources.NodeType{Name: name, Resources: each.Vector()}, count)
	c.must(err, "adding nodes")
	return nodes
}
