package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/hashicorp/go-memdb"

	"github.com/raysched/raysched/proto/logpb"
)

const (
	// maxRow is above any row that a request can lead to.
	maxRow     = 1 << 30
	bufferSize = 64 << 10
)

// Rows yields every row. Equal states give equal rows in the same order.
func (v View) Rows() iter.Seq[*logpb.Row] {
	return func(yield func(*logpb.Row) bool) {
		for _, t := range tables {
			rows := must(v.txn.Get(t.tableName(), keyIndex))
			for row := rows.Next(); row != nil; row = rows.Next() {
				if !yield(t.row(row)) {
					return
				}
			}
		}
	}
}

// WriteTo writes a snapshot.
func (v View) WriteTo(w io.Writer) (int64, error) {
	out := bufio.NewWriterSize(w, bufferSize)
	var written int64
	write := func(message interface{ MarshalVT() ([]byte, error) }) error {
		data, err := message.MarshalVT()
		if err != nil {
			return err
		}
		length, _ := out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(data))))
		n, err := out.Write(data) // a bufio.Writer repeats its first error
		written += int64(length + n)
		return err
	}
	if err := write(&logpb.SnapshotHeader{Format: Format}); err != nil {
		return written, err
	}
	for row := range v.Rows() {
		if err := write(row); err != nil {
			return written, err
		}
	}
	return written, out.Flush()
}

// Restore replaces the state by a snapshot's, or fails and leaves it as it was.
func (s *Store) Restore(r io.Reader) error {
	in := bufio.NewReaderSize(r, bufferSize)
	var header logpb.SnapshotHeader
	if err := read(in, &header); err != nil {
		return fmt.Errorf("reading a snapshot's header: %w", err)
	}
	if header.Format != Format {
		return fmt.Errorf("the snapshot has format %d, and this raysched reads format %d", header.Format, Format)
	}
	db := newDB()
	txn := db.Txn(true)
	defer txn.Abort()
	for {
		row := &logpb.Row{}
		err := read(in, row)
		if errors.Is(err, io.EOF) {
			txn.Commit()
			s.replace(db)
			return nil
		}
		var e edit
		if err == nil {
			e, err = putting(row)
		}
		if err == nil {
			err = txn.Insert(e.table, e.row)
		}
		if err != nil {
			return fmt.Errorf("reading a snapshot: %w", err)
		}
	}
}

func (s *Store) replace(db *memdb.MemDB) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db = db
	clear(s.recent)
	s.current.Store(nil)
}

// read returns io.EOF only between messages.
func read(in *bufio.Reader, message interface{ UnmarshalVT([]byte) error }) error {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return err
	}
	if size > maxRow {
		return fmt.Errorf("a row claims to have %d bytes", size)
	}
	// The size is believed only as far as the bytes come.
	var data []byte
	for have := 0; have < int(size); have = len(data) {
		more := min(int(size)-have, max(have, bufferSize))
		data = slices.Grow(data, more)[:have+more]
		if _, err := io.ReadFull(in, data[have:]); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
	return message.UnmarshalVT(data)
}
