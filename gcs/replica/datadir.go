package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/raysched/raysched/gcs/store"
)

// The contents of a data directory.
const (
	formatFile   = "FORMAT"
	lockFile     = "LOCK"
	logDir       = "log"
	snapshotsDir = "snapshots" // as hashicorp/raft names it
)

// claimDir makes sure that a directory is ours alone and in our format, starting
// it if it is new. It changes nothing in one that it refuses.
func claimDir(dir string) (*flock.Flock, error) {
	fresh, err := checkFormat(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another raysched daemon is using it; stop that one, or choose another --data-dir")
	}
	if fresh {
		err = startDir(dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func checkFormat(dir string) (fresh bool, _ error) {
	content, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		for _, part := range []string{logDir, snapshotsDir} {
			if entries, _ := os.ReadDir(filepath.Join(dir, part)); len(entries) > 0 {
				return false, fmt.Errorf("it has files in %s but no %s file, so it is damaged or not raysched's", part, formatFile)
			}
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
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 1 {
		_ = os.Chmod(dir, 0o700) // fails if another user owns it; its contents are private anyway
	}
	for _, part := range []string{logDir, snapshotsDir} {
		if err := os.MkdirAll(filepath.Join(dir, part), 0o700); err != nil {
			return err
		}
	}
	return renameio.WriteFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, store.Format), 0o600, renameio.WithTempDir(dir))
}
