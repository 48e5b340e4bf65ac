package relay

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/raysched/raysched/proto/syncerpb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
)

func publish(r *Relay, node string, version int64) bool {
	return r.Publish(&syncerpb.RaySyncMessage{NodeId: []byte(node), Version: version})
}

// feed returns the batches that a node is sent, as sorted "node@version". The feed
// is stuck in a send until the test takes the batch.
func feed(t *testing.T, r *Relay, node id.Node) <-chan []string {
	batches := make(chan []string)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	t.Cleanup(func() {
		stop()
		<-ended
	})
	go func() {
		defer close(ended)
		_ = r.Feed(ctx, node, func(raw *transport.Raw) error {
			var batch syncerpb.RaySyncMessageBatch
			if err := batch.UnmarshalVT(bytes.Join(*raw, nil)); err != nil {
				t.Error(err)
			}
			var views []string
			for _, m := range batch.Messages {
				views = append(views, fmt.Sprintf("%s@%d", m.NodeId, m.Version))
			}
			slices.Sort(views)
			select {
			case batches <- views:
			case <-ctx.Done():
			}
			return nil
		})
	}()
	return batches
}

func expect(t *testing.T, batches <-chan []string, want ...string) {
	t.Helper()
	if got := <-batches; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func admitting(nodes ...id.Node) *Relay {
	r := New()
	for _, node := range nodes {
		r.Admit(node)
	}
	return r
}

func TestANewReaderGetsEveryLiveViewButItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := admitting("a", "b", "c", "dead")
		for _, node := range []string{"a", "b", "c", "dead"} {
			publish(r, node, 0)
		}
		time.Sleep(time.Second)
		expect(t, feed(t, r, "a"), "b@0", "c@0", "dead@0")
		r.Forget("dead")
		expect(t, feed(t, r, "b"), "a@0", "c@0")
	})
}

func TestASlowReaderGetsOnlyTheNewestViews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := admitting("a", "b")
		fast, slow := feed(t, r, "fast"), feed(t, r, "slow")
		for version := range int64(5) {
			publish(r, "a", version)
			expect(t, fast, fmt.Sprint("a@", version))
			time.Sleep(time.Second)
		}
		publish(r, "b", 0)
		expect(t, fast, "b@0")
		expect(t, slow, "a@0")
		expect(t, slow, "a@4", "b@0")
	})
}

func TestStaleAndStrangeViewsAreDropped(t *testing.T) {
	r := admitting("a")
	if !publish(r, "a", 5) || publish(r, "a", 5) || publish(r, "a", 4) || publish(r, "stranger", 9) {
		t.Error("only a newer view of an admitted node may be taken")
	}
}

func TestABacklogComesInBoundedBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := admitting("a", "b", "c")
		for _, node := range []string{"a", "b", "c"} {
			r.Publish(&syncerpb.RaySyncMessage{NodeId: []byte(node), SyncMessage: make([]byte, fullBatch/2)})
		}
		time.Sleep(time.Second)
		batches := feed(t, r, "reader")
		expect(t, batches, "a@0", "b@0")
		expect(t, batches, "c@0")
	})
}

func TestAHoldEndsOnReleaseOrInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := admitting("a")
		batches, release := feed(t, r, "reader"), r.Hold()
		publish(r, "a", 0)
		time.Sleep(maxHold / 2)
		publish(r, "a", 1)
		expect(t, batches, "a@1")
		publish(r, "a", 2)
		release()
		start := time.Now()
		if expect(t, batches, "a@2"); time.Since(start) >= maxHold/2 {
			t.Errorf("the view came %s after the release", time.Since(start))
		}
	})
}

func TestAReaderSitsOutTurnsWhileManyViewsChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New()
		batches := feed(t, r, "reader")
		pauseAfter := func(changed int, version int64) time.Duration {
			time.Sleep(time.Second)
			release := r.Hold() // so that all come in one round
			for n := range changed {
				r.Admit(id.Node(fmt.Sprint(n)))
				publish(r, fmt.Sprint(n), version)
			}
			release()
			<-batches
			start := time.Now()
			publish(r, "0", version+1)
			<-batches
			return time.Since(start)
		}
		if calm, busy := pauseAfter(2, 0), pauseAfter(10*busyPeriod, 2); calm > periodPerReader || busy <= mostSkipped*periodPerReader {
			t.Errorf("the pause is %s after few views, and %s after many", calm, busy)
		}
	})
}

func TestNoNodeGetsItsOwnMessagesWhateverTheirSizes(t *testing.T) {
	for sizes := range 1 << 4 {
		synctest.Test(t, func(t *testing.T) {
			r := admitting("a", "b")
			for i, from := range []source{{"a", kinds[0]}, {"b", kinds[1]}, {"a", kinds[1]}, {"b", kinds[0]}} {
				body := make([]byte, sizes>>i&1*smallMessage)
				r.Publish(&syncerpb.RaySyncMessage{NodeId: []byte(from.node), MessageType: from.kind, Version: int64(i), SyncMessage: body})
			}
			time.Sleep(time.Second)
			expect(t, feed(t, r, "a"), "b@1", "b@3")
			expect(t, feed(t, r, "b"), "a@0", "a@2")
		})
	}
}
