// Package gcs is the daemon: one replica of a raysched control plane, which Ray's
// processes use in place of gcs_server.
//
// This package only wires the parts together. replica and store keep the state,
// peer connects replicas, forward passes calls on to the one that leads, leader
// runs the scheduler and carries out its effects, outbound calls raylets, relay and
// pubsub spread news, and services and api answer calls.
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
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/leader"
	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// handOverTimeout bounds a stopping leader's search for an heir.
const handOverTimeout = 500 * time.Millisecond

// Config holds a daemon's settings. Only Listen and DataDir are required.
type Config struct {
	// Listen is the host and port for Ray's protocol and raysched's own API.
	Listen string
	// Listener, if set, is a TCP listener to use in place of Listen. The daemon closes it.
	Listener net.Listener
	DataDir  string
	// Peers are the addresses of all replicas, this one included; none for one alone.
	Peers []string
	// HTTP, if set, is the host and port for metrics and health checks. With
	// HTTPOptional, the daemon starts even if that is taken.
	HTTP         string
	HTTPOptional bool

	Security transport.Security
	// AllowUnauthenticated lets an open daemon listen beyond loopback.
	AllowUnauthenticated bool
	// Reach can widen Listen to the machine's other addresses.
	Reach Reach

	Scheduler scheduler.Config
	Diagnosis diagnosis.Settings
	Health    outbound.Health
	Session   leader.Session
	Logger    *slog.Logger

	// BeforeSync and DialPeer let tests slow or break the disk and the network. The
	// first is called ahead of every sync of the log, which fails if it does; the second
	// opens connections to other replicas.
	BeforeSync func() error
	DialPeer   peer.DialFunc
}

func (c Config) dialer() peer.Dialer { return peer.Dialer{Security: c.Security, Connect: c.DialPeer} }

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
	gate     *peer.Gate
	network  *peer.Network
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
	d.network = peer.NewNetwork(d.config.dialer())
	if config.Listener != nil {
		d.gate = peer.NewGate(config.Listener)
	}
	if err := d.open(); err != nil {
		return nil, errors.Join(err, d.release())
	}
	ctx, stop := context.WithCancel(context.Background())
	group, ctx := errgroup.WithContext(ctx)
	d.stop, d.wait = stop, sync.OnceValue(func() error { return errors.Join(group.Wait(), d.release()) })
	group.Go(func() error { return d.lead(ctx) })
	group.Go(func() error { return d.serveGRPC(ctx) })
	group.Go(func() error { d.follow(ctx); return nil })
	group.Go(func() error { d.keepGate(ctx); return nil })
	if d.http != nil {
		group.Go(func() error { return d.serveHTTP(ctx) })
	}
	return d, nil
}

func (d *Daemon) open() (err error) {
	if err := checkPeers(d.config.Peers, d.config.Listen); err != nil {
		return err
	}
	// The directory comes first: of two daemons with the same flags, the second
	// should hear that rather than about the port.
	d.replica, err = replica.Open(replica.Config{
		Dir: d.config.DataDir, Peers: d.config.Peers, Network: d.network, BeforeSync: d.config.BeforeSync,
		Logger: d.config.Logger, Metrics: d.registry,
	})
	if err != nil {
		return err
	}
	if d.gate == nil {
		listener, err := d.config.listen(d.config.Listen, d.config.Reach)
		if err != nil {
			return err
		}
		d.gate = peer.NewGate(listener)
	}
	if d.replica.SetAddress(d.Address()); d.config.HTTP == "" {
		return nil
	}
	if d.http, err = d.config.listen(d.config.HTTP, ReachListen); err != nil && d.config.HTTPOptional {
		d.config.Logger.Warn("not serving HTTP; choose another address with --http", "cause", err)
		return nil
	}
	return err
}

func (c Config) listen(address string, reach Reach) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	exposed := reach == ReachNetwork || reach == ReachListen && !resolved.IP.IsLoopback()
	if exposed && c.Security.Open() && !c.AllowUnauthenticated {
		return nil, fmt.Errorf("refusing to listen on %s without authentication, as whoever reaches it can run code on the cluster: "+
			"set RAY_AUTH_MODE=token or RAY_USE_TLS=1 as for Ray, or pass --allow-unauthenticated", address)
	}
	if reach != ReachListen {
		return listenWide(resolved, reach, c.Logger)
	}
	return net.Listen("tcp", resolved.String())
}

func (d *Daemon) release() error {
	d.network.Close()
	if d.gate != nil {
		_ = d.gate.Close() // closed already if it was served
	}
	if d.http != nil {
		_ = d.http.Close()
	}
	if d.replica == nil {
		return nil
	}
	return d.replica.Close()
}

func (d *Daemon) lead(ctx context.Context) error {
	config := leader.Config{
		Scheduler: d.config.Scheduler, Diagnosis: d.config.Diagnosis, Health: d.config.Health, Security: d.config.Security, Session: d.config.Session,
		Logger: d.config.Logger, Metrics: leader.NewMetrics(d.registry),
	}
	return d.replica.Run(ctx, func(ctx context.Context, journal *replica.Journal) error {
		config.OthersReach = newWitnesses(d).reach
		return leader.Run(ctx, config, journal, func(l *leader.Leader) {
			d.router.serveWith(l)
			d.config.Logger.Info("serving", "address", d.Address(), "term", journal.Term())
		})
	})
}

func (d *Daemon) serveGRPC(ctx context.Context) error {
	server := d.router.newServer(d.config.Security)
	ownServices{daemon: d}.register(server)
	return serve(ctx, server, d.gate)
}

func serve(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	context.AfterFunc(ctx, server.Stop)
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// Address returns the host and port that the daemon listens on.
func (d *Daemon) Address() string { return d.gate.Addr().String() }

// Leads reports whether this replica is the leader, and is answering calls.
func (d *Daemon) Leads() bool { return d.router.current.Load().term.serving() }

// State returns this replica's copy of the state, which on a follower may be behind.
func (d *Daemon) State() store.View { return d.replica.Store().View() }

// Facts returns all that the leader knows of the cluster. It is an error to ask a follower.
func (d *Daemon) Facts(ctx context.Context) (diagnosis.Facts, error) {
	t := d.router.current.Load().term
	if !t.serving() {
		return diagnosis.Facts{}, replica.ErrDeposed
	}
	return t.leader.Facts(ctx)
}

// HTTPAddress returns where HTTP is served, or "".
func (d *Daemon) HTTPAddress() string {
	if d.http == nil {
		return ""
	}
	return d.http.Addr().String()
}

// Wait returns once the daemon has stopped, with the cause if it failed.
func (d *Daemon) Wait() error { return d.wait() }

// Close stops the daemon. A leader first hands over to another replica, if one can
// take over.
func (d *Daemon) Close() error {
	if d.Leads() && len(d.replica.Others()) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		if err := d.replica.HandOver(ctx, ""); err != nil {
			d.config.Logger.Warn("stopping without handing over", "cause", err)
		} else {
			d.config.Logger.Info("handed over to another replica")
		}
	}
	return d.Abort()
}

// Abort stops the daemon without a word to the other replicas, as a crash would.
// All that it has acknowledged is in its data directory.
func (d *Daemon) Abort() error {
	d.stop()
	return d.wait()
}
