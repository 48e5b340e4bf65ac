package gcs

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/raysched/raysched/gcs/forward"
	"github.com/raysched/raysched/proto/apipb"
)

// searchPeriod is how often a forwarder without a leader asks each replica.
const searchPeriod = 100 * time.Millisecond

// Forward passes calls to the leader among config.Peers until ctx ends, as a
// follower does, but keeps no state. Of the rest of config, it uses what concerns
// listening, security and logging.
//
// Ray's clients take a minute to leave a host that is frozen. A forwarder on their
// own machine leaves it in seconds.
func Forward(ctx context.Context, config Config) (err error) {
	config = config.withDefaults()
	if err := checkPeers(config.Peers, ""); err != nil {
		return err
	}
	listener := config.Listener
	if listener == nil {
		if listener, err = config.listen(config.Listen, config.Reach); err != nil {
			return err
		}
	}
	r := newRouter(prometheus.NewRegistry(), config.Logger)
	server := r.newServer(config.Security)
	server.RegisterService(r.wrap(&apipb.Members_ServiceDesc), nil)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, server, listener) })
	group.Go(func() error {
		for link := findLeader(ctx, config); link != nil; link = findLeader(ctx, config) {
			config.Logger.Info("forwarding", "listen", listener.Addr().String(), "leader", link.Address())
			if cause := r.forwardOver(ctx, link); ctx.Err() == nil {
				config.Logger.Info("lost the leader", "leader", link.Address(), "cause", cause)
			}
		}
		return nil
	})
	return group.Wait()
}

// findLeader returns nil if ctx ends first. Each replica is asked on its own, so
// that a frozen one delays nothing.
func findLeader(ctx context.Context, config Config) *forward.Link {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := make(chan *forward.Link)
	for _, address := range config.Peers {
		go ask(ctx, config, address, found)
	}
	select {
	case link := <-found:
		return link
	case <-ctx.Done():
		return nil
	}
}

// ask sends a link to a replica once that leads. If the search goes on for long, it
// logs why this one will not do.
func ask(ctx context.Context, config Config, address string, found chan<- *forward.Link) {
	for started, said := time.Now(), false; ctx.Err() == nil; {
		link, err := forward.Connect(ctx, config.dialer(), address)
		if err == nil {
			select {
			case found <- link:
			case <-ctx.Done():
				link.Close()
			}
			return
		}
		if !said && ctx.Err() == nil && time.Since(started) > leaderlessLimit {
			said = true
			config.Logger.Warn("looking for the leader", "replica", address, "cause", err)
		}
		time.Sleep(searchPeriod)
	}
}
