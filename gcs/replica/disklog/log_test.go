package disklog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wellDisk() error { return nil }

// crash lets go of a log's files without a last write.
func crash(l *Log) {
	l.written = false
	l.Close()
}

func expectEntries(t fataler, l *Log, want []*raft.Log) {
	t.Helper()
	first, end := l.Bounds()
	if int(end-first) != len(want) || len(want) > 0 && first != want[0].Index {
		t.Fatalf("the log has %d up to %d, want %d entries", first, end, len(want))
	}
	for _, w := range want {
		var got raft.Log
		check(t, l.GetLog(w.Index, &got))
		if got.Index != w.Index || got.Term != w.Term || got.Type != w.Type || !bytes.Equal(got.Data, w.Data) || !bytes.Equal(got.Extensions, w.Extensions) {
			t.Fatalf("entry %d has changed", w.Index)
		}
	}
	if err := l.GetLog(end, &raft.Log{}); !errors.Is(err, raft.ErrLogNotFound) {
		t.Fatalf("beyond the end: %v", err)
	}
}

func TestLogAgreesWithAList(t *testing.T) {
	for seed := range 3 {
		rapid.Custom(func(r *rapid.T) bool { return playOnAList(t, r) }).Example(seed)
	}
}

func playOnAList(t *testing.T, r *rapid.T) bool {
	dir, failIn := t.TempDir(), -1
	beforeSync := func() error {
		if failIn--; failIn == -1 {
			return syscall.ENOSPC
		}
		return nil
	}
	retried := func(write func() error) {
		failIn = rapid.IntRange(-1, 3).Draw(r, "syncs until one fails")
		if write() != nil {
			check(t, write())
		}
		failIn = -1
	}
	check(t, Create(dir))
	l, err := Open(dir, beforeSync)
	check(t, err)
	defer func() { l.Close() }()
	var want []*raft.Log
	next := uint64(1)
	for step := range uint64(40) {
		cut := rapid.IntRange(0, max(len(want)-1, 0)).Draw(r, "cut")
		switch action := rapid.IntRange(0, 9).Draw(r, "action"); {
		case action == 9 && len(want) > 0:
			retried(func() error { return l.DeleteRange(want[0].Index, want[cut].Index) })
			want = want[cut+1:]
		case action == 8 && len(want) > 0:
			retried(func() error { return l.DeleteRange(want[cut].Index, next-1) })
			want, next = want[:cut], want[cut].Index
		case action == 7 || action == 6:
			if action == 7 {
				crash(l)
			} else {
				check(t, l.Close())
			}
			l, err = Open(dir, beforeSync)
			check(t, err)
		case action == 5:
			want, next = nil, next+10
			fallthrough
		default:
			from := len(want)
			for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 9, 90, 900, 9000, growth}), 1, 3).Draw(r, "sizes") {
				want = append(want, &raft.Log{Index: next, Term: step, Type: raft.LogType(step % 5), Extensions: []byte{1}, Data: bytes.Repeat([]byte{byte(step)}, size)})
				next++
			}
			if step == 20 {
				want[from].Data = make([]byte, segmentSize)
			}
			retried(func() error { return l.StoreLogs(want[from:]) })
		}
		expectEntries(t, l, want)
	}
	return true
}

// written is a log of three writes: one entry, one, and two.
type written struct {
	dir, segment string
	entries      []*raft.Log
	places       []place
}

func write(t *testing.T, end func(*Log)) written {
	w := written{dir: t.TempDir()}
	check(t, Create(w.dir))
	l, err := Open(w.dir, wellDisk)
	check(t, err)
	for index := range uint64(4) {
		w.entries = append(w.entries, &raft.Log{Index: index + 1, Term: 1, Data: []byte("some data")})
	}
	check(t, errors.Join(l.StoreLogs(w.entries[:1]), l.StoreLogs(w.entries[1:2]), l.StoreLogs(w.entries[2:])))
	w.segment, w.places = l.tail.file.Name(), l.places
	end(l)
	return w
}

// open opens the log with an edited segment, which it then puts back.
func (w written) open(t *testing.T, edit func([]byte) []byte, use func(*Log, error)) {
	original, err := os.ReadFile(w.segment)
	check(t, err)
	original = original[:1024] // the rest is zeros
	check(t, os.WriteFile(w.segment, edit(slices.Clone(original)), 0o600))
	l, err := Open(w.dir, wellDisk)
	if use(l, err); err == nil {
		crash(l)
	}
	check(t, os.WriteFile(w.segment, original, 0o600))
}

func TestDamageIsNeverSilent(t *testing.T) {
	// After a crash, only the last write is in doubt.
	for sure, end := range map[int]func(*Log){2: crash, 4: func(l *Log) { check(t, l.Close()) }} {
		w := write(t, end)
		refused := func(what string, at int) func(*Log, error) {
			return func(_ *Log, err error) {
				if err == nil || !strings.Contains(err.Error(), w.segment) {
					t.Fatalf("%s at byte %d, with %d entries sure: got %v", what, at, sure, err)
				}
			}
		}
		for at := range w.places[sure-1].offset + w.places[sure-1].size {
			w.open(t, func(data []byte) []byte { data[at] ^= 0x10; return data }, refused("a flipped bit", at))
		}
		for at := range w.places[3].offset + w.places[3].size {
			w.open(t, func(data []byte) []byte { return data[:at] }, refused("a cut", at))
		}
	}
}

func TestATornWriteIsDroppedAndWrittenOver(t *testing.T) {
	w := write(t, crash)
	third, fourth := w.places[2], w.places[3]
	for at := third.offset; at < fourth.offset+fourth.size; at++ {
		kept := 2
		if at >= fourth.offset {
			kept = 3
		}
		w.open(t, func(data []byte) []byte { clear(data[at:]); return data }, func(l *Log, err error) {
			check(t, err)
			expectEntries(t, l, w.entries[:kept])
		})
	}
	// A disk may keep a write's later blocks and lose its first.
	w.open(t, func(data []byte) []byte { clear(data[third.offset:fourth.offset]); return data }, func(l *Log, err error) {
		check(t, err)
		w.entries = append(w.entries[:2], &raft.Log{Index: 3, Term: 2})
		check(t, l.StoreLog(w.entries[2]))
	})
	l, err := Open(w.dir, wellDisk)
	check(t, err)
	defer l.Close()
	expectEntries(t, l, w.entries)
}

func FuzzSegment(f *testing.F) {
	const salt = 7
	f.Add(append(appendRecord(nil, &raft.Log{Index: 1, Extensions: []byte("x"), Data: []byte("data")}, 1, salt), make([]byte, 64)...), false)
	f.Add(appendRecord(make([]byte, 40), &raft.Log{Index: 2}, 2, salt), true)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte, growing bool) {
		check(t, os.WriteFile(filepath.Join(dir, segmentName(1)), data, 0o600))
		s, places, err := openSegment(dir, span{Segment: 1, First: 1, End: 2}, salt, growing)
		if err != nil {
			return
		}
		defer s.file.Close()
		for i, p := range places {
			var entry raft.Log
			if check(t, p.read(&entry)); entry.Index != uint64(i+1) {
				t.Fatalf("entry %d is in place %d", entry.Index, i)
			}
		}
	})
}
