package raylet

import (
	"context"
	"time"

	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/resources"
)

const (
	// viewPeriod is how often a raylet looks for a change to report.
	viewPeriod = 100 * time.Millisecond
	// viewPhases spreads the nodes over the period, as separate clocks would.
	viewPhases = 10
)

func (f *Fleet) noteChanged(n *Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	phase := &f.changed[n.ordinal%viewPhases]
	*phase = append(*phase, n)
}

// paceViews is the one timer behind every node's views.
func (f *Fleet) paceViews() {
	ticker := time.NewTicker(viewPeriod / viewPhases)
	defer ticker.Stop()
	for turn := 0; ; {
		select {
		case <-f.ctx.Done():
			return
		case <-ticker.C:
		}
		// The clock decides, so that ticks missed under load do not stretch the period.
		now := int(time.Since(f.epoch) / (viewPeriod / viewPhases))
		for turn = max(turn, now-viewPhases+1); turn <= now; turn++ {
			f.releaseViews(turn % viewPhases)
		}
	}
}

func (f *Fleet) releaseViews(phase int) {
	f.mu.Lock()
	due := f.changed[phase]
	f.changed[phase] = nil
	f.mu.Unlock()
	for _, n := range due {
		select {
		case n.sent.due <- struct{}{}:
		default:
		}
	}
}

// sync keeps a stream of views open for as long as the node lives.
func (n *Node) sync() {
	for n.exchangeViews(); pause(n.ctx, n.fleet.config.SyncRetry); {
		n.checkAlive()
		n.exchangeViews()
	}
}

// exchangeViews sends the node's view, and again after each change, until the
// stream breaks.
func (n *Node) exchangeViews() {
	ctx, hangUp := context.WithCancel(metadata.AppendToOutgoingContext(n.ctx, "node_id", n.labels[resources.LabelNodeID]))
	defer hangUp()
	stream, err := syncerpb.NewRaySyncerClient(n.gcs).StartSync(ctx)
	if err != nil {
		return
	}
	n.fleet.tasks.Go(func() {
		if n.reads {
			for read := scanner(n.readViews); stream.RecvMsg(read) == nil; {
			}
		} else {
			// An unread stream hides its end; the connection's state does not.
			n.gcs.WaitForStateChange(ctx, connectivity.Ready)
		}
		hangUp()
	})
	for stream.Send(n.nextView()) == nil {
		select {
		case <-n.sent.due:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) nextView() *syncerpb.RaySyncMessageBatch {
	n.mu.Lock()
	view := n.view()
	version := n.sent.record(n.fleet.clock())
	n.viewDue = false
	n.mu.Unlock()
	encoded, _ := view.MarshalVT() // a view holds nothing that cannot be encoded
	return &syncerpb.RaySyncMessageBatch{Messages: []*syncerpb.RaySyncMessage{{NodeId: []byte(n.id), Version: version, SyncMessage: encoded}}}
}

func (n *Node) view() *syncerpb.ResourceViewSyncMessage {
	report := n.books.Report()
	view := &syncerpb.ResourceViewSyncMessage{
		ResourcesTotal: report.Total, ResourcesAvailable: report.Available, Labels: n.labels,
		IsDraining: report.Draining, DrainingDeadlineTimestampMs: n.drainDeadline,
	}
	if !n.idleSince.IsZero() {
		view.IdleDurationMs = max(1, time.Since(n.idleSince).Milliseconds())
	}
	return view
}
