// Package store holds the replicated state in memory.
//
// It changes only by applying batches from the log, so every replica that has
// applied the same batches holds the same rows. Rows are immutable, and a [View]
// is a consistent picture that costs nothing to take and blocks nobody.
package store

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"

	"github.com/raysched/raysched/proto/logpb"
)

// Format is the version of the log, of snapshots and of the data directory.
const Format = 1

// Store is one replica's copy of the state.
type Store struct {
	db atomic.Pointer[memdb.MemDB]
}

// New returns an empty store.
func New() *Store {
	s := &Store{}
	s.db.Store(newDB())
	return s
}

func newDB() *memdb.MemDB {
	schema := &memdb.DBSchema{Tables: map[string]*memdb.TableSchema{}}
	for _, t := range tables {
		schema.Tables[t.tableName()] = t.schema()
	}
	return must(memdb.NewMemDB(schema))
}

// View is the state at one moment. Use one from one goroutine at a time.
type View struct{ txn *memdb.Txn }

// View returns the state as of the last batch applied.
func (s *Store) View() View { return View{s.db.Load().Txn(false)} }

// Apply makes all of a batch's changes or none, and returns the result of each.
func (s *Store) Apply(batch *logpb.Batch) ([]int, error) {
	txn := s.db.Load().Txn(true)
	defer txn.Abort()
	results := make([]int, len(batch.Changes))
	for i, change := range batch.Changes {
		var err error
		if results[i], err = apply(txn, change); err != nil {
			return nil, fmt.Errorf("change %d of a batch: %w", i, err)
		}
	}
	txn.Commit()
	return results, nil
}

func apply(txn *memdb.Txn, change *logpb.Change) (int, error) {
	switch c := change.GetChange().(type) {
	case *logpb.Change_Put:
		return put(txn, c.Put, true)
	case *logpb.Change_Insert:
		return put(txn, c.Insert, false)
	case *logpb.Change_Delete:
		row, err := txn.First(c.Delete.Table, keyIndex, c.Delete.Key)
		if row == nil || len(c.Delete.Key) == 0 {
			return 0, err
		}
		return 1, txn.Delete(c.Delete.Table, row)
	case *logpb.Change_DeletePrefix:
		return txn.DeleteAll(c.DeletePrefix.Table, keyIndex+"_prefix", c.DeletePrefix.Key)
	}
	return 0, errors.New("it is of a kind that this version does not know")
}

func put(txn *memdb.Txn, row *logpb.Row, overwrite bool) (added int, err error) {
	for _, t := range tables {
		content, key := t.open(row)
		if content == nil {
			continue
		}
		if must(txn.First(t.tableName(), keyIndex, key)) == nil {
			added = 1
		} else if !overwrite {
			return 0, nil
		}
		return added, txn.Insert(t.tableName(), content)
	}
	return 0, errors.New("its row is of a kind that this version does not know")
}
