// Package replica keeps a store durable and replicated under hashicorp/raft.
//
// It owns a data directory, replays it into a store, and hands whoever leads a
// [Journal] to write with. A change is acknowledged only once it is on a
// majority's disks. One replica is the same code as five.
//
// A replica is its data directory: that has a random id, by which the others know
// it, and the id of the cluster that it joined. So one that comes back empty is a
// stranger at a known address. It has no vote until the leader has admitted it in
// the old one's place and it has caught up.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/peerpb"
)

// trailingEntries outlast a snapshot, for followers that are a little behind.
const trailingEntries = 256

// Config describes one replica.
type Config struct {
	Dir string
	// Peers are the addresses of all replicas, this one included. Empty replicas found
	// or join a cluster by them; from then on its log says who the members are.
	Peers   []string
	Network *peer.Network
	// BeforeSync, if set, is called ahead of every sync, which fails if it does.
	BeforeSync func() error
	Logger     *slog.Logger
	Metrics    prometheus.Registerer
}

// Replica is one member of the raft cluster.
type Replica struct {
	config    Config
	dir       *dataDir
	disk      *disk
	transport *peer.Transport
	raft      *raft.Raft
	store     *store.Store
	fsm       *fsm
	metrics   metrics

	id      string
	cluster atomic.Pointer[string]
	joining sync.Mutex
	// late says that the replica is empty and has found its cluster running.
	late    atomic.Bool
	address string // that it listens on

	changing sync.Mutex // held over each change of members
	changed  signal     // of leader, or of trouble
	broken   chan error
	halt     func()
}

// Open claims a data directory, checks all of it and loads its snapshot.
func Open(config Config) (*Replica, error) {
	config.Peers = slices.Sorted(slices.Values(config.Peers))
	if config.BeforeSync == nil {
		config.BeforeSync = func() error { return nil }
	}
	r := &Replica{config: config, store: store.New(), broken: make(chan error, 1)}
	r.fsm = &fsm{store: r.store, fail: func(err error) { r.broken <- err }, snapshotDue: make(chan struct{}, 1)}
	r.transport = peer.NewTransport(config.Network, r)
	stop := make(chan struct{})
	r.halt = sync.OnceFunc(func() {
		_ = r.transport.Close() // never fails; and must come first, for disk.SetUint64
		close(stop)
	})
	if err := r.open(stop); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", config.Dir, err), r.Close())
	}
	return r, nil
}

func (r *Replica) open(stop <-chan struct{}) (err error) {
	// Raft reports every failed message. What matters is logged here, once.
	logger := hclog.FromStandardLogger(slog.NewLogLogger(r.config.Logger.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Warn})
	if r.dir, err = openDir(r.config.Dir, r.config.BeforeSync, r.fsm.load); err != nil {
		return err
	}
	r.disk = &disk{Log: r.dir.log, logger: r.config.Logger.With("data", r.config.Dir), changed: r.changed.raise, stop: stop}
	if err := r.loadIdentity(); err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry = raft.ServerID(r.id), logger, true
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = busyLimit, busyLimit, busyLimit
	config.NoSnapshotRestoreOnStart, config.SnapshotThreshold, config.TrailingLogs = true, math.MaxUint64, trailingEntries
	config.ShutdownOnRemove = false
	if r.raft, err = raft.NewRaft(config, r.fsm, r.disk, r.disk, r.dir.snapshots, r.transport); err != nil {
		return err
	}
	r.transport.Start(r.raft)
	// A filter, unlike a channel, neither misses news nor holds raft up.
	r.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		r.changed.raise()
		return false
	}))
	r.metrics = newMetrics(r.config.Metrics, r)
	return nil
}

// SetAddress tells the replica where it listens. It must be called before
// [Replica.Run], and before any call is served.
func (r *Replica) SetAddress(address string) { r.address = address }

// Run calls lead for each term in which this replica is the leader, with a store
// that is up to date and a context that ends with the term. It returns when ctx
// ends, when lead fails, or when the log cannot be applied.
func (r *Replica) Run(ctx context.Context, lead func(context.Context, *Journal) error) error {
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, r.halt)
	group.Go(func() error { return r.maintain(ctx) })
	group.Go(func() error { return r.leadTerms(ctx, lead) })
	group.Go(func() error {
		r.findCluster(ctx)
		r.hastenElections(ctx)
		return nil
	})
	return group.Wait()
}

func (r *Replica) maintain(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-r.broken:
			return fmt.Errorf("data directory %s is damaged or from a newer raysched: %w", r.config.Dir, err)
		case <-r.fsm.snapshotDue:
			if err := r.raft.Snapshot().Error(); err != nil && ctx.Err() == nil {
				r.config.Logger.Warn("could not take a snapshot, so the log grows until the next", "cause", err)
				r.dir.removeUnfinished()
			}
			select {
			case <-r.fsm.snapshotDue: // raised before the snapshot began
			default:
			}
		}
	}
}

// Leader returns the address of the replica that this one follows, or "", and
// whether it leads itself. The channel is closed when either may have changed.
func (r *Replica) Leader() (follows string, leads bool, changed <-chan struct{}) {
	changed = r.changed.next()
	if r.leads() {
		return "", true, changed
	}
	if _, id := r.raft.LeaderWithID(); string(id) != r.id {
		if leader, known := r.member(string(id)); known {
			follows = peer.HostPort(leader.Address)
		}
	}
	return follows, false, changed
}

// leads is false for a leader that cannot write, if another could take over.
func (r *Replica) leads() bool {
	return r.raft.State() == raft.Leader && (r.Trouble() == nil || len(r.otherVoters()) == 0)
}

// Stranded reports whether, failing a leader here, another replica might have one.
func (r *Replica) Stranded() bool {
	if len(r.members()) == 0 {
		return r.late.Load()
	}
	return len(r.otherVoters()) > 0
}

// Trouble returns why the replica cannot write to its disk, or nil.
func (r *Replica) Trouble() error { return r.disk.trouble() }

// Hello describes the replica to the others. It never waits for the disk.
func (r *Replica) Hello() *peerpb.HelloReply {
	hello := &peerpb.HelloReply{Peers: r.config.Peers, Leads: r.leads(), LastIndex: r.raft.LastIndex(), SilenceMs: r.silence().Milliseconds()}
	hello.Id, hello.Cluster = r.Identity()
	if err := r.Trouble(); err != nil {
		hello.Trouble = "it cannot write: " + err.Error()
	}
	return hello
}

// Serve answers another replica's stream of raft's messages.
func (r *Replica) Serve(stream peerpb.Peer_RaftServer) error { return r.transport.Serve(stream) }

// Store returns this replica's copy of the state, which may be behind.
func (r *Replica) Store() *store.Store { return r.store }

// Close stops the replica and lets go of its directory.
func (r *Replica) Close() error {
	r.halt()
	var errs []error
	if r.raft != nil {
		errs = append(errs, r.raft.Shutdown().Error())
	}
	if r.dir != nil {
		errs = append(errs, r.dir.close())
	}
	return errors.Join(errs...)
}

// signal wakes any number of goroutines, any number of times.
type signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next returns a channel that the next raise closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
