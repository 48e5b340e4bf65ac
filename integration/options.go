package integration

import (
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// An Option describes a part of the cluster to start.
type Option func(*settings)

type settings struct {
	daemon   gcs.Config
	fleet    raylet.Config
	replicas int
	patience time.Duration
}

// defaults notice a dead node in a fraction of a second. The timeout stays long,
// so that a busy machine does not pass for one.
func defaults() settings {
	return settings{
		daemon: gcs.Config{
			Scheduler: scheduler.DefaultConfig(),
			Health:    outbound.Health{Period: 50 * time.Millisecond, Timeout: 10 * time.Second, Failures: 3},
		},
		fleet:    raylet.Config{SyncRetry: 20 * time.Millisecond},
		replicas: 1,
		patience: time.Minute,
	}
}

// Nodes starts count equal nodes, called name-0, name-1 and so on.
func Nodes(name string, count int, each Amounts) Option {
	return NodeTypes(resources.NodeType{Name: name, Count: count, Resources: each.Vector()})
}

// NodeTypes starts Count nodes of each type, such as those of a cluster file.
func NodeTypes(types ...resources.NodeType) Option {
	return func(s *settings) { s.fleet.Types = append(s.fleet.Types, types...) }
}

// Replicas starts that many daemons in place of one.
func Replicas(count int) Option {
	return func(s *settings) { s.replicas = count }
}

// Daemon adjusts the daemon's settings, other than its address and directory.
func Daemon(adjust func(*gcs.Config)) Option {
	return func(s *settings) { adjust(&s.daemon) }
}

// Fleet adjusts the settings of the synthetic nodes.
func Fleet(adjust func(*raylet.Config)) Option {
	return func(s *settings) { adjust(&s.fleet) }
}

// Patience bounds each wait. The default is a minute.
func Patience(limit time.Duration) Option {
	return func(s *settings) { s.patience = limit }
}
