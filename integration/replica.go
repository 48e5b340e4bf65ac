package integration

import (
	"path/filepath"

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
	r := &Replica{cluster: c, config: c.settings.daemon}
	r.config.Listen, r.config.DataDir = "127.0.0.1:0", filepath.Join(dir, "replica-0")
	r.config.Session.TempDir = filepath.Join(dir, "ray")
	c.t.Cleanup(r.Stop)
	r.Start()
	r.config.Listen = r.daemon.Address()
	c.replicas = append(c.replicas, r)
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
