package leader

import (
	"context"
	"encoding/binary"
	"regexp"
	"time"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
)

// A runtime environment's package, such as a working directory, is a value in the
// key-value store under its URI. Whoever uploads one pins it first, for long enough
// to start a job. It is deleted once the pin has expired and nothing that could
// still start a worker names it. All of that is read from the store, so a new leader
// has nothing to rebuild.
var (
	pinNamespace = []byte("raysched/pins")
	packageURI   = regexp.MustCompile(`gcs://[^"\\]+`)
)

// PinPackage keeps a package for some time, whether or not anything uses it.
func (l *Leader) PinPackage(ctx context.Context, uri string, span time.Duration) error {
	if uri == "" || packageURI.FindString(uri) != uri {
		return nil // it is stored elsewhere
	}
	l.pinning.Lock()
	defer l.pinning.Unlock()
	until := time.Now().Add(span)
	if pinExpiry(l.Journal.Store().View(), uri).After(until) {
		return l.Journal.Confirm(ctx)
	}
	pin := &logpb.Pair{Namespace: pinNamespace, Key: []byte(uri), Value: binary.AppendVarint(nil, until.UnixMilli())}
	_, err := l.Journal.Commit(l.ctx, store.Pairs.Put(pin))
	return err
}

func pinExpiry(v store.View, uri string) time.Time {
	millis, _ := binary.Varint(store.Pairs.Get(v, store.PairKey(pinNamespace, []byte(uri))).GetValue())
	return time.UnixMilli(millis)
}

// collectPackages runs, off the loop, until the term ends. It rests for far longer
// than it works, however many actors there are to look through.
func (l *Leader) collectPackages() {
	const restPerWork = 200
	for rest := time.Second; ; {
		select {
		case <-time.After(rest):
		case <-l.ctx.Done():
			return
		}
		began := time.Now()
		unused := unusedPackages(l.Journal.Store().View(), began)
		rest = max(time.Second, restPerWork*time.Since(began))
		for uri := range unused {
			l.deletePackage(uri, began)
		}
	}
}

func unusedPackages(v store.View, now time.Time) map[string]bool {
	unused := map[string]bool{}
	for pin := range store.Pairs.WithPrefix(v, store.PairKey(pinNamespace, nil)) {
		if pinExpiry(v, string(pin.Key)).Before(now) {
			unused[string(pin.Key)] = true
		}
	}
	spare := func(environment *raypb.RuntimeEnvInfo) {
		for _, uri := range packageURI.FindAllString(environment.GetSerializedRuntimeEnv(), -1) {
			delete(unused, uri)
		}
	}
	for job := range store.Jobs.All(v) {
		if len(unused) == 0 {
			break
		}
		if !job.Released {
			spare(job.Data.Config.GetRuntimeEnvInfo())
		}
	}
	for actor := range store.ActorSpecs.All(v) {
		if len(unused) == 0 {
			break
		}
		spare(actor.Task.RuntimeEnvInfo)
	}
	return unused
}

func (l *Leader) deletePackage(uri string, expiredBy time.Time) {
	l.pinning.Lock()
	defer l.pinning.Unlock()
	if pinExpiry(l.Journal.Store().View(), uri).Before(expiredBy) {
		// A failure ends the term, and the next leader finds the package again.
		_, _ = l.Journal.Commit(l.ctx, store.Pairs.Delete(store.PairKey(nil, []byte(uri))), store.Pairs.Delete(store.PairKey(pinNamespace, []byte(uri))))
	}
}
