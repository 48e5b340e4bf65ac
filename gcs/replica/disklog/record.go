package disklog

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// A record is this header, in little-endian numbers, then the entry's extensions
// and its data.
const (
	atChecksum   = 0  // 4 bytes: of all the rest of the record
	atSize       = 4  // 4: of the whole record
	atIndex      = 8  // 8
	atWrite      = 16 // 8: the index of the first entry that was written with this one
	atTerm       = 24 // 8
	atExtensions = 32 // 4: their size
	atType       = 36 // 1
	headerSize   = 37
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

// record is bytes that may begin with a record.
type record []byte

func appendRecord(to []byte, entry *raft.Log, write uint64, salt uint32) []byte {
	start := len(to)
	to = append(append(append(to, make([]byte, headerSize)...), entry.Extensions...), entry.Data...)
	r := to[start:]
	order.PutUint32(r[atSize:], uint32(len(r)))
	order.PutUint64(r[atIndex:], entry.Index)
	order.PutUint64(r[atWrite:], write)
	order.PutUint64(r[atTerm:], entry.Term)
	order.PutUint32(r[atExtensions:], uint32(len(entry.Extensions)))
	r[atType] = byte(entry.Type)
	order.PutUint32(r[atChecksum:], crc32.Update(salt, castagnoli, r[atSize:]))
	return to
}

func (r record) size() int     { return int(order.Uint32(r[atSize:])) }
func (r record) index() uint64 { return order.Uint64(r[atIndex:]) }
func (r record) dataAt() int   { return headerSize + int(order.Uint32(r[atExtensions:])) }

func (r record) intact(salt uint32) bool {
	return len(r) >= headerSize && r.dataAt() <= r.size() && r.size() <= len(r) &&
		order.Uint32(r[atChecksum:]) == crc32.Update(salt, castagnoli, r[atSize:r.size()])
}

func (r record) entry() raft.Log {
	return raft.Log{
		Index: r.index(), Term: order.Uint64(r[atTerm:]), Type: raft.LogType(r[atType]),
		Extensions: r[headerSize:r.dataAt():r.dataAt()], Data: r[r.dataAt():r.size()],
	}
}

// torn reports whether the rest of a segment, which should begin with the entry at
// index and does not, is what a crash can leave. A crash cannot shorten the file,
// and no write follows the one that it interrupts.
func (r record) torn(index uint64, salt uint32) bool {
	if len(r) < headerSize || r.index() == index && r.size() > len(r) {
		return false
	}
	for ; len(r) >= headerSize; r = r[1:] {
		if write := order.Uint64(r[atWrite:]); write > index && write <= r.index() && r.index()-index < segmentSize && r.intact(salt) {
			return false
		}
	}
	return true
}
