package integration

import (
	"net"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/raysched/raysched/gcs"
)

// Replica is one daemon of a cluster. It keeps its address and its data directory
// when it is stopped and started again.
type Replica struct {
	cluster *Cluster
	config  gcs.Config
	daemon  *gcs.Daemon // nil while stopped
}

func (c *Cluster) startReplicas(dir string) {
	c.t.Helper()
	// Each replica must know the others' addresses, so the ports are taken first.
	for i := range c.settings.replicas {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		c.must(err, "taking a port")
		r := &Replica{cluster: c, config: c.settings.daemon}
		r.config.Listener, r.config.Listen = listener, listener.Addr().String()
		r.config.DataDir, r.config.Session.TempDir = filepath.Join(dir, "replica-"+strconv.Itoa(i)), filepath.Join(dir, "ray")
		c.replicas = append(c.replicas, r)
		c.t.Cleanup(func() { r.Stop(); _ = listener.Close() }) // closed already, unless the start failed
	}
	for _, r := range c.replicas {
		if len(c.replicas) > 1 {
			r.config.Peers = c.Addresses()
		}
		r.Start()
		r.config.Listener = nil
	}
}

// Leader waits for a replica to lead, and returns it.
func (c *Cluster) Leader() *Replica {
	c.t.Helper()
	return c.replicas[slices.Index(c.Addresses(), c.Status().Leader)]
}

// Replicas returns the cluster's daemons, running or not.
func (c *Cluster) Replicas() []*Replica { return c.replicas }

// Addresses returns where each replica listens.
func (c *Cluster) Addresses() []string {
	addresses := make([]string, len(c.replicas))
	for i, r := range c.replicas {
		addresses[i] = r.Address()
	}
	return addresses
}

// Restart stops every replica, and then starts them all again.
func (c *Cluster) Restart() {
	c.t.Helper()
	for _, r := range c.replicas {
		r.Stop()
	}
	for _, r := range c.replicas {
		r.Start()
	}
}

// Address returns the host and port that the replica listens on.
func (r *Replica) Address() string { return r.config.Listen }

// Daemon returns the running daemon, or nil.
func (r *Replica) Daemon() *gcs.Daemon { return r.daemon }

// Start starts the replica if it is stopped.
func (r *Replica) Start() {
	r.cluster.t.Helper()
	if r.daemon == nil {
		daemon, err := gcs.Start(r.config)
		r.cluster.must(err, "starting a daemon")
		r.daemon = daemon
	}
}

// Stop stops the replica if it is running. The test fails if the daemon had.
func (r *Replica) Stop() {
	r.cluster.t.Helper()
	if daemon := r.daemon; daemon != nil {
		r.daemon = nil
		r.cluster.must(daemon.Close(), "the daemon failed")
	}
}
