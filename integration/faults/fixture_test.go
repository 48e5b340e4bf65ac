package faults

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/raysched/raysched/gcs/peer"
	replicas "github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
)

var newFixture = flag.String("new-fixture", "", "have TestTheFixturesOpen first write this file, such as testdata/format-2.zip")

// noPort keeps a daemon that opens a fixture from calling anybody.
const noPort = 99999

func kindsOfRow(v store.View) map[protoreflect.Name]bool {
	kinds := map[protoreflect.Name]bool{}
	for row := range v.Rows() {
		kinds[row.ProtoReflect().WhichOneof(row.ProtoReflect().Descriptor().Oneofs().Get(0)).Name()] = true
	}
	return kinds
}

// stateWithEveryKindOfRow runs a little of everything on a cluster.
func stateWithEveryKindOfRow(t *testing.T) store.View {
	c := integration.Start(t, integration.Nodes("node", 3, integration.Amounts{"CPU": 4, "GPU": 2}))
	ctx := c.Context()
	finished := must(c.Client.StartJob(ctx, client.JobOptions{}))
	must(finished.StartActor(ctx, integration.Needs(oneCPU), client.ActorOptions{}))
	must(finished.CreateGroup(ctx, integration.Bundles(resources.Pack, oneCPU), client.GroupOptions{}))
	check(t, errors.Join(finished.Finish(ctx), c.Node("node-2").Stop(ctx)))

	job := must(c.Client.StartJob(ctx, client.JobOptions{Namespace: "fixture"}))
	must(job.Output(ctx))
	share := integration.Amounts{"CPU": 1, "GPU": 0.5}
	group := must(job.CreateGroup(ctx, integration.Bundles(resources.StrictSpread, share, share), client.GroupOptions{Name: "group", Detached: true}))
	check(t, group.Wait(ctx))
	must(job.StartActor(ctx, integration.Needs(share), client.ActorOptions{Name: "actor", Detached: true}))
	must(job.CreateGroup(ctx, integration.Bundles(resources.Pack, integration.Amounts{"CPU": 4}), client.GroupOptions{Name: "waiting"}))
	apart := integration.Needs(oneCPU)
	apart.Where = must(resources.ParseWhere(map[string]string{"raysched/apart": "name"}))
	must(job.NewTask(apart, "task").Lease(ctx))

	// A task that a node cannot place itself draws a sink.
	node := must(transport.Security{}.Dial(c.Node("node-0").Address()))
	defer node.Close()
	spec := &raypb.LeaseSpec{LeaseId: make([]byte, id.LeaseSize), JobId: []byte(job.ID())}
	wire.SetRequest(spec, apart)
	go raypb.NewNodeManagerServiceClient(node).RequestWorkerLease(ctx, &raypb.RequestWorkerLeaseRequest{LeaseSpec: spec}) //nolint:errcheck // stays queued

	var state store.View
	c.Await(func() error {
		state = c.Leader().Daemon().State()
		return expect(len(kindsOfRow(state)) == new(logpb.Row).ProtoReflect().Descriptor().Fields().Len(), "the rows are only of %v", kindsOfRow(state))
	})
	return state
}

// writeFixture makes a directory that has every row both in its snapshot and in its log.
func writeFixture(t *testing.T, path string) {
	var rows []*logpb.Change
	for row := range stateWithEveryKindOfRow(t).Rows() {
		row = proto.CloneOf(row)
		redirect(row.ProtoReflect(), noPort)
		rows = append(rows, &logpb.Change{Change: &logpb.Change_Put{Put: row}})
	}
	pair := func(key string, value []byte) *logpb.Change {
		return store.Pairs.Put(&logpb.Pair{Namespace: []byte("test"), Key: []byte(key), Value: value})
	}
	dir := t.TempDir()
	r := must(replicas.Open(replicas.Config{Dir: dir, Network: peer.NewNetwork(peer.Dialer{}), Logger: slog.Default(), Metrics: prometheus.NewRegistry()}))
	ctx, stop := context.WithCancel(t.Context())
	check(t, r.Run(ctx, func(ctx context.Context, journal *replicas.Journal) error {
		defer stop()
		must(journal.Commit(ctx, append(rows, pair("in the snapshot", []byte("value")))...))
		// Small entries bring on a snapshot, and leave little in the log that outlasts it.
		for len(must(filepath.Glob(dir+"/snapshots/*[0-9]"))) == 0 {
			must(journal.Commit(ctx, pair("filler", make([]byte, 8<<10)), store.Pairs.DeletePrefix(store.PairKey([]byte("test"), []byte("fill")))))
		}
		_, err := journal.Commit(ctx, append(rows, pair("in the log", []byte("value")))...)
		return err
	}))
	check(t, r.Close())

	file := must(os.Create(path))
	archive := zip.NewWriter(file)
	check(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}
