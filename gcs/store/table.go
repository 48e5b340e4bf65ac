package store

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/hashicorp/go-memdb"

	"github.com/raysched/raysched/proto/logpb"
)

// Table reads, and builds changes to, the rows of one type.
type Table[T any] struct {
	name   string
	key    func(*T) []byte
	wrap   func(*T) *logpb.Row
	unwrap func(*logpb.Row) *T
	// alias, if set, returns a second key, or nil for a row that has none.
	alias func(*T) []byte
}

// anyTable is a Table whatever its type.
type anyTable interface {
	schema() *memdb.TableSchema
	// open returns the row's content and key, or nil if it is of another table.
	open(*logpb.Row) (content any, key []byte)
	row(content any) *logpb.Row
	tableName() string
}

const (
	keyIndex   = "id"
	aliasIndex = "alias"
)

// Get returns the row with that key, or nil.
func (t *Table[T]) Get(v View, key []byte) *T { return t.first(v, keyIndex, key) }

// Named returns the live actor or group that is registered under a name, or nil.
func (t *Table[T]) Named(v View, namespace, name string) *T {
	return t.first(v, aliasIndex, scoped([]byte(namespace), []byte(name)))
}

func (t *Table[T]) first(v View, index string, key []byte) *T {
	if len(key) == 0 {
		return nil
	}
	row, _ := must(v.txn.First(t.name, index, key)).(*T)
	return row
}

// All yields every row, in the order of their keys.
func (t *Table[T]) All(v View) iter.Seq[*T] { return t.scan(v, keyIndex, nil) }

// AllNamed yields every row that [Table.Named] could return.
func (t *Table[T]) AllNamed(v View) iter.Seq[*T] { return t.scan(v, aliasIndex, nil) }

// WithPrefix yields the rows whose keys start with prefix.
func (t *Table[T]) WithPrefix(v View, prefix []byte) iter.Seq[*T] { return t.scan(v, keyIndex, prefix) }

func (t *Table[T]) scan(v View, index string, prefix []byte) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		rows := must(v.txn.Get(t.name, index+"_prefix", prefix))
		for row := rows.Next(); row != nil && yield(row.(*T)); {
			row = rows.Next()
		}
	}
}

// Put returns a change that stores a row, which must never be altered afterwards.
// Its result is 1 if the key is new.
func (t *Table[T]) Put(row *T) *logpb.Change {
	return &logpb.Change{Change: &logpb.Change_Put{Put: t.wrap(row)}}
}

// Insert is like [Table.Put], but leaves an existing row alone.
func (t *Table[T]) Insert(row *T) *logpb.Change {
	return &logpb.Change{Change: &logpb.Change_Insert{Insert: t.wrap(row)}}
}

// Delete returns a change that deletes a row. Its result is 1 if there was one.
func (t *Table[T]) Delete(key []byte) *logpb.Change {
	return &logpb.Change{Change: &logpb.Change_Delete{Delete: &logpb.Key{Table: t.name, Key: key}}}
}

// DeletePrefix returns a change whose result is how many rows it deleted.
func (t *Table[T]) DeletePrefix(prefix []byte) *logpb.Change {
	return &logpb.Change{Change: &logpb.Change_DeletePrefix{DeletePrefix: &logpb.Key{Table: t.name, Key: prefix}}}
}

// Key returns a row's key.
func (t *Table[T]) Key(row *T) []byte { return t.key(row) }

func (t *Table[T]) tableName() string          { return t.name }
func (t *Table[T]) row(content any) *logpb.Row { return t.wrap(content.(*T)) }

func (t *Table[T]) open(row *logpb.Row) (any, []byte) {
	if content := t.unwrap(row); content != nil {
		return content, t.key(content)
	}
	return nil, nil
}

func (t *Table[T]) schema() *memdb.TableSchema {
	indexes := map[string]*memdb.IndexSchema{
		keyIndex: {Name: keyIndex, Unique: true, Indexer: indexer[T](t.key)},
	}
	if t.alias != nil {
		// Not unique, so that a name can pass between rows in either order.
		indexes[aliasIndex] = &memdb.IndexSchema{Name: aliasIndex, AllowMissing: true, Indexer: indexer[T](t.alias)}
	}
	return &memdb.TableSchema{Name: t.name, Indexes: indexes}
}

// indexer indexes by raw bytes, without the reflection of memdb's own indexers.
type indexer[T any] func(*T) []byte

func (i indexer[T]) FromObject(row any) (bool, []byte, error) {
	key := i(row.(*T))
	return len(key) > 0, key, nil
}

func (indexer[T]) FromArgs(args ...any) ([]byte, error)       { return args[0].([]byte), nil }
func (indexer[T]) PrefixFromArgs(args ...any) ([]byte, error) { return args[0].([]byte), nil }

// scoped joins parts so that no two lists of parts give one key, nor the start of
// another's.
func scoped(parts ...[]byte) []byte {
	var key []byte
	for _, part := range parts {
		key = append(binary.AppendUvarint(key, uint64(len(part))), part...)
	}
	return key
}

// must is for memdb's errors about tables and indexes, which are fixed here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("store: %v", err))
	}
	return value
}
