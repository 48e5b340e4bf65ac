package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
)

const (
	patience = 90 * time.Second
	poll     = 10 * time.Millisecond
)

// must is for what fails only on a broken machine.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * poll) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

type cluster struct {
	t        *testing.T
	replicas []*replica
}

// newCluster returns replicas that name each other as peers, and are not running.
func newCluster(t *testing.T, size int) *cluster {
	c := &cluster{t: t}
	for range size {
		c.replicas = append(c.replicas, newReplica(t))
	}
	for _, r := range c.replicas {
		r.Peers = c.addresses()
	}
	return c
}

func startCluster(t *testing.T, size int) *cluster {
	t.Helper()
	c := newCluster(t, size)
	c.heal()
	return c
}

func (c *cluster) addresses() []string { return addressesOf(c.replicas) }

func addressesOf(replicas []*replica) (addresses []string) {
	for _, r := range replicas {
		addresses = append(addresses, r.Listen)
	}
	return addresses
}

func (c *cluster) without(some ...*replica) []*replica {
	return slices.DeleteFunc(slices.Clone(c.replicas), func(r *replica) bool { return slices.Contains(some, r) })
}

// leader waits until a replica leads that is not among those given.
func (c *cluster) leader(but ...*replica) (leader *replica) {
	c.t.Helper()
	await(c.t, func() error {
		for _, leader = range c.without(but...) {
			if leader.leads() {
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return leader
}

// cut holds back what one replica asks of others.
func cut(from *replica, to ...*replica) {
	from.set(func(c *conditions) { c.Mute = append(c.Mute, addressesOf(to)...) })
}

// isolate cuts a replica off from the others, but not from clients and nodes.
func (c *cluster) isolate(r *replica) {
	for _, other := range c.without(r) {
		cut(r, other)
		cut(other, r)
	}
}

// heal undoes every fault, and waits until every replica is well and votes.
func (c *cluster) heal() {
	c.t.Helper()
	for _, r := range c.replicas {
		r.heal()
	}
	await(c.t, func() error {
		members, err := c.leader().members()
		well := len(members.GetReplicas()) == len(c.replicas) && !slices.ContainsFunc(members.Replicas, func(m *apipb.Replica) bool {
			return m.Trouble != "" || m.Role == "joining"
		})
		return errors.Join(err, expect(well, "the members are %v", members))
	})
}

func (r *replica) members() (*apipb.ListMembersReply, error) {
	return apipb.NewMembersClient(r.conn).ListMembers(within(r.t, patience), &apipb.ListMembersRequest{})
}

func (c *cluster) awaitIdentical() {
	c.t.Helper()
	await(c.t, func() error {
		var digests []string
		for _, r := range c.replicas {
			digests = append(digests, r.ask(order{Inspect: true}).Digest)
		}
		return expect(len(slices.Compact(digests)) == 1, "the replicas' states differ")
	})
}

// connect returns a client that tries these addresses in order, as Ray's do.
func connect(t *testing.T, addresses ...string) *client.Client {
	t.Helper()
	c, err := client.Connect(within(t, patience), client.Config{Addresses: addresses})
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

var nodeType = resources.NodeType{Name: "node", Resources: integration.Amounts{"CPU": 32}.Vector()}

func startFleet(t *testing.T, nodes int, addresses ...string) *raylet.Fleet {
	t.Helper()
	fleet, err := raylet.Start(within(t, patience), raylet.Config{Addresses: addresses, SyncRetry: 100 * time.Millisecond})
	check(t, err)
	t.Cleanup(fleet.Close)
	_, err = fleet.Add(within(t, patience), nodeType, nodes)
	check(t, err)
	return fleet
}

func put(t *testing.T, c *client.Client, key, value string) {
	t.Helper()
	_, err := c.KV("test").Put(within(t, patience), key, []byte(value))
	check(t, err)
}

func expectValue(t *testing.T, c *client.Client, key, want string) {
	t.Helper()
	got, err := c.KV("test").Get(within(t, patience), key)
	check(t, errors.Join(err, expect(string(got) == want, "%s is %.40q, want %.40q", key, got, want)))
}
