// Package disklog is raft's log and stable store, on disk.
//
// It promises what the stores that come with hashicorp/raft do not, together: an
// append costs one sync; every entry is checked whenever it is read; a write that
// fails, as on a full disk, can be tried again; and [Open] tells a write that a
// crash tore, which it ignores, from damage to anything older, which it reports.
// Only damage to the very last write before a crash passes for a torn one.
//
// Entries lie in segment files, which a manifest lists. What has been written to a
// segment never changes: to drop the log's end, or to go on after a crash or a
// failed write, the manifest says where the segment stops and a new one is begun.
package disklog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// segmentSize is the size past which a segment takes no more appends.
const segmentSize = 4 << 20

// Log implements [raft.MonotonicLogStore] and [raft.StableStore]. Reading entries
// never waits for a write.
type Log struct {
	dir        string
	beforeSync func() error

	writing  sync.Mutex
	manifest manifest
	segments map[uint64]*segment // by id
	tail     *segment            // nil if the next append begins a segment
	written  bool

	mu     sync.RWMutex // to change the following takes both locks
	first  uint64
	places []place // of the entries from first on
}

// Create starts an empty log in a directory.
func Create(dir string) error { return newManifest().save(dir) }

// Used reports whether a directory holds any entries.
func Used(dir string) bool { return len(segmentFiles(dir)) > 0 }

// Open checks a whole log, and changes nothing. beforeSync is called ahead of every
// sync, which fails if it does.
func Open(dir string, beforeSync func() error) (*Log, error) {
	m, err := loadManifest(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, beforeSync: beforeSync, manifest: m, segments: map[uint64]*segment{}, first: m.First}
	for i, span := range m.Spans {
		s, places, err := openSegment(dir, span, m.Salt, m.Growing && i == len(m.Spans)-1)
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		l.segments[span.Segment] = s
		l.places = append(l.places, places[max(m.First, span.First)-span.First:]...)
	}
	return l, nil
}

// Close records where the log ends, so that from now on no damage passes for a
// torn write.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.written && l.manifest.Growing {
		_ = l.commit(l.manifest.keeping(l.first, l.end())) // without it, as after a crash
	}
	var errs []error
	for _, s := range l.segments {
		errs = append(errs, s.file.Close())
	}
	return errors.Join(errs...)
}

// end returns the index of the next entry.
func (l *Log) end() uint64 { return l.first + uint64(len(l.places)) }

// Bounds returns the index of the first entry and that of the next. What came
// before the first must be in a snapshot.
func (l *Log) Bounds() (first, end uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.first, l.end()
}

// FirstIndex returns 0 for an empty log.
func (l *Log) FirstIndex() (uint64, error) {
	if first, end := l.Bounds(); first < end {
		return first, nil
	}
	return 0, nil
}

// LastIndex returns 0 for an empty log.
func (l *Log) LastIndex() (uint64, error) {
	if first, end := l.Bounds(); first < end {
		return end - 1, nil
	}
	return 0, nil
}

// IsMonotonic has raft empty the log when it installs a snapshot.
func (*Log) IsMonotonic() bool { return true }

// GetLog reads one entry.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if index < l.first || index >= l.end() {
		return raft.ErrLogNotFound
	}
	return l.places[index-l.first].read(entry)
}

// StoreLog appends one entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends consecutive entries. If they lie beyond the log's end, which a
// crash while a snapshot is installed leads to, they replace the log.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	index := entries[0].Index
	if index < l.end() && len(l.places) > 0 {
		return fmt.Errorf("entry %d is in the log already", index)
	}
	if index != l.end() {
		if err := l.keep(index, index); err != nil {
			return err
		}
	}
	if l.tail == nil || l.tail.used >= segmentSize {
		if err := l.beginSegment(); err != nil {
			return err
		}
	}
	places, err := l.tail.append(entries, l.beforeSync)
	if err != nil {
		l.tail = nil
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.places = append(l.places, places...)
	return nil
}

func (l *Log) beginSegment() error {
	m := l.manifest.keeping(l.first, l.end()).growing(l.end())
	id := m.Spans[len(m.Spans)-1].Segment
	s, err := createSegment(l.dir, id, m.Salt, l.beforeSync)
	if err != nil {
		return err
	}
	if err := l.commit(m); err != nil {
		return errors.Join(err, s.file.Close())
	}
	l.segments[id], l.tail = s, s
	return nil
}

// DeleteRange drops the entries from low to high, which must be at one end of the log.
func (l *Log) DeleteRange(low, high uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	switch {
	case len(l.places) == 0 || high < l.first || low >= l.end():
		return nil
	case high+1 >= l.end() && low <= l.first:
		return l.keep(l.first, l.first)
	case high+1 >= l.end():
		return l.keep(l.first, low)
	case low <= l.first:
		return l.keep(high+1, l.end())
	}
	return fmt.Errorf("entries %d to %d are in the middle of the log", low, high)
}

// keep drops all entries but those from first up to end.
func (l *Log) keep(first, end uint64) error {
	l.tail = nil
	if err := l.commit(l.manifest.keeping(first, end)); err != nil {
		return err
	}
	l.mu.Lock()
	if first == end {
		l.places = nil
	} else {
		l.places = slices.Clone(l.places[first-l.first : end-l.first])
	}
	l.first = first
	l.mu.Unlock()
	l.removeUnlisted()
	return nil
}

func (l *Log) commit(m manifest) error {
	if err := l.beforeSync(); err != nil {
		return err
	}
	if err := m.save(l.dir); err != nil {
		return err
	}
	l.manifest, l.written = m, true
	return nil
}

// removeUnlisted frees space. What it fails to remove, the next call will.
func (l *Log) removeUnlisted() {
	listed := map[string]bool{}
	for _, span := range l.manifest.Spans {
		listed[segmentName(span.Segment)] = true
	}
	for id, s := range l.segments {
		if !listed[segmentName(id)] {
			_ = s.file.Close()
			delete(l.segments, id)
		}
	}
	for _, name := range segmentFiles(l.dir) {
		if !listed[name] {
			_ = os.Remove(filepath.Join(l.dir, name))
		}
	}
}
