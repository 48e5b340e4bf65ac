package gcs

import (
	"context"
	"sync"
	"time"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/peerpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

// witnessTimeout bounds the other replicas' look at a node.
const witnessTimeout = 3 * time.Second

// witnesses are the other replicas, as one term's leader asks them about the nodes
// that it would otherwise declare dead.
type witnesses struct {
	daemon *Daemon

	mu      sync.Mutex
	vouched map[id.Node]bool
}

func newWitnesses(d *Daemon) *witnesses { return &witnesses{daemon: d, vouched: map[id.Node]bool{}} }

// reach reports whether another replica finds a node healthy. Once that has been so
// of most nodes, the fault is the leader's, and it hands over.
func (w *witnesses) reach(ctx context.Context, node id.Node) bool {
	witness := w.find(ctx, node)
	if witness != "" && w.completesMajority(node) {
		err := w.daemon.replica.HandOver(ctx, witness)
		w.daemon.config.Logger.Warn("handing over, as only other replicas reach most nodes", "to", witness, "failure", err)
	}
	return witness != ""
}

// find returns the address of a replica that reaches a node, or "".
func (w *witnesses) find(ctx context.Context, node id.Node) string {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	others := w.daemon.replica.Others()
	answers := make(chan string, len(others))
	for _, address := range others {
		go func() {
			client, err := w.daemon.network.Client(address)
			if err == nil {
				_, err = client.Reach(ctx, &peerpb.ReachRequest{NodeId: []byte(node)})
			}
			if err != nil {
				address = ""
			}
			answers <- address
		}()
	}
	for range others {
		if address := <-answers; address != "" {
			return address
		}
	}
	return ""
}

// completesMajority counts a node as vouched for. At a majority of the live nodes it
// reports true, and starts counting again.
func (w *witnesses) completesMajority(node id.Node) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.vouched[node] {
		return false
	}
	w.vouched[node] = true
	live := 0
	for row := range store.Nodes.All(w.daemon.State()) {
		if row.Info.State == raypb.GcsNodeInfo_ALIVE {
			if live++; live >= 2*len(w.vouched) {
				return false
			}
		}
	}
	clear(w.vouched)
	return true
}
