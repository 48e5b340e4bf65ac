package replica

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
)

// minLogBetweenSnapshots bounds the log that a restart replays. A state larger
// than this waits for as much log as its own size, so that snapshots never cost
// more than the writes that they replace.
const minLogBetweenSnapshots = 16 << 20

// entryCost is about how many bytes take as long to replay as an empty entry.
const entryCost = 256

var errVoid = errors.New("the batch reached the log after its leader's term")

// fsm applies the log to the store.
type fsm struct {
	store *store.Store
	// fail stops the replica, which must not go on past an entry that it could not
	// apply.
	fail   func(error)
	failed bool

	// proposed spares the leader from decoding the batch that it has just encoded.
	proposed atomic.Pointer[proposal]
	// partial is the parts so far of a batch that spans several entries.
	partial []byte

	logSinceSnapshot, snapshotSize atomic.Int64
	snapshotDue                    chan struct{}
}

type proposal struct {
	term, serial uint64
	batch        *logpb.Batch
}

// Apply returns a batch's results, an error, or nil for a part that is not the
// last.
func (f *fsm) Apply(entry *raft.Log) any {
	if f.failed {
		return errVoid
	}
	results, err := f.apply(entry)
	if err != nil && !errors.Is(err, errVoid) {
		f.failed = true
		f.fail(fmt.Errorf("log entry %d: %w", entry.Index, err))
	}
	if err != nil {
		return err
	}
	if f.logSinceSnapshot.Add(int64(entryCost+len(entry.Data))) > max(minLogBetweenSnapshots, f.snapshotSize.Load()) && f.partial == nil {
		select {
		case f.snapshotDue <- struct{}{}:
		default:
		}
	}
	return results
}

func (f *fsm) apply(entry *raft.Log) ([]int, error) {
	var header logpb.Header
	if err := header.UnmarshalVT(entry.Extensions); err != nil {
		return nil, err
	}
	if header.Format != store.Format {
		return nil, fmt.Errorf("it has format %d, and this raysched reads format %d", header.Format, store.Format)
	}
	if header.Term != entry.Term {
		return nil, errVoid
	}
	data := entry.Data
	if header.Part > 0 {
		data = append(f.partial, data...)
	}
	if f.partial = nil; header.Part+1 < header.Parts {
		if f.partial = data; header.Part == 0 {
			f.partial = slices.Clip(data) // so that the next part is not appended into raft's memory
		}
		return nil, nil
	}
	if p := f.proposed.Load(); p != nil && p.term == header.Term && p.serial == header.Serial {
		return f.store.Apply(p.batch)
	}
	var batch logpb.Batch
	if err := batch.UnmarshalVT(data); err != nil {
		return nil, err
	}
	return f.store.Apply(&batch)
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if f.partial != nil || f.failed {
		return nil, errors.New("a batch is only partly applied")
	}
	f.logSinceSnapshot.Store(0)
	return snapshot{f.store.View(), &f.snapshotSize}, nil
}

func (f *fsm) Restore(from io.ReadCloser) error {
	f.partial = nil
	return errors.Join(f.load(from), from.Close())
}

func (f *fsm) load(from io.Reader) error {
	counted := &io.LimitedReader{R: from, N: math.MaxInt64}
	err := f.store.Restore(counted)
	f.snapshotSize.Store(math.MaxInt64 - counted.N)
	return err
}

type snapshot struct {
	view store.View
	size *atomic.Int64
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	size, err := s.view.WriteTo(sink)
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	s.size.Store(size)
	return sink.Close()
}

func (snapshot) Release() {}
