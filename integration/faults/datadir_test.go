package faults

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/integration/client"
	"github.com/raysched/raysched/proto/raypb"
)

func unpack(t *testing.T, fixture string) string {
	archive := must(zip.OpenReader(fixture))
	defer archive.Close()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, archive))
	return dir
}

// startOn starts a daemon that takes no node for dead.
func startOn(dir string) (*gcs.Daemon, error) {
	return gcs.Start(gcs.Config{Listen: "127.0.0.1:0", DataDir: dir, Health: outbound.Health{Period: time.Hour, Timeout: time.Hour, Failures: 5}})
}

// The fixtures are data directories as releases have written them, and must always
// open. Never replace one: when the format changes, add another with -new-fixture.
func TestTheFixturesOpen(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	fixtures := must(filepath.Glob("testdata/format-*.zip"))
	check(t, expect(len(fixtures) > 0, "there is no fixture"))
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { checkFixture(t, unpack(t, fixture)) })
	}
}

func checkFixture(t *testing.T, dir string) {
	daemon, err := startOn(dir)
	check(t, err)
	defer func() { check(t, daemon.Close()) }()
	kinds := kindsOfRow(daemon.State()) // from the snapshot, or the log too by now
	check(t, expect(len(kinds) >= 11, "the rows are of these kinds: %v", kinds))

	ctx, driver := within(t, patience), connect(t, daemon.Address())
	expectValue(t, driver, "in the snapshot", "value")
	expectValue(t, driver, "in the log", "value")
	job, err := driver.StartJob(ctx, client.JobOptions{Namespace: "fixture"})
	check(t, err)
	group, err := job.NamedGroup(ctx, "group")
	check(t, err)
	actor, err := job.NamedActor(ctx, "actor")
	check(t, err)
	placed, groupErr := group.Info(ctx)
	running, actorErr := actor.Info(ctx)
	check(t, errors.Join(groupErr, actorErr,
		expect(placed.GetState() == raypb.PlacementGroupTableData_CREATED && len(placed.Bundles) == 2, "the group is %v", placed),
		expect(running.GetState() == raypb.ActorTableData_ALIVE, "the actor is %v", running)))
}

func TestADamagedDirectoryIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	flip := func(data []byte) []byte { data[len(data)/2] ^= 1; return data }
	write := func(text string) func([]byte) []byte { return func([]byte) []byte { return []byte(text) } }
	dir := unpack(t, "testdata/format-1.zip")
	for _, c := range []struct {
		file   string
		damage func([]byte) []byte // nil loses the file
		says   string
	}{
		{"FORMAT", write("999\n"), "from a newer raysched"},
		{"FORMAT", write(""), "FORMAT file is damaged"},
		{"FORMAT", nil, "no FORMAT file"},
		{"log/MANIFEST", flip, "MANIFEST does not match"},
		{"log/MANIFEST", nil, "MANIFEST: no such file"},
		{"log/*.seg", func(data []byte) []byte { data[50] ^= 1; return data }, ".seg is damaged"},
		{"log/*.seg", func(data []byte) []byte { return data[:100] }, "cut short"},
		{"log/*.seg", nil, ".seg: no such file"},
		{"snapshots/*/state.bin", flip, "CRC mismatch"},
		{"snapshots/*/state.bin", nil, "state.bin: no such file"},
		{"snapshots/*/meta.json", write("{"), "no readable snapshot"},
		{"snapshots/*/meta.json", nil, "no readable snapshot"},
	} {
		paths := must(filepath.Glob(filepath.Join(dir, c.file)))
		path := paths[len(paths)-1]
		original := must(os.ReadFile(path))
		if check(t, os.Remove(path)); c.damage != nil {
			check(t, os.WriteFile(path, c.damage(bytes.Clone(original)), 0o600))
		}
		before := contents(t, dir)
		daemon, err := startOn(dir)
		if err == nil {
			check(t, daemon.Close())
		}
		if err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), c.says) {
			t.Fatalf("%s: got %v, want an error that names the directory and says %q", c.file, err, c.says)
		}
		check(t, expect(maps.Equal(before, contents(t, dir)), "%s: the directory was changed", c.file))
		check(t, os.WriteFile(path, original, 0o600))
	}
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a directory has none
		files[path] = string(content)
		return err
	}))
	return files
}

func TestANewDirectoryIsPrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	check(t, os.Mkdir(dir, 0o755))
	daemon, err := startOn(dir)
	check(t, err)
	check(t, daemon.Close())
	for path := range contents(t, dir) {
		mode := must(os.Stat(path)).Mode()
		check(t, expect(mode.Perm()&0o077 == 0, "%s has mode %s", path, mode))
	}
}
