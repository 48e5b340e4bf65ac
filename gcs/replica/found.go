package replica

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/status"

	"github.com/raysched/raysched/gcs/peer"
)

// Keys in the log's stable store.
var (
	idKey      = []byte("Replica")
	clusterKey = []byte("Cluster")
	termKey    = []byte("CurrentTerm") // as raft names it
)

const (
	greetingPause = 50 * time.Millisecond
	// quietStart is how long a new replica waits for the others without saying so.
	quietStart = 2 * time.Second
)

func newID() string { return strings.ToLower(rand.Text()) }

func (r *Replica) loadIdentity() error {
	log := r.dir.log
	id, _ := log.Get(idKey) // never fails
	cluster, _ := log.Get(clusterKey)
	// A cluster is named after its founder. One that stopped short of writing the
	// first entry has told nobody, and starts again.
	if _, end := log.Bounds(); string(id) == string(cluster) && end == 1 {
		id, cluster = []byte(newID()), nil
		if err := errors.Join(log.SetUint64(termKey, 0), log.Set(clusterKey, nil), log.Set(idKey, id)); err != nil {
			return err
		}
	}
	r.id = string(id)
	r.cluster.Store(new(string(cluster)))
	return nil
}

// Identity returns the replica's id, and its cluster's or "".
func (r *Replica) Identity() (id, cluster string) { return r.id, *r.cluster.Load() }

// Join makes the replica part of a cluster for good, and fails if it is part of
// another.
func (r *Replica) Join(cluster string) error {
	r.joining.Lock()
	defer r.joining.Unlock()
	switch *r.cluster.Load() {
	case cluster:
		return nil
	case "":
		if err := r.disk.Set(clusterKey, []byte(cluster)); err != nil {
			return err
		}
		r.cluster.Store(&cluster)
		return nil
	}
	return errors.New("the replica belongs to another cluster")
}

// findCluster returns once the replica belongs to a cluster, or ctx ends.
func (r *Replica) findCluster(ctx context.Context) {
	started, said := time.Now(), ""
	for *r.cluster.Load() == "" {
		obstacle := r.tryFounding(ctx)
		if obstacle == nil || !pause(ctx, greetingPause) {
			return
		}
		if obstacle.Error() != said && time.Since(started) > quietStart {
			said = obstacle.Error()
			r.config.Logger.Warn("this replica is new, and waiting to join", "cause", obstacle)
		}
	}
}

// tryFounding founds a cluster if every peer is empty and this is the first of them.
// A majority is not enough: the one that is missing might hold a cluster's data,
// and these be empty for having lost theirs.
func (r *Replica) tryFounding(ctx context.Context) error {
	peers := r.config.Peers
	if len(peers) <= 1 {
		return r.found([]raft.Server{peer.Member(r.id, r.address)})
	}
	greetings := r.config.Network.Greet(ctx, peers...)
	for _, address := range peers {
		if g := greetings[address]; g.GetCluster() != "" {
			r.late.Store(true)
			return fmt.Errorf("%s has a cluster already, whose leader has not admitted this replica; see `raysched members`", address)
		}
	}
	var members []raft.Server
	for _, address := range peers {
		g := greetings[address]
		if g.Err != nil {
			return fmt.Errorf("a new cluster needs all of --peers, and %s does not answer: %s", address, status.Convert(g.Err).Message())
		}
		if !slices.Equal(g.Peers, peers) {
			return fmt.Errorf("%s has other --peers: %s", address, strings.Join(g.Peers, ","))
		}
		members = append(members, peer.Member(g.Id, address))
	}
	switch slices.IndexFunc(members, func(m raft.Server) bool { return string(m.ID) == r.id }) {
	case 0:
		return r.found(members)
	case -1:
		return errors.New("no address in --peers leads to this replica")
	}
	return fmt.Errorf("%s is to found the cluster; see its log", peers[0])
}

func (r *Replica) found(members []raft.Server) error {
	ids := map[raft.ServerID]bool{}
	for _, m := range members {
		if ids[m.ID] {
			return fmt.Errorf("--peers names the replica at %s twice", peer.HostPort(m.Address))
		}
		ids[m.ID] = true
	}
	if err := r.Join(r.id); err != nil {
		return err
	}
	return r.raft.BootstrapCluster(raft.Configuration{Servers: members}).Error()
}
