//go:build soak

package faults

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/resources"
)

var cycles = flag.Int("cycles", 1_000_000, "how many groups TestMemoryAndDiskLevelOff creates and removes, with an actor for every tenth")

func TestMemoryAndDiskLevelOff(t *testing.T) {
	const stages, jobs = 20, 50
	r := startCluster(t, 1).leader()
	startFleet(t, 10, r.Listen)
	driver := connect(t, r.Listen)
	var heaps, disks []uint64
	for stage := range stages {
		var all errgroup.Group
		for range jobs {
			all.Go(func() error { return churn(t.Context(), driver, *cycles/stages/jobs) })
		}
		check(t, all.Wait())
		heaps, disks = append(heaps, r.ask(order{Inspect: true}).Heap), append(disks, sizeOf(t, r.Dir))
		resident := must(must(procfs.NewProc(r.process.Process.Pid)).NewStatus()).VmRSS
		t.Logf("%8d groups: heap %s, resident %s, disk %s", (stage+1)**cycles/stages,
			humanize.IBytes(heaps[stage]), humanize.IBytes(resident), humanize.IBytes(disks[stage]))
	}
	// The disk saws up and down between snapshots, so it is given more room.
	check(t, errors.Join(expectLevel("the heap", heaps, 1.2), expectLevel("the disk", disks, 1.5)))

	r.kill()
	killed := time.Now()
	r.start()
	put(t, driver, "key", "value")
	t.Logf("after kill -9, it serves again in %s, having used %.2f s of CPU", time.Since(killed).Round(time.Millisecond),
		must(must(procfs.NewProc(r.process.Process.Pid)).Stat()).CPUTime())
}

func expectLevel(what string, sizes []uint64, slack float64) error {
	early, late := slices.Max(sizes[:len(sizes)/2]), slices.Max(sizes[len(sizes)/2:])
	return expect(float64(late) <= slack*float64(early), "%s grew from %s to %s in the second half", what, humanize.IBytes(early), humanize.IBytes(late))
}

// churn is one job, from start to finish.
func churn(ctx context.Context, c *client.Client, groups int) error {
	job, err := c.StartJob(ctx, client.JobOptions{})
	for i := 0; i < groups && err == nil; i++ {
		var group *client.Group
		if group, err = job.CreateGroup(ctx, integration.Bundles(resources.Pack, oneCPU), client.GroupOptions{}); err == nil {
			err = errors.Join(group.Wait(ctx), group.Remove(ctx))
		}
		if err == nil && i%10 == 0 {
			var actor *client.Actor
			if actor, err = job.StartActor(ctx, integration.Needs(oneCPU), client.ActorOptions{}); err == nil {
				err = actor.Drop(ctx)
			}
		}
	}
	if err != nil {
		return err
	}
	return job.Finish(ctx)
}

func sizeOf(t *testing.T, dir string) (size uint64) {
	check(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil { // or else it has just been removed
			size += uint64(info.Size())
		}
		return nil
	}))
	return size
}
