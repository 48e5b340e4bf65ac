// Package gcs is the daemon: one replica of a raysched control plane, which Ray's
// processes use in place of gcs_server.
//
// This package only wires the parts together. replica and store keep the state,
// leader runs the scheduler and carries out its effects, outbound calls raylets,
// relay and pubsub spread news, and services and api answer calls.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/scheduler"
)

// Config holds a daemon's settings. Only Listen and DataDir are required.
type Config struct {
	// Listen is the host and port for Ray's protocol and raysched's own API.
	Listen  string
	DataDir string
	// HTTP, if set, is the host and port for metrics and health checks. With
	// HTTPOptional, the daemon starts even if that is taken.
	HTTP         string
	HTTPOptional bool

	Security transport.Security
	// AllowUnauthenticated lets an open daemon listen beyond loopback.
	AllowUnauthenticated bool

	Scheduler scheduler.Config
	Health    outbound.Health
	Session   leader.Session
	Logger    *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Scheduler = cmp.Or(c.Scheduler, scheduler.DefaultConfig())
	c.Health = cmp.Or(c.Health, outbound.DefaultHealth())
	c.Session.TempDir = cmp.Or(c.Session.TempDir, filepath.Join(cmp.Or(os.Getenv("RAY_TMPDIR"), "/tmp"), "ray"))
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c
}

// Daemon is a running replica.
type Daemon struct {
	config   Config
	listener net.Listener
	http     net.Listener // nil if not served
	registry *prometheus.Registry
	replica  *replica.Replica
	router   *router

	stop context.CancelFunc
	wait func() error
}

// Start claims the data directory and the ports. Calls that come before the daemon
// can serve them wait.
func Start(config Config) (*Daemon, error) {
	d := &Daemon{config: config.withDefaults(), registry: newRegistry()}
	d.router = newRouter(d.registry, d.config.Logger)
	if err := d.open(); err != nil {
		return nil, errors.Join(err, d.release())
	}
	ctx, stop := context.WithCancel(context.Background())
	group, ctx := errgroup.WithContext(ctx)
	d.stop, d.wait = stop, sync.OnceValue(func() error { return errors.Join(group.Wait(), d.release()) })
	group.Go(func() error { return d.lead(ctx) })
	group.Go(func() error { return d.serveGRPC(ctx) })
	if d.http != nil {
		group.Go(func() error { return d.serveHTTP(ctx) })
	}
	return d, nil
}

func (d *Daemon) open() (err error) {
	// The directory comes first: of two daemons with the same flags, the second
	// should hear that rather than about the port.
	d.replica, err = replica.Open(replica.Config{Dir: d.config.DataDir, Address: d.config.Listen, Logger: d.config.Logger, Metrics: d.registry})
	if err != nil {
		return err
	}
	if d.listener, err = d.listen(d.config.Listen); err != nil || d.config.HTTP == "" {
		return err
	}
	if d.http, err = d.listen(d.config.HTTP); err != nil && d.config.HTTPOptional {
		d.config.Logger.Warn("not serving HTTP; choose another address with --http", "cause", err)
		return nil
	}
	return err
}

func (d *Daemon) listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	if !resolved.IP.IsLoopback() && d.config.Security.Open() && !d.config.AllowUnauthenticated {
		return nil, fmt.Errorf("refusing to listen on %s without authentication, as whoever reaches it can run code on the cluster: "+
			"set RAY_AUTH_MODE=token or RAY_USE_TLS=1 as for Ray, or pass --allow-unauthenticated", address)
	}
	return net.Listen("tcp", resolved.String())
}

func (d *Daemon) release() error {
	for _, listener := range []net.Listener{d.listener, d.http} {
		if listener != nil {
			_ = listener.Close() // closed already if it was served
		}
	}
	if d.replica == nil {
		return nil
	}
	return d.replica.Close()
}

func (d *Daemon) lead(ctx context.Context) error {
	config := leader.Config{
		Scheduler: d.config.Scheduler, Health: d.config.Health, Security: d.config.Security, Session: d.config.Session,
		Logger: d.config.Logger, Metrics: leader.NewMetrics(d.registry),
	}
	return d.replica.Run(ctx, func(ctx context.Context, journal *replica.Journal) error {
		return leader.Run(ctx, config, journal, func(l *leader.Leader) {
			d.router.serveWith(l, d.Address())
			d.config.Logger.Info("serving", "address", d.Address(), "term", journal.Term())
		})
	})
}

func (d *Daemon) serveGRPC(ctx context.Context) error {
	server := d.router.newServer(d.config.Security)
	context.AfterFunc(ctx, server.Stop)
	if err := server.Serve(d.listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// Address returns the host and port that the daemon listens on.
func (d *Daemon) Address() string { return d.listener.Addr().String() }

// HTTPAddress returns where HTTP is served, or "".
func (d *Daemon) HTTPAddress() string {
	if d.http == nil {
		return ""
	}
	return d.http.Addr().String()
}

// Wait returns once the daemon has stopped, with the cause if it failed.
func (d *Daemon) Wait() error { return d.wait() }

// Close stops the daemon. All that it has acknowledged is in its data directory.
func (d *Daemon) Close() error {
	d.stop()
	return d.wait()
}
