package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/go-memdb"

	"github.com/raysched/raysched/proto/logpb"
)

// maxRow is above any row that a request can lead to.
const maxRow = 1 << 30

// WriteTo writes a snapshot. Equal states give equal rows in the same order.
func (v View) WriteTo(w io.Writer) (int64, error) {
	out := bufio.NewWriterSize(w, 1<<20)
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
	for _, t := range tables {
		rows := must(v.txn.Get(t.tableName(), keyIndex))
		for row := rows.Next(); row != nil; row = rows.Next() {
			if err := write(t.row(row)); err != nil {
				return written, err
			}
		}
	}
	return written, out.Flush()
}

// Restore replaces the state by a snapshot's, or fails and leaves it as it was.
func (s *Store) Restore(r io.Reader) error {
	in := bufio.NewReaderSize(r, 1<<20)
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
	data := make([]byte, size)
	if _, err := io.ReadFull(in, data); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	return message.UnmarshalVT(data)
}
