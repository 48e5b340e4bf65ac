// Package replica keeps a store durable under hashicorp/raft.
//
// It owns a data directory, replays it into a store, and hands whoever leads a
// [Journal] to write with. A change is acknowledged only once it is on a
// majority's disks.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/raysched/raysched/gcs/store"
)

const (
	segmentSize   = 16 << 20
	snapshotsKept = 2
)

// Config describes one replica.
type Config struct {
	Dir string
	// Address is where the replica is reached.
	Address string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Replica is one member of the raft cluster.
type Replica struct {
	config  Config
	lock    *flock.Flock
	log     *wal.WAL
	logMeta metadb.BoltMetaDB // the log leaves it open, and so locked
	raft    *raft.Raft
	store   *store.Store
	fsm     *fsm
	metrics metrics

	broken chan error
}

// Open claims a data directory and loads its latest snapshot.
func Open(config Config) (*Replica, error) {
	r := &Replica{config: config, store: store.New(), broken: make(chan error, 1)}
	r.fsm = &fsm{store: r.store, fail: func(err error) { r.broken <- err }, snapshotDue: make(chan struct{}, 1)}
	if err := r.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", config.Dir, err), r.Close())
	}
	return r, nil
}

func (r *Replica) open() (err error) {
	if r.lock, err = claimDir(r.config.Dir); err != nil {
		return err
	}
	logger := hclog.FromStandardLogger(slog.NewLogLogger(r.config.Logger.Handler(), slog.LevelWarn), &hclog.LoggerOptions{Name: "raft", Level: hclog.Error})
	if r.log, err = wal.Open(filepath.Join(r.config.Dir, logDir), wal.WithLogger(logger), wal.WithMetaStore(&r.logMeta), wal.WithSegmentSize(segmentSize)); err != nil {
		return fmt.Errorf("its log is damaged: %w", err)
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(r.config.Dir, snapshotsKept, logger)
	if err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = "solo", logger
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 20*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	config.TrailingLogs = 1024
	address, transport := raft.NewInmemTransport(raft.ServerAddress(r.config.Address))
	if started, err := raft.HasExistingState(r.log, r.log, snapshots); err != nil {
		return err
	} else if !started {
		members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: address}}}
		if err := raft.BootstrapCluster(config, r.log, r.log, snapshots, transport, members); err != nil {
			return err
		}
	}
	if r.raft, err = raft.NewRaft(config, r.fsm, r.log, r.log, snapshots, transport); err != nil {
		return err
	}
	r.metrics = newMetrics(r.config.Metrics, r.raft)
	return nil
}

// Run calls lead for each term in which this replica is the leader, with a store
// that is up to date and a context that ends with the term. It returns when ctx
// ends, when lead fails, or when the log cannot be applied.
func (r *Replica) Run(ctx context.Context, lead func(context.Context, *Journal) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.maintain(ctx) })
	group.Go(func() error {
		for ctx.Err() == nil {
			if r.raft.State() != raft.Leader {
				select {
				case <-r.raft.LeaderCh():
				case <-ctx.Done():
				}
			} else if err := r.leadTerm(ctx, lead); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (r *Replica) leadTerm(parent context.Context, lead func(context.Context, *Journal) error) error {
	term := r.raft.CurrentTerm()
	if r.raft.Barrier(0).Error() != nil || r.raft.CurrentTerm() != term {
		return nil
	}
	group, ctx := errgroup.WithContext(parent)
	journal := &Journal{replica: r, term: term, ctx: ctx, wake: make(chan struct{}, 1)}
	group.Go(journal.run)
	group.Go(func() error { return lead(ctx, journal) })
	group.Go(func() error {
		for r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term {
			select {
			case <-r.raft.LeaderCh():
			case <-ctx.Done():
				return nil
			}
		}
		return ErrDeposed
	})
	err := group.Wait()
	if errors.Is(err, ErrDeposed) {
		if parent.Err() == nil {
			r.config.Logger.Warn("stepped down", "cause", err)
		}
		return nil
	}
	return err
}

func (r *Replica) maintain(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-r.broken:
			return fmt.Errorf("data directory %s is damaged or from a newer raysched: %w", r.config.Dir, err)
		case <-r.fsm.snapshotDue:
			if err := r.raft.Snapshot().Error(); err != nil {
				r.config.Logger.Warn("could not take a snapshot", "cause", err)
			}
			select {
			case <-r.fsm.snapshotDue: // raised before the snapshot began
			default:
			}
		}
	}
}

// Close stops the replica and lets go of its directory.
func (r *Replica) Close() error {
	var errs []error
	if r.raft != nil {
		errs = append(errs, r.raft.Shutdown().Error())
	}
	if r.log != nil {
		errs = append(errs, r.log.Close())
	}
	errs = append(errs, r.logMeta.Close())
	if r.lock != nil {
		errs = append(errs, r.lock.Close())
	}
	return errors.Join(errs...)
}
