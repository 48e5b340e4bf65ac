package faults

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources/id"
)

var (
	faultCount = flag.Int("faults", 6, "how many faults TestStorm causes")
	seed       = flag.Uint64("seed", 1, "what TestStorm draws its faults from")
)

const stormNodes = 6

// storm is faults, one after the other.
type storm struct {
	*cluster
	fleet  *raylet.Fleet
	random *rand.Rand
	nodes  []*raylet.Node // living or not
}

// A replicaFault strikes one replica, and lasts until the cluster is healed.
type replicaFault struct {
	name   string
	strike func(s *storm, r *replica)
	// deposes says that another replica must take over from a leader so struck.
	deposes bool
}

var replicaFaults = []replicaFault{
	{"kill", func(_ *storm, r *replica) { r.kill() }, true},
	{"stop", func(_ *storm, r *replica) { r.stop() }, true},
	{"freeze", func(_ *storm, r *replica) { r.freeze() }, true},
	{"wipe", func(_ *storm, r *replica) { r.wipe() }, true},
	{"tear the log of", func(_ *storm, r *replica) { r.kill(); r.tearLog() }, true},
	{"isolate", func(s *storm, r *replica) { s.isolate(r) }, true},
	{"mute", func(s *storm, r *replica) { cut(r, s.without(r)...) }, true},
	{"deafen", func(s *storm, r *replica) { r.set(func(c *conditions) { c.Deaf = addressesOf(s.without(r)) }) }, true},
	{"cut one link of", func(s *storm, r *replica) { cut(r, s.without(r)[0]) }, false},
	{"slow the disk of", func(_ *storm, r *replica) { r.setDisk(diskSlow) }, false},
	{"hang the disk of", func(_ *storm, r *replica) { r.setDisk(diskHung) }, true},
	{"fill the disk of", func(_ *storm, r *replica) { r.setDisk(diskFull) }, true},
	{"kill another with", func(s *storm, r *replica) { r.kill(); s.without(r)[0].kill() }, false},
	{"kill all with", func(s *storm, _ *replica) {
		for _, r := range s.replicas {
			r.kill()
		}
	}, false},
}

// One nodeFault comes with each fault of a replica, so that leaders change while
// bundles are half placed.
var nodeFaults = map[string]raylet.Fault{
	"refuses to prepare":      {Call: raylet.Prepare, Effect: raylet.Refuse, Times: 2},
	"loses prepare's answer":  {Call: raylet.Prepare, Effect: raylet.Refuse, After: true, Times: 2},
	"stalls in prepare":       {Call: raylet.Prepare, Effect: raylet.Stall, Times: 2},
	"stalls in commit":        {Call: raylet.Commit, Effect: raylet.Stall, Times: 2},
	"dies before commit":      {Call: raylet.Commit, Effect: raylet.Die, Times: 1},
	"dies after commit":       {Call: raylet.Commit, Effect: raylet.Die, After: true, Times: 1},
	"stalls in cancel":        {Call: raylet.Cancel, Effect: raylet.Stall, Times: 2},
	"refuses leases":          {Call: raylet.Lease, Effect: raylet.Refuse, Times: 2},
	"stalls granting a lease": {Call: raylet.Lease, Effect: raylet.Stall, After: true, Times: 2},
	"stalls in a constructor": {Call: raylet.PushTask, Effect: raylet.Stall, Times: 2},
	"answers everything late": {Call: raylet.AnyCall, Effect: raylet.Delay, Delay: 100 * time.Millisecond, Times: 20},
}

func TestStorm(t *testing.T) {
	t.Parallel()
	s := &storm{cluster: startCluster(t, 3), random: rand.New(rand.NewPCG(*seed, 0))}
	s.fleet = startFleet(t, stormNodes, s.addresses()...)
	s.nodes = s.fleet.Nodes()
	ctx, cancel := context.WithCancel(t.Context())
	l := startLoad(ctx, s.cluster, s.fleet, *seed)
	defer l.stop()
	defer cancel()

	var deck []int
	for i := 0; i < *faultCount && !t.Failed(); i++ {
		if len(deck) == 0 {
			deck = s.random.Perm(len(replicaFaults))
		}
		s.play(replicaFaults[deck[0]])
		l.awaitProgress()
		deck = deck[1:]
	}
	l.stop()
	if !t.Failed() {
		s.checkOutcome(l)
	}
}

func (s *storm) linger() { time.Sleep(time.Duration(s.random.Int64N(int64(500 * time.Millisecond)))) }

func (s *storm) play(fault replicaFault) {
	nodeFault := slices.Sorted(maps.Keys(nodeFaults))[s.random.IntN(len(nodeFaults))]
	injection := s.fleet.Inject(nodeFaults[nodeFault])
	s.linger()

	leader := s.leader()
	target, role := leader, "leader"
	if s.random.IntN(4) == 0 {
		target, role = s.without(leader)[0], "follower"
	}
	s.t.Logf("%s %s the %s %s, while a node %s", time.Now().UTC().Format("15:04:05.000"), fault.name, role, target.Listen, nodeFault)
	fault.strike(s, target)
	if fault.deposes {
		put(s.t, connect(s.t, addressesOf(s.without(target))...), "progress", fault.name)
	}
	s.linger()

	injection.Heal()
	s.heal()
	added, err := s.fleet.Add(within(s.t, patience), nodeType, stormNodes-len(s.fleet.Nodes()))
	check(s.t, err)
	s.nodes = append(s.nodes, added...)
}

// tearLog leaves what a loss of power during a write would: the start of a record.
func (r *replica) tearLog() {
	segments := must(filepath.Glob(filepath.Join(r.Dir, "log", "*.seg")))
	path := segments[len(segments)-1]
	data := must(os.ReadFile(path))
	var last, end int
	for size := func() int { return int(binary.LittleEndian.Uint32(data[end+4:])) }; size() > 0; {
		last, end = end, end+size()
	}
	copy(data[end:], data[last:(last+end)/2])
	check(r.t, os.WriteFile(path, data, 0o600))
}

func (s *storm) checkOutcome(l *load) {
	ctx := within(s.t, 3*patience)
	await(s.t, func() (err error) {
		live := raylet.Live{Groups: map[id.Group]bool{}, Actors: map[id.Actor]bool{}}
		for _, d := range l.drivers {
			err = errors.Join(err, d.checkKept(ctx, live))
		}
		return errors.Join(err, s.fleet.Check(), s.fleet.Leaks(live))
	})
	tenants := 0
	for _, d := range l.drivers {
		check(s.t, d.checkPast(ctx))
		tenants += d.keys
	}
	for _, node := range s.nodes {
		check(s.t, expect(!errors.Is(node.Err(), raylet.ErrDeclaredDead), "%s was declared dead while it lived", node.Name()))
	}
	for i := range registers {
		check(s.t, l.history.record(access{key: fmt.Sprint("register-", i)}, func(a *access) error { return a.perform(ctx, l.drivers[0].client.Conn()) }))
	}
	accesses, err := l.history.check()
	check(s.t, err)
	s.awaitIdentical()
	s.t.Logf("%d faults, %d lost nodes; %d groups, actors and tasks each; %d accesses", *faultCount, len(s.nodes)-stormNodes, tenants, accesses)
}
