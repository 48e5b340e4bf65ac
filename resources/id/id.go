// Package id names the things in a Ray cluster.
//
// An id holds Ray's raw bytes, so it can key a map and cross the wire
// unchanged; it prints as hex. The empty id means "none".
package id

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
)

// The kinds of id.
type (
	Node   string
	Worker string
	Job    string
	Actor  string
	Group  string
	Lease  string
)

// The length of each kind, in bytes.
const (
	NodeSize   = 28
	WorkerSize = 28
	JobSize    = 4
	ActorSize  = 16
	GroupSize  = 18
	LeaseSize  = 32
)

// Kind is any of the id types.
type Kind interface {
	~string
	describe() (noun string, size int)
}

func (Node) describe() (string, int)   { return "a node", NodeSize }
func (Worker) describe() (string, int) { return "a worker", WorkerSize }
func (Job) describe() (string, int)    { return "a job", JobSize }
func (Actor) describe() (string, int)  { return "an actor", ActorSize }
func (Group) describe() (string, int)  { return "a placement group", GroupSize }
func (Lease) describe() (string, int)  { return "a lease", LeaseSize }

func (i Node) String() string   { return hex.EncodeToString([]byte(i)) }
func (i Worker) String() string { return hex.EncodeToString([]byte(i)) }
func (i Job) String() string    { return hex.EncodeToString([]byte(i)) }
func (i Actor) String() string  { return hex.EncodeToString([]byte(i)) }
func (i Group) String() string  { return hex.EncodeToString([]byte(i)) }
func (i Lease) String() string  { return hex.EncodeToString([]byte(i)) }

// Parse checks the length of a required id.
func Parse[K Kind](raw []byte) (K, error) {
	var none K
	noun, size := none.describe()
	if len(raw) != size {
		return none, fmt.Errorf("%s id has %d bytes, not %d", noun, size, len(raw))
	}
	return K(raw), nil
}

// Optional reads an id that may be unset, which Ray spells both as no bytes
// and as all ones. Either gives the empty id.
func Optional[K Kind](raw []byte) (K, error) {
	for _, b := range raw {
		if b != 0xff {
			return Parse[K](raw)
		}
	}
	return "", nil
}

// ParseHex reads an id as it is printed.
func ParseHex[K Kind](text string) (K, error) {
	raw, err := hex.DecodeString(text)
	if err != nil {
		noun, _ := K("").describe()
		return "", fmt.Errorf("%q is not %s id: %w", text, noun, err)
	}
	return Parse[K](raw)
}

// OrNil returns the id's bytes, or Ray's nil id in place of the empty one.
func OrNil[K Kind](i K) []byte {
	if i == "" {
		_, size := i.describe()
		return []byte(strings.Repeat("\xff", size))
	}
	return []byte(i)
}

// Short returns enough of an id for a person to tell it from others.
func Short[K Kind](i K) string {
	return hex.EncodeToString([]byte(i[:min(len(i), 4)]))
}

// StartsWith reports whether some lower-case hex digits, enough not to be taken for a
// name, are how an id of any kind begins when printed.
func StartsWith[Raw ~string](i Raw, digits string) bool {
	const fewestDigits = 4
	if len(digits) < fewestDigits || len(digits) > 2*len(i) {
		return false
	}
	var printed [2 * LeaseSize]byte // searches visit every id, so this one stays on the stack
	return string(hex.AppendEncode(printed[:0], []byte(i[:(len(digits)+1)/2]))[:len(digits)]) == digits
}

// NthJob returns the id that Ray derives from a job number.
func NthJob(number uint32) Job {
	return Job(binary.LittleEndian.AppendUint32(nil, number))
}
