package replica

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sampleBatch() *logpb.Batch {
	return &logpb.Batch{Changes: []*logpb.Change{
		store.Pairs.Put(&logpb.Pair{Namespace: []byte("space"), Key: []byte("key"), Value: []byte("value")}),
		store.Groups.Insert(&logpb.Group{Id: []byte("group"), Name: "name", Legs: []*logpb.Leg{{Phase: 2}}}),
		store.Actors.Put(&logpb.Actor{Data: &raypb.ActorTableData{ActorId: []byte("actor"), Name: "name"}}),
		store.Nodes.Put(&logpb.Node{Info: &raypb.GcsNodeInfo{NodeId: []byte("node")}}),
		store.Nodes.Delete([]byte("node")),
		store.Pairs.DeletePrefix([]byte("other")),
	}}
}

func snapshotOf(s *store.Store) []byte {
	var snapshot bytes.Buffer
	must(s.View().WriteTo(&snapshot))
	return snapshot.Bytes()
}

// expectRoundTrip fails unless a state, however it came about, can be saved and
// loaded again.
func expectRoundTrip(t *testing.T, s *store.Store) {
	loaded := store.New()
	if err := loaded.Restore(bytes.NewReader(snapshotOf(s))); err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(slices.Collect(s.View().Rows()), slices.Collect(loaded.View().Rows()), func(a, b *logpb.Row) bool { return a.SizeVT() == b.SizeVT() }) {
		t.Fatal("the rows have changed")
	}
}

func FuzzLogEntry(f *testing.F) {
	data := must(proto.Marshal(sampleBatch()))
	f.Add(must(proto.Marshal(&logpb.Header{Format: store.Format, Term: 1, Parts: 1})), data)
	f.Add(must(proto.Marshal(&logpb.Header{Format: store.Format, Term: 1, Part: 1, Parts: 3})), data[:10])
	f.Add(must(proto.Marshal(&logpb.Header{Format: store.Format + 1, Term: 1})), data)
	f.Fuzz(func(t *testing.T, header, data []byte) {
		var failure error
		machine := &fsm{store: store.New(), fail: func(err error) { failure = err }}
		machine.Apply(&raft.Log{Index: 1, Term: 1, Extensions: header, Data: data})
		if failure != nil && len(slices.Collect(machine.store.View().Rows())) > 0 {
			t.Fatalf("a batch was applied in part: %v", failure)
		}
		expectRoundTrip(t, machine.store)
	})
}

func sampleSnapshot() []byte {
	s := store.New()
	must(s.Apply(sampleBatch()))
	return snapshotOf(s)
}

func FuzzSnapshot(f *testing.F) {
	f.Add(sampleSnapshot())
	f.Add(append(sampleSnapshot(), 0xff, 0xff, 0xff, 0xff, 0x01))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		s := store.New()
		if err := s.Restore(bytes.NewReader(snapshot)); err != nil && len(slices.Collect(s.View().Rows())) > 0 {
			t.Fatalf("a snapshot was loaded in part: %v", err)
		}
		expectRoundTrip(t, s)
	})
}

func TestABackupThatIsCutShortIsRefused(t *testing.T) {
	var backup bytes.Buffer
	file := gzip.NewWriter(&backup)
	file.Comment = fmt.Sprintf(backupComment, 1)
	must(file.Write(sampleSnapshot()))
	must(0, file.Close())
	for size := range backup.Len() + 1 {
		if _, err := ReadBackup(io.LimitReader(bytes.NewReader(backup.Bytes()), int64(size))); (err == nil) != (size == backup.Len()) {
			t.Errorf("%d of %d bytes: %v", size, backup.Len(), err)
		}
	}
}
