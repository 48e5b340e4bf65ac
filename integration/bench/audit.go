package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources/id"
)

const auditPoll = 20 * time.Millisecond

// kept is the work that a workload leaves standing.
type kept struct {
	mu      sync.Mutex
	live    raylet.Live
	bundles int // that the server has called ready
}

func newKept() *kept {
	return &kept{live: raylet.Live{Groups: map[id.Group]bool{}, Actors: map[id.Actor]bool{}}}
}

func (k *kept) addGroup(group id.Group, readyBundles int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.live.Groups[group] = true
	k.bundles += readyBundles
}

// handOver forgets a group whose room a queued one has taken.
func (k *kept) handOver(group id.Group) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.live.Groups, group)
}

func (k *kept) addActor(actor id.Actor) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.live.Actors[actor] = true
}

// audit compares the nodes' books with what the clients were told.
func (t *trial) audit() error {
	if err := errors.Join(t.fleet.Check(), t.fleet.Leaks(t.kept.live)); err != nil {
		return err
	}
	var bundles, actors int
	for _, n := range t.fleet.Nodes() {
		inventory := n.Inventory()
		bundles += len(inventory.Bundles)
		actors += len(inventory.Workers)
	}
	if bundles != t.kept.bundles || actors != len(t.kept.live.Actors) {
		return fmt.Errorf("clients were promised %d bundles and %d actors, but the nodes hold %d and %d",
			t.kept.bundles, len(t.kept.live.Actors), bundles, actors)
	}
	return nil
}

// awaitCleanBooks gives the server until ctx ends to finish what it has begun.
func (t *trial) awaitCleanBooks(ctx context.Context) error {
	for {
		if err := t.audit(); err == nil || sleep(ctx, auditPoll) != nil {
			return err
		}
	}
}
