package outbound

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/proto/raypb"
)

const (
	// prepareTimeout is how long one slow node may keep a group from going elsewhere.
	prepareTimeout = 5 * time.Second
	maxCancels     = 64
	maxBatch       = 4096 // bundles
)

// BundleCall is one group's bundles on one node.
type BundleCall struct {
	Bundles []*raypb.Bundle
	Done    func(placementgroup.Answer)
	// Alone keeps a prepare out of others' requests.
	Alone bool
}

// batcher sends a node one call at a time, in order, and joins whatever arrives
// meanwhile into the next: raylets take bundles of several groups in one request.
type batcher struct {
	mu      sync.Mutex
	waiting []BundleCall
	sending bool
}

func (b *batcher) add(caller *Caller, call BundleCall, send func([]BundleCall)) {
	b.mu.Lock()
	b.waiting = append(b.waiting, call)
	idle := !b.sending
	b.sending = true
	b.mu.Unlock()
	if idle {
		caller.Go(func() {
			for calls := b.next(); len(calls) > 0; calls = b.next() {
				send(calls)
			}
		})
	}
}

func (b *batcher) next() []BundleCall {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := 0
	for bundles := 0; count < len(b.waiting) && bundles < maxBatch; count++ {
		bundles += len(b.waiting[count].Bundles)
	}
	calls := b.waiting[:count]
	if b.waiting = b.waiting[count:]; len(b.waiting) == 0 {
		b.waiting = nil
	}
	b.sending = count > 0
	return calls
}

func joined(calls []BundleCall) []*raypb.Bundle {
	if len(calls) == 1 {
		return calls[0].Bundles
	}
	var bundles []*raypb.Bundle
	for _, call := range calls {
		bundles = append(bundles, call.Bundles...)
	}
	return bundles
}

func (r *Raylet) answer(calls []BundleCall, answer placementgroup.Answer) {
	for _, call := range calls {
		r.report(func() { call.Done(answer) })
	}
}

// Prepare asks the raylet, once, to set bundles aside.
func (r *Raylet) Prepare(call BundleCall) {
	if call.Alone {
		r.caller.Go(func() { r.prepare([]BundleCall{call}) })
	} else {
		r.prepares.add(r.caller, call, r.prepare)
	}
}

func (r *Raylet) prepare(calls []BundleCall) {
	ctx, cancel := within(r.ctx, prepareTimeout)
	defer cancel()
	reply, err := r.client.PrepareBundleResources(ctx, &raypb.PrepareBundleResourcesRequest{BundleSpecs: joined(calls)})
	switch {
	case err != nil:
		r.LookNow()
		// The answer may lead straight to another prepare, and for an inherited leg it
		// does until the node answers or dies.
		pause := firstRetry
		if calls[0].Alone {
			pause = maxRetry
		}
		_ = sleep(r.ctx, pause)
		r.answer(calls, placementgroup.Unknown)
	case reply.Success:
		r.answer(calls, placementgroup.Done)
	case len(calls) == 1:
		r.answer(calls, placementgroup.Refused)
	default: // a raylet takes all or nothing, and some may fit
		for i := range calls {
			r.prepare(calls[i : i+1])
		}
	}
}

// Commit has the raylet open prepared bundles for work.
func (r *Raylet) Commit(call BundleCall) { r.commits.add(r.caller, call, r.commit) }

func (r *Raylet) commit(calls []BundleCall) {
	_ = r.insist(promptly(r.client.CommitBundleResources, &raypb.CommitBundleResourcesRequest{BundleSpecs: joined(calls)}))
	r.answer(calls, placementgroup.Done)
}

// Cancel has the raylet give bundles back, which takes a call for each.
func (r *Raylet) Cancel(call BundleCall) {
	var next, senders atomic.Int32
	send := func() {
		r.cancels <- struct{}{}
		for i := int(next.Add(1)) - 1; i < len(call.Bundles); i = int(next.Add(1)) - 1 {
			_ = r.insist(promptly(r.client.CancelResourceReserve, &raypb.CancelResourceReserveRequest{BundleSpec: call.Bundles[i]}))
		}
		<-r.cancels
		if senders.Add(-1) == 0 {
			r.report(func() { call.Done(placementgroup.Done) })
		}
	}
	count := min(len(call.Bundles), maxCancels)
	senders.Store(int32(count))
	for range count {
		r.caller.Go(send)
	}
}
