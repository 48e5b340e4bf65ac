// Package raylet runs synthetic raylets: thousands in one process, over real
// gRPC, against any GCS.
//
// Each [Node] of a [Fleet] has its own port and its own connection, joins as a
// stock raylet does, and keeps honest accounts in package books. It runs no user
// code: a lease gets a pretend worker, unless [Config.Workers] has a better one.
// Tests change nodes, inject a [Fault] into their calls, and then check the books
// with [Fleet.Check].
//
// Nodes differ from stock raylets in two ways. They read others' views only far
// enough to time them, so a lease that must go elsewhere is redirected by the
// fleet's own books: on arrival, and then only with [Config.Reconsider]. And they
// wait for an absent GCS for ever.
//
// All methods are safe for concurrent use.
package raylet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/metadata"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
)

// Config describes a fleet.
type Config struct {
	// Addresses are where the GCS is, or may be later.
	Addresses []string
	Security  transport.Security
	// Types gives the nodes that [Start] brings up: Count of each.
	Types []resources.NodeType

	// Readers, if positive, is how many nodes read the broadcasts about other
	// nodes: the first that many. The rest leave their stream of views unread and
	// subscribe to no node's liveness but their own.
	Readers int
	// ShareSockets cuts a node's open files from three to about one, for fleets
	// that the limit on them would not allow. Nodes then listen on one port, each
	// at a loopback address of its own, and those that are not readers reach the
	// GCS ten to a connection. It needs Linux.
	ShareSockets bool
	// SyncRetry is the pause before a broken stream of views is opened again. The
	// default is a stock raylet's 2 s.
	SyncRetry time.Duration
	// Workers supplies the workers for leases; the default is pretend ones.
	Workers Workers
	// Reconsider, if positive, is how often a queued lease looks for room elsewhere.
	Reconsider time.Duration
	// Committed, if set, hears of the bundles that a node is told to commit. The node
	// is locked meanwhile.
	Committed func(*Node, []resources.BundleID)
}

const (
	stockSyncRetry = 2 * time.Second
	joinsAtOnce    = 64
)

// Fleet is a set of synthetic nodes in one cluster.
type Fleet struct {
	config Config
	ctx    context.Context // ends at Close; carries the cluster id
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	epoch  time.Time

	server   *server
	faults   faults
	lateness lateness
	roster   atomic.Pointer[[]*Node] // every node ever added, by ordinal
	cursor   atomic.Uint32           // where the next search for room starts

	mu      sync.Mutex
	named   map[string]*Node
	counts  map[string]int      // nodes ever added, by type
	changed [viewPhases][]*Node // those whose view is due
}

// Start joins the configured nodes to the GCS, waiting for it as long as ctx
// allows. The fleet then lives until [Fleet.Close].
func Start(ctx context.Context, config Config) (*Fleet, error) {
	cluster, err := clusterID(ctx, config)
	if err != nil {
		return nil, err
	}
	config.SyncRetry = cmp.Or(config.SyncRetry, stockSyncRetry)
	if config.Workers == nil {
		config.Workers = pretendWorkers{}
	}
	f := &Fleet{config: config, epoch: time.Now(), named: map[string]*Node{}, counts: map[string]int{}}
	f.ctx, f.cancel = context.WithCancel(metadata.AppendToOutgoingContext(context.WithoutCancel(ctx), transport.ClusterIDHeader, cluster))
	f.roster.Store(new([]*Node))
	f.server = newServer(f)
	f.tasks.Go(f.paceViews)
	for _, nodeType := range config.Types {
		if _, err := f.Add(ctx, nodeType, nodeType.Count); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

func clusterID(ctx context.Context, config Config) (string, error) {
	conn, err := config.Security.DialGCS(config.Addresses)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	reply, err := wire.Checked(raypb.NewNodeInfoGcsServiceClient(conn).GetClusterId(ctx, &raypb.GetClusterIdRequest{}))
	if err != nil {
		return "", fmt.Errorf("no GCS answers at %s: %w", config.Addresses[0], err)
	}
	return hex.EncodeToString(reply.ClusterId), nil
}

// Add joins count more nodes of a type, numbered on from its last. When it
// returns they are registered and subscribed, and their first views are on the way.
func (f *Fleet) Add(ctx context.Context, nodeType resources.NodeType, count int) ([]*Node, error) {
	if err := f.config.checkOpenFiles(len(f.Nodes()) + max(count, 0)); err != nil {
		return nil, err
	}
	var nodes []*Node
	joins, joinCtx := errgroup.WithContext(ctx)
	joins.SetLimit(joinsAtOnce)
	for range count {
		n, err := f.enrol(nodeType)
		if err != nil {
			return nil, errors.Join(err, joins.Wait())
		}
		nodes = append(nodes, n)
		joins.Go(func() error { return n.join(joinCtx) })
		if joinCtx.Err() != nil {
			break
		}
	}
	if err := cmp.Or(joins.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return nodes, nil
}

func (f *Fleet) enrol(nodeType resources.NodeType) (*Node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return nil, errors.New("the fleet is closed")
	}
	name, roster := nodeType.NodeName(f.counts[nodeType.Name]), f.all()
	n, err := newNode(f, nodeType, name, len(roster))
	if err != nil {
		return nil, fmt.Errorf("node %q: %w", name, err)
	}
	f.counts[nodeType.Name]++
	f.named[name] = n
	roster = append(roster, n)
	f.roster.Store(&roster)
	return n, nil
}

func (f *Fleet) all() []*Node { return *f.roster.Load() }

// Nodes returns the living nodes, oldest first.
func (f *Fleet) Nodes() []*Node {
	return slices.DeleteFunc(slices.Clone(f.all()), func(n *Node) bool { return !n.Alive() })
}

// Node returns the node with a name such as "gpu-0", living or not, or nil.
func (f *Fleet) Node(name string) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.named[name]
}

// Stop has every living node leave as [Node.Stop] does, and closes the fleet.
func (f *Fleet) Stop(ctx context.Context) error {
	defer f.Close()
	var stops errgroup.Group
	stops.SetLimit(joinsAtOnce)
	for _, n := range f.Nodes() {
		stops.Go(func() error { return n.Stop(ctx) })
	}
	return stops.Wait()
}

// Close kills every node, without a word to the GCS, and waits for all of the
// fleet's goroutines.
func (f *Fleet) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	for _, n := range f.all() {
		n.Kill()
	}
	f.server.close()
	f.tasks.Wait()
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// pause waits, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
