package replica

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/gcs/peer"
	"github.com/raysched/raysched/gcs/store"
)

// A backup is a snapshot in a gzip file, which gives it a checksum and an end. The
// file's comment has the term in which it was taken.
const backupComment = "raysched backup of term %d"

// termsSinceBackup is more elections than a cluster has between a backup and its
// loss. Raylets that outlive it ignore what a lower term says about sinks.
const termsSinceBackup = 10_000

// Backup writes the state, with every change that has been acknowledged.
func (j *Journal) Backup(ctx context.Context, to io.Writer) error {
	if err := j.Confirm(ctx); err != nil {
		return err
	}
	file, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // fails only for a bad level
	file.Comment = fmt.Sprintf(backupComment, j.term)
	if _, err := j.Store().View().WriteTo(file); err != nil {
		return err
	}
	return file.Close()
}

// Backup is a state that has been read back.
type Backup struct {
	state *store.Store
	term  uint64
}

// ReadBackup reads and checks a whole backup.
func ReadBackup(from io.Reader) (*Backup, error) {
	b := &Backup{state: store.New()}
	file, err := gzip.NewReader(from)
	if err == nil {
		_, err = fmt.Sscanf(file.Comment, backupComment, &b.term)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a raysched backup: %w", err)
	}
	if err := b.state.Restore(file); err != nil {
		return nil, fmt.Errorf("it is damaged or from a newer raysched: %w", err)
	}
	return b, nil
}

// Restore makes a new data directory, of a single replica with the backup's state.
// To Ray it is the same cluster; to the old replicas, another.
func (b *Backup) Restore(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("data directory %s is not empty; move it aside, or choose another --data-dir", dir)
	}
	d, err := openDir(dir, func() error { return nil }, nil)
	if err != nil {
		return fmt.Errorf("data directory %s: %w", dir, err)
	}
	// Until the format is back in place, what is here will be refused.
	format, aside := filepath.Join(dir, formatFile), filepath.Join(dir, formatFile+".restoring")
	if err = os.Rename(format, aside); err == nil {
		err = b.writeTo(d)
	}
	if err = errors.Join(err, d.close()); err != nil {
		return fmt.Errorf("data directory %s: %w", dir, err)
	}
	return os.Rename(aside, format)
}

func (b *Backup) writeTo(d *dataDir) error {
	id, term := newID(), b.term+termsSinceBackup
	members := raft.Configuration{Servers: []raft.Server{peer.Member(id, "")}}
	sink, err := d.snapshots.Create(raft.SnapshotVersionMax, 1, term, members, 1, &peer.Transport{})
	if err != nil {
		return err
	}
	if _, err := b.state.View().WriteTo(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return errors.Join(sink.Close(),
		d.log.StoreLog(&raft.Log{Index: 2, Term: term, Type: raft.LogNoop}),
		d.log.SetUint64(termKey, term), d.log.Set(idKey, []byte(id)), d.log.Set(clusterKey, []byte(id)))
}
