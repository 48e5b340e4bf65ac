package faults

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/outbound"
)

// childVariable makes the test binary a daemon, with a launch in JSON. It then
// answers each order on its input with a report.
const childVariable = "RAYSCHED_FAULTS_CHILD"

type launch struct {
	Listen, Dir string
	Peers       []string
}

type diskState string

const (
	diskWell diskState = ""
	diskSlow diskState = "slow"
	diskHung diskState = "hung"
	diskFull diskState = "full"
)

// conditions are what is wrong with a daemon's surroundings.
type conditions struct {
	Disk diskState
	// Mute and Deaf are the replicas to which its requests, and from which their
	// answers, do not get through.
	Mute, Deaf []string
}

type order struct {
	Conditions conditions
	// Inspect asks for the report's costly parts.
	Inspect bool
	Stop    bool
}

type report struct {
	Leads  bool
	Syncs  int64 // tried so far
	Digest string
	Heap   uint64 // what is live
}

func TestMain(m *testing.M) {
	if encoded := os.Getenv(childVariable); encoded == "" {
		_ = flag.Set("test.parallel", "4") // a default: these tests mostly wait for timeouts
		m.Run()
	} else if err := runChild(encoded); err != nil {
		fmt.Fprintln(os.Stderr, "the daemon failed:", err)
		os.Exit(2)
	}
}

type child struct {
	conditions atomic.Pointer[conditions]
	syncs      atomic.Int64
}

func runChild(encoded string) error {
	var l launch
	if err := json.Unmarshal([]byte(encoded), &l); err != nil {
		return err
	}
	c := &child{}
	c.conditions.Store(&conditions{})
	daemon, err := gcs.Start(gcs.Config{
		Listen: l.Listen, DataDir: l.Dir, Peers: l.Peers, BeforeSync: c.beforeSync, DialPeer: c.dial,
		Health: outbound.Health{Period: 200 * time.Millisecond, Timeout: 10 * time.Second, Failures: 5},
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	go c.obey(daemon)
	return daemon.Wait()
}

func (c *child) obey(daemon *gcs.Daemon) {
	orders, reports := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o order
		if orders.Decode(&o) != nil {
			os.Exit(1) // the test has gone
		}
		if o.Stop {
			_ = daemon.Close() // Wait returns the same
			return
		}
		c.conditions.Store(&o.Conditions)
		r := report{Leads: daemon.Leads(), Syncs: c.syncs.Load()}
		if o.Inspect {
			r.Digest, r.Heap = digest(daemon), liveHeap()
		}
		_ = reports.Encode(r) // if the test has gone, the next read says so
	}
}

func digest(daemon *gcs.Daemon) string {
	hash := sha256.New()
	for row := range daemon.State().Rows() {
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(row)
		if err != nil {
			panic(err)
		}
		hash.Write(encoded)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (c *child) beforeSync() error {
	c.syncs.Add(1)
	for c.conditions.Load().Disk == diskHung {
		time.Sleep(poll)
	}
	switch c.conditions.Load().Disk {
	case diskSlow:
		time.Sleep(100 * time.Millisecond)
	case diskFull:
		return syscall.ENOSPC
	}
	return nil
}

func (c *child) dial(ctx context.Context, address string) (net.Conn, error) {
	for slices.Contains(c.conditions.Load().Mute, address) && ctx.Err() == nil {
		time.Sleep(poll)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &faultyConn{Conn: conn, child: c, address: address}, nil
}

// faultyConn holds bytes back, as TCP does across a partition. They arrive late
// once that heals, unless the connection was given up.
type faultyConn struct {
	net.Conn
	child   *child
	address string
	closed  atomic.Bool
}

func (f *faultyConn) Write(data []byte) (int, error) {
	for slices.Contains(f.child.conditions.Load().Mute, f.address) && !f.closed.Load() {
		time.Sleep(poll)
	}
	return f.Conn.Write(data)
}

func (f *faultyConn) Read(data []byte) (int, error) {
	n, err := f.Conn.Read(data)
	for slices.Contains(f.child.conditions.Load().Deaf, f.address) && !f.closed.Load() {
		time.Sleep(poll)
	}
	return n, err
}

func (f *faultyConn) Close() error {
	f.closed.Store(true)
	return f.Conn.Close()
}
