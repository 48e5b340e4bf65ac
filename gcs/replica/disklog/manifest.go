package disklog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

const manifestName = "MANIFEST"

// manifest says which parts of which segments are the log. Its file is a line of
// JSON and a line with that line's checksum, and is replaced whole.
type manifest struct {
	// Salt starts every record's checksum, so that no user's value passes for a record.
	Salt  uint32 `json:"salt"`
	First uint64 `json:"first"`
	Spans []span `json:"spans"`
	// Growing says that the last span may go on past its End.
	Growing     bool              `json:"growing"`
	LastSegment uint64            `json:"last_segment"`
	Values      map[string][]byte `json:"values"`
}

// span is the entries from First up to End, with which a segment begins.
type span struct {
	Segment uint64 `json:"segment"`
	First   uint64 `json:"first"`
	End     uint64 `json:"end"`
}

func newManifest() manifest {
	return manifest{Salt: rand.Uint32(), First: 1, Values: map[string][]byte{}}
}

func loadManifest(dir string) (m manifest, _ error) {
	path := filepath.Join(dir, manifestName)
	content, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	line, _, _ := bytes.Cut(content, []byte("\n"))
	if !bytes.Equal(content, withChecksum(line)) {
		return m, fmt.Errorf("%s does not match its checksum", path)
	}
	return m, json.Unmarshal(line, &m)
}

func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.Checksum(line, castagnoli))
}

func (m manifest) save(dir string) error {
	line, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return WriteFile(filepath.Join(dir, manifestName), withChecksum(line))
}

// WriteFile replaces a private file whole, and returns once that would survive a
// loss of power.
func WriteFile(path string, content []byte) error {
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// keeping returns the manifest of only the entries from first up to end.
func (m manifest) keeping(first, end uint64) manifest {
	spans := m.Spans
	m.Spans = nil
	for i, s := range spans {
		if s.End > end || m.Growing && i == len(spans)-1 {
			s.End = end
		}
		if max(s.First, first) < s.End {
			m.Spans = append(m.Spans, s)
		}
	}
	m.First, m.Growing = first, false
	return m
}

// growing returns the manifest with a new segment for the entries from first on.
func (m manifest) growing(first uint64) manifest {
	m.LastSegment++
	m.Spans, m.Growing = append(slices.Clip(m.Spans), span{m.LastSegment, first, first}), true
	return m
}

// Set stores a small value.
func (l *Log) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	m := l.manifest
	if bytes.Equal(m.Values[string(key)], value) {
		return nil
	}
	m.Values = maps.Clone(m.Values)
	m.Values[string(key)] = value
	return l.commit(m)
}

// Get returns nil for a value that was never set.
func (l *Log) Get(key []byte) ([]byte, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.manifest.Values[string(key)], nil
}

// SetUint64 stores a number.
func (l *Log) SetUint64(key []byte, value uint64) error {
	if value == 0 {
		return l.Set(key, nil)
	}
	return l.Set(key, binary.AppendUvarint(nil, value))
}

// GetUint64 returns 0 for a number that was never set.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	encoded, err := l.Get(key)
	value, _ := binary.Uvarint(encoded)
	return value, err
}
