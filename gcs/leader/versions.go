package leader

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/gcs/store"
)

// Ray's nodes and drivers refuse, with a clear error, to join a cluster whose metadata
// has other versions than theirs. A head node writes its own there. Without one we
// write the user's, or else the first node's for as long as the cluster has nodes.
const (
	metadataNamespace, metadataKey = "cluster", "CLUSTER_METADATA"
	// anyVersions is the metadata that lets all in.
	anyVersions = "{}"
	// versionPatience is how long a node has to tell its versions, or its users to hear ours.
	versionPatience = time.Minute
	// metadataPatience is how long readers of the metadata wait for the first node's.
	metadataPatience = 5 * time.Second
)

func (l *Leader) pin(versions release.Versions) {
	l.versions = versions
	l.putPair(metadataNamespace, metadataKey, string(mustJSON(versions)))
}

// restorePin comes after the nodes are restored.
func (l *Leader) restorePin() {
	if len(l.nodes.live) == 0 || l.config.Session.Versions != (release.Versions{}) {
		l.resetPin()
		return
	}
	for _, n := range l.nodes.live {
		l.askVersions(n)
	}
}

// resetPin forgets what nodes have shown.
func (l *Leader) resetPin() {
	if l.config.Session.Head == nil {
		l.pin(l.config.Session.Versions)
		l.firstInquiry.Store(nil)
	}
}

// askVersions looks into a node that has joined while there was nothing to check against.
func (l *Leader) askVersions(n *node) {
	info := n.row.Info
	if info.MetricsExportPort <= 0 {
		return
	}
	metadata := store.Pairs.Get(l.Journal.Store().View(), store.PairKey([]byte(metadataNamespace), []byte(metadataKey)))
	if string(metadata.GetValue()) != anyVersions {
		return
	}
	inquiry, heard := context.WithTimeout(l.ctx, metadataPatience)
	l.firstInquiry.CompareAndSwap(nil, &inquiry)
	l.caller.Go(func() {
		ctx, cancel := context.WithTimeout(l.ctx, versionPatience)
		defer cancel()
		found, err := release.Of(ctx, net.JoinHostPort(info.NodeManagerAddress, strconv.Itoa(int(info.MetricsExportPort))))
		l.post(func() {
			l.heardVersions(n, found, err)
			l.then(heard)
		})
	})
}

// AwaitPair holds up a reader of the metadata while the first node is about to tell
// its versions, so that a process which starts right after that node is checked too.
func (l *Leader) AwaitPair(ctx context.Context, namespace, key []byte) {
	if inquiry := l.firstInquiry.Load(); inquiry != nil && string(key) == metadataKey && string(namespace) == metadataNamespace {
		select {
		case <-(*inquiry).Done():
		case <-ctx.Done():
		}
	}
}

func (l *Leader) heardVersions(n *node, found release.Versions, unknown error) {
	if l.nodes.live[n.id] != n {
		return
	}
	if unknown != nil {
		l.config.Logger.Warn("a node's metrics do not show its versions; to have them checked, pass --ray-version and --python-version",
			"node", outbound.RayletAddress(n.row.Info))
		return
	}
	refusal, first := found.Check(), l.versions == release.Versions{}
	switch {
	case first && refusal == nil:
		l.config.Logger.Info("nodes and drivers must match the first node", "versions", found)
		l.pin(found)
	case first:
		l.turnAway(n, found, refusal)
	case refusal != nil || !found.WorksWith(l.versions):
		l.removeNode(n, unexpectedDeath(fmt.Sprintf("it has %s, but the cluster has %s", found, l.versions)))
	}
}

// turnAway keeps a first node of a release that we do not serve for a while, since
// only through a living node can a driver hear why.
func (l *Leader) turnAway(n *node, found release.Versions, refusal error) {
	l.putPair(metadataNamespace, metadataKey, string(mustJSON(release.Versions{Ray: release.First, Python: found.Python})))
	text := fmt.Sprintf("the node at %s will be removed: %v", outbound.RayletAddress(n.row.Info), refusal)
	l.then(func() { l.tell(TopicFailure, nil, text) })
	time.AfterFunc(versionPatience, func() { l.post(func() { l.removeNode(n, unexpectedDeath(refusal.Error())) }) })
}
