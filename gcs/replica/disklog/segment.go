package disklog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/raft"
)

const (
	segmentSuffix = ".seg"
	// growth is how far ahead a segment is filled with zeros. Syncing a write over
	// those touches none of the file system's own records.
	growth = 256 << 10
)

// segment is a file of records followed by zeros. The zeros are synced before
// anything is written over them, so a crash never leaves a file that ends within a
// record.
type segment struct {
	file       *os.File
	salt       uint32
	used, size int
}

// place is where a record lies.
type place struct {
	segment      *segment
	offset, size int
}

func segmentName(id uint64) string { return fmt.Sprintf("%012d%s", id, segmentSuffix) }

func segmentFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed has none
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), segmentSuffix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func createSegment(dir string, id uint64, salt uint32, beforeSync func() error) (*segment, error) {
	file, err := os.OpenFile(filepath.Join(dir, segmentName(id)), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &segment{file: file, salt: salt}
	if err := s.grow(0, beforeSync); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// grow makes room for records up to an offset, and zeros after them.
func (s *segment) grow(to int, beforeSync func() error) error {
	if to+headerSize <= s.size {
		return nil
	}
	if err := s.write(make([]byte, to+growth-s.size), s.size, beforeSync); err != nil {
		return err
	}
	s.size = to + growth
	return nil
}

func (s *segment) write(data []byte, offset int, beforeSync func() error) error {
	if _, err := s.file.WriteAt(data, int64(offset)); err != nil {
		return err
	}
	if err := beforeSync(); err != nil {
		return err
	}
	return syncData(s.file)
}

func (s *segment) append(entries []*raft.Log, beforeSync func() error) ([]place, error) {
	var data []byte
	places := make([]place, len(entries))
	for i, entry := range entries {
		start := len(data)
		data = appendRecord(data, entry, entries[0].Index, s.salt)
		places[i] = place{s, s.used + start, len(data) - start}
	}
	if err := s.grow(s.used+len(data), beforeSync); err != nil {
		return nil, err
	}
	if err := s.write(data, s.used, beforeSync); err != nil {
		return nil, err
	}
	s.used += len(data)
	return places, nil
}

func (p place) read(entry *raft.Log) error {
	data := make([]byte, p.size)
	if _, err := p.segment.file.ReadAt(data, int64(p.offset)); err != nil {
		return err
	}
	r := record(data)
	if !r.intact(p.segment.salt) {
		return fmt.Errorf("%s is damaged at byte %d", p.segment.file.Name(), p.offset)
	}
	*entry = r.entry()
	return nil
}

// openSegment finds a span's records, and in a growing one those that follow.
func openSegment(dir string, listed span, salt uint32, growing bool) (*segment, []place, error) {
	path := filepath.Join(dir, segmentName(listed.Segment))
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	s := &segment{salt: salt}
	var places []place
	for index := listed.First; index < listed.End || growing; index++ {
		r := record(data[s.used:])
		if !r.intact(salt) || r.index() != index {
			if index < listed.End || !r.torn(index, salt) {
				return nil, nil, fmt.Errorf("%s is damaged or cut short at byte %d, in entry %d", path, s.used, index)
			}
			break
		}
		places = append(places, place{s, s.used, r.size()})
		s.used += r.size()
	}
	if s.file, err = os.Open(path); err != nil || !growing {
		return s, places, err
	}
	// A killed process may have left its last write in memory only, and from here on
	// it counts as stored.
	if err := syncData(s.file); err != nil {
		return nil, nil, errors.Join(err, s.file.Close())
	}
	return s, places, nil
}
