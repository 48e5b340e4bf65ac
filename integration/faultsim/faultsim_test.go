package faultsim

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var (
	seeds   = flag.Uint64("seeds", 100, "how many seeds to run")
	first   = flag.Uint64("first", 1, "the first seed")
	effects = flag.Bool("effects", false, "print every effect and fault")
)

// situations must all come about, or the seeds prove less than they seem to. They
// are listed by the number of seeds that is enough for them.
var situations = map[uint64][]string{
	100: {
		"call lost", "call late", "answer lost", "call of a deposed leader", "late view", "stock task",
		"prepare refused", "lease refused", "node died", "node drained", "node cut off", "worker crashed", "job ended",
		"step lost", "step kept", "sweep", "room held", "is whole again", "nothing had used it", "actor revived", "task ran",
		"new leader finds a leg preparing", "new leader finds a leg committing",
		"new leader finds a leg committed", "new leader finds a leg cancelling",
	},
	10_000: {"new leader finds a leg deferred", "new leader finds a leg prepared", "no longer holds it", "blocked the other's repair"},
}

func TestSeeds(t *testing.T) {
	const mostReported = 10
	options, failures := Options{Seen: map[string]int{}}, 0
	if *effects {
		options.Effects = os.Stdout
	}
	for seed := *first; seed < *first+*seeds && failures < mostReported; seed++ {
		if err := Run(seed, options); err != nil {
			t.Error(err)
			failures++
		}
	}
	t.Log(options.Seen)
	for enough, expected := range situations {
		for _, situation := range expected {
			if options.Seen[situation] == 0 && *seeds >= enough && failures == 0 {
				t.Errorf("no seed got to %q", situation)
			}
		}
	}
}

func TestSameSeedSameEffects(t *testing.T) {
	for seed := *first; seed < *first+max(*seeds/10, 1); seed++ {
		var runs [2]strings.Builder
		for i := range runs {
			if err := Run(seed, Options{Effects: &runs[i]}); err != nil {
				t.Fatal(err)
			}
		}
		a, b := strings.Split(runs[0].String(), "\n"), strings.Split(runs[1].String(), "\n")
		for i := range min(len(a), len(b)) {
			if a[i] != b[i] {
				t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, a[i], b[i])
			}
		}
	}
}

func TestBugsAreCaught(t *testing.T) {
	for name, c := range map[string]struct {
		bug    Bug
		caught string
	}{
		"answering before the commit": {EarlyAnswer, "was acknowledged, but is lost"},
		"calling before the commit":   {EarlyCall, "has leaked"},
		"skipping a rollback":         {SkippedRollback, "has leaked"},
		"a stale keep list":           {StaleKeepList, "though wanted"},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(500) {
				if err := Run(seed, Options{Bug: c.bug}); err != nil && strings.Contains(err.Error(), c.caught) {
					t.Log(err)
					return
				}
			}
			t.Errorf("no seed ended in %q", c.caught)
		})
	}
}
