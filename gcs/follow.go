package gcs

import (
	"context"
	"time"

	"github.com/raysched/raysched/gcs/forward"
)

const (
	// leaderlessLimit is how long Ray's clients are kept waiting for a leader. After
	// that they are sent away, to look for a replica that has one.
	leaderlessLimit = 2 * time.Second
	searchPause     = 20 * time.Millisecond
)

// follow forwards calls to whichever other replica leads, until ctx ends.
func (d *Daemon) follow(ctx context.Context) {
	for ctx.Err() == nil {
		address, leads, changed := d.replica.Leader()
		if address != "" {
			d.followLeader(ctx, address)
		}
		retry := time.After(searchPause)
		if leads {
			retry = nil
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// followLeader returns once raft knows of another leader or none, or this one
// cannot be reached from here.
func (d *Daemon) followLeader(ctx context.Context, address string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for now, _, changed := d.replica.Leader(); now == address; now, _, changed = d.replica.Leader() {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	link, err := forward.Connect(ctx, d.config.dialer(), address)
	if err != nil {
		return
	}
	if _, cluster := d.replica.Identity(); link.Cluster() != cluster {
		link.Close()
		return
	}
	d.config.Logger.Info("following", "leader", address)
	d.config.Logger.Debug("no longer following", "leader", address, "cause", d.router.forwardOver(ctx, link))
}

// keepGate shuts Ray's clients out while they might fare better elsewhere.
func (d *Daemon) keepGate(ctx context.Context) {
	var since time.Time // when they began to; zero if they would not
	for ctx.Err() == nil {
		routes := d.router.current.Load()
		_, leads, changed := d.replica.Leader()
		var recheck <-chan time.Time
		if !leads && routes.link == nil {
			recheck = time.After(leaderlessLimit / 20)
		}
		if recheck == nil || !d.replica.Stranded() {
			since = time.Time{}
		} else if since.IsZero() {
			since = time.Now()
		}
		if shut := !since.IsZero() && time.Since(since) >= leaderlessLimit; d.gate.SetShut(shut) && shut {
			d.config.Logger.Warn("no leader is in reach; turning Ray's clients away until one is")
		}
		select {
		case <-routes.replaced:
		case <-changed:
		case <-recheck:
		case <-ctx.Done():
		}
	}
}
