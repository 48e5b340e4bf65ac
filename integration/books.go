package integration

import (
	"errors"
	"fmt"

	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources/id"
)

// AwaitCleanBooks waits until the nodes hold exactly what the daemon says they do:
// nothing is over-committed, held twice, leaked or lost.
func (c *Cluster) AwaitCleanBooks() {
	c.t.Helper()
	c.Await(func() error {
		status := c.Status()
		live, err := liveWork(status)
		return errors.Join(err, c.Fleet.Check(), c.Fleet.Leaks(live), c.compareCounts(status))
	})
}

func liveWork(status *apipb.StatusReply) (raylet.Live, error) {
	live := raylet.Live{Groups: map[id.Group]bool{}, Actors: map[id.Actor]bool{}, Tasks: map[id.Lease]bool{}}
	var errs []error
	for _, g := range status.Groups {
		errs = append(errs, mark(live.Groups, g.Work))
	}
	for _, p := range status.Running {
		if p.Work.Kind == "actor" {
			errs = append(errs, mark(live.Actors, p.Work))
		} else {
			errs = append(errs, mark(live.Tasks, p.Work))
		}
	}
	return live, errors.Join(errs...)
}

func mark[K interface {
	id.Kind
	comparable
}](set map[K]bool, work *apipb.WorkRef) error {
	key, err := id.ParseHex[K](work.Id)
	set[key] = true
	return err
}

func (c *Cluster) compareCounts(status *apipb.StatusReply) error {
	var promised, bundles, workers int
	for _, g := range status.Groups {
		for _, b := range g.Bundles {
			if b.Node != "" {
				promised++
			}
		}
	}
	for _, n := range c.Fleet.Nodes() {
		inventory := n.Inventory()
		bundles += len(inventory.Bundles)
		workers += len(inventory.Workers)
	}
	if bundles != promised || workers != len(status.Running) {
		return fmt.Errorf("the daemon has placed %d bundles and %d workers, but the nodes hold %d and %d", promised, len(status.Running), bundles, workers)
	}
	return nil
}
