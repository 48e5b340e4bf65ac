// Package store holds the replicated state in memory.
//
// It changes only by applying batches from the log, so every replica that has
// applied the same batches holds the same rows. Rows are immutable, and a [View]
// is a consistent picture that costs nothing to take and blocks nobody.
package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"

	"github.com/raysched/raysched/proto/logpb"
)

// Format is the version of the log, of snapshots and of the data directory.
const Format = 1

// maxRecent bounds the rows that wait to be indexed, and so what one reader can be
// made to do.
const maxRecent = 1024

// Store is one replica's copy of the state.
//
// A group or a lease is rewritten several times within milliseconds, and each
// write to an immutable tree copies a path. So changes gather in a plain map, and
// only each row's last reaches the trees: when the map is full, or someone reads.
type Store struct {
	// current is a snapshot of db with nothing missing, or nil if there is none.
	current atomic.Pointer[memdb.MemDB]

	mu     sync.Mutex
	db     *memdb.MemDB
	recent map[rowKey]revision
}

type rowKey struct{ table, key string }

// revision is a row as it is, and as db has it. Either is nil if there is none.
type revision struct{ row, indexed any }

// New returns an empty store.
func New() *Store { return &Store{db: newDB(), recent: map[rowKey]revision{}} }

func newDB() *memdb.MemDB {
	schema := &memdb.DBSchema{Tables: map[string]*memdb.TableSchema{}}
	for _, t := range tables {
		schema.Tables[t.tableName()] = t.schema()
	}
	return must(memdb.NewMemDB(schema)).Snapshot() // which, unlike the original, tracks no watchers
}

// View is the state at one moment. Use one from one goroutine at a time.
type View struct{ txn *memdb.Txn }

// View returns the state as of the last batch applied.
func (s *Store) View() View {
	db := s.current.Load()
	if db == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.index()
		db = s.db.Snapshot()
		s.current.Store(db)
	}
	return View{db.Txn(false)}
}

// Apply makes all of a batch's changes or none, and returns the result of each.
func (s *Store) Apply(batch *logpb.Batch) ([]int, error) {
	edits := make([]edit, len(batch.Changes))
	for i, change := range batch.Changes {
		var err error
		if edits[i], err = editOf(change); err != nil {
			return nil, fmt.Errorf("change %d of a batch: %w", i, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.Store(nil)
	results := make([]int, len(edits))
	for i, e := range edits {
		results[i] = s.apply(e)
	}
	if len(s.recent) >= maxRecent {
		s.index()
	}
	return results, nil
}

// edit is a change that has been understood.
type edit struct {
	table        string
	key          []byte
	row          any // nil to delete
	keep, prefix bool
}

func editOf(change *logpb.Change) (edit, error) {
	switch c := change.GetChange().(type) {
	case *logpb.Change_Put:
		return putting(c.Put)
	case *logpb.Change_Insert:
		e, err := putting(c.Insert)
		e.keep = true
		return e, err
	case *logpb.Change_Delete:
		return deleting(c.Delete)
	case *logpb.Change_DeletePrefix:
		e, err := deleting(c.DeletePrefix)
		e.prefix = true
		return e, err
	}
	return edit{}, errors.New("it is of a kind that this version does not know")
}

func putting(row *logpb.Row) (edit, error) {
	for _, t := range tables {
		if content, key := t.open(row); len(key) > 0 {
			return edit{table: t.tableName(), key: key, row: content}, nil
		}
	}
	return edit{}, errors.New("its row has no key, or is of a kind that this version does not know")
}

func deleting(key *logpb.Key) (edit, error) {
	for _, t := range tables {
		if t.tableName() == key.GetTable() && len(key.Key) > 0 {
			return edit{table: key.Table, key: key.Key}, nil
		}
	}
	return edit{}, fmt.Errorf("it has no key, or this version has no table %q", key.GetTable())
}

func (s *Store) apply(e edit) int {
	if e.prefix {
		s.index()
		txn := s.db.Txn(true)
		defer txn.Commit()
		return must(txn.DeleteAll(e.table, keyIndex+"_prefix", e.key))
	}
	key := rowKey{e.table, string(e.key)}
	r, isRecent := s.recent[key]
	if !isRecent {
		r.indexed = must(s.db.Txn(false).First(e.table, keyIndex, e.key))
		r.row = r.indexed
	}
	existed := r.row != nil
	if !existed || !e.keep {
		r.row = e.row
	}
	if r.row == r.indexed {
		delete(s.recent, key)
	} else {
		s.recent[key] = r
	}
	if existed != (r.row != nil) {
		return 1
	}
	return 0
}

// index moves the recent changes into the trees.
func (s *Store) index() {
	if len(s.recent) == 0 {
		return
	}
	txn := s.db.Txn(true)
	for key, r := range s.recent {
		if r.row != nil {
			must(0, txn.Insert(key.table, r.row))
		} else {
			must(0, txn.Delete(key.table, r.indexed))
		}
	}
	txn.Commit()
	clear(s.recent)
}
