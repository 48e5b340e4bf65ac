package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/gcs/replica/disklog"
	"github.com/raysched/raysched/gcs/store"
)

// The contents of a data directory.
const (
	formatFile   = "FORMAT"
	logDir       = "log"
	snapshotsDir = "snapshots" // as hashicorp/raft names it
)

// lockPatience is how long a daemon that was just killed may take to let go.
const lockPatience = 2 * time.Second

// dataDir is an open data directory.
type dataDir struct {
	path      string
	lock      *flock.Flock
	log       *disklog.Log
	snapshots *raft.FileSnapshotStore
}

// openDir makes sure that a directory is ours alone, in our format and whole,
// starting it if it is new. It hands load the snapshot, if there is one. It changes
// no file in a directory that it refuses.
func openDir(path string, beforeSync func() error, load func(io.Reader) error) (_ *dataDir, err error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &dataDir{path: path, lock: flock.New(path, flock.SetFlag(os.O_RDONLY))}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if _, err := d.lock.TryLockContext(ctx, lockPatience/20); errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("another raysched daemon is using it; stop that one, or choose another --data-dir")
	} else if err != nil {
		return nil, err
	}
	fresh, err := checkFormat(path)
	if fresh {
		err = startDir(path)
	}
	if err == nil {
		if err = d.load(beforeSync, load); err != nil {
			err = fmt.Errorf("it is damaged: %w; restore a backup, or, if other replicas are well, start this one with an empty directory", err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	d.removeUnfinished()
	return d, nil
}

func (d *dataDir) load(beforeSync func() error, load func(io.Reader) error) (err error) {
	if d.log, err = disklog.Open(filepath.Join(d.path, logDir), beforeSync); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(d.path, snapshotsDir)); err != nil {
		return err
	}
	// An older snapshot would be of no use, as the log after it is gone.
	if d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(d.path, 1, hclog.NewNullLogger()); err != nil {
		return err
	}
	snapshots, err := d.snapshots.List()
	if err != nil {
		return err
	}
	var covered uint64
	if len(snapshots) > 0 {
		if err := d.loadSnapshot(snapshots[0], load); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(d.path, snapshotsDir, snapshots[0].ID), err)
		}
		covered = snapshots[0].Index
	}
	if first, _ := d.log.Bounds(); first > covered+1 {
		return fmt.Errorf("its log begins with entry %d, and %s has no readable snapshot of what came before", first, filepath.Join(d.path, snapshotsDir))
	}
	return nil
}

func (d *dataDir) loadSnapshot(meta *raft.SnapshotMeta, load func(io.Reader) error) error {
	_, content, err := d.snapshots.Open(meta.ID) // checks its checksum
	if err != nil {
		return err
	}
	return errors.Join(load(content), content.Close())
}

// removeUnfinished frees the space of snapshots that a crash or a full disk cut
// short. One that is being received is lost too, and sent again.
func (d *dataDir) removeUnfinished() {
	entries, _ := os.ReadDir(filepath.Join(d.path, snapshotsDir))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".tmp") {
			_ = os.RemoveAll(filepath.Join(d.path, snapshotsDir, entry.Name()))
		}
	}
}

func (d *dataDir) close() (err error) {
	if d.log != nil {
		err = d.log.Close()
	}
	return errors.Join(err, d.lock.Close())
}

func checkFormat(dir string) (fresh bool, _ error) {
	content, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		if snapshots, _ := os.ReadDir(filepath.Join(dir, snapshotsDir)); len(snapshots) > 0 || disklog.Used(filepath.Join(dir, logDir)) {
			return false, fmt.Errorf("it has a log or snapshots but no %s file, so it is damaged or not raysched's", formatFile)
		}
		return true, nil
	}
	if err != nil {
		return false, err
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(content)))
	switch {
	case err != nil || format < 1:
		return false, fmt.Errorf("its %s file is damaged: %.40q is not a format number", formatFile, content)
	case format > store.Format:
		return false, fmt.Errorf("it has format %d, from a newer raysched; this one reads format %d", format, store.Format)
	}
	return false, nil
}

// startDir lays out a new data directory. Jobs' environments end up in it, so it
// is private; but one that holds other things too keeps its own permissions.
func startDir(dir string) error {
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		_ = os.Chmod(dir, 0o700) // fails if another user owns it; its contents are private anyway
	}
	for _, part := range []string{logDir, snapshotsDir} {
		if err := os.MkdirAll(filepath.Join(dir, part), 0o700); err != nil {
			return err
		}
	}
	if err := disklog.Create(filepath.Join(dir, logDir)); err != nil {
		return err
	}
	return disklog.WriteFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, store.Format))
}
