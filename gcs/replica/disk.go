package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raysched/raysched/gcs/replica/disklog"
)

const (
	// stallLimit is how long a write may take before the disk counts as hung.
	stallLimit = 3 * time.Second
	retryPause = 500 * time.Millisecond
)

var errAbandoned = errors.New("the replica stopped before its disk took a write")

// disk is the log as raft sees it: one that may be slow but never fails, for raft
// panics on some failures and spins on others. A write that fails is tried again
// until it succeeds, so a full disk and a hung one are the same trouble.
type disk struct {
	*disklog.Log
	logger  *slog.Logger
	changed func() // is called when trouble begins or ends
	stop    <-chan struct{}

	stuck     atomic.Int32 // writes
	cause     atomic.Pointer[error]
	abandoned atomic.Bool
}

// trouble returns why a write is stuck, or nil.
func (d *disk) trouble() error {
	if d.stuck.Load() == 0 {
		return nil
	}
	return *d.cause.Load()
}

func (d *disk) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

func (d *disk) StoreLogs(entries []*raft.Log) error {
	return d.persist(func() error { return d.Log.StoreLogs(entries) })
}

func (d *disk) DeleteRange(low, high uint64) error {
	return d.persist(func() error { return d.Log.DeleteRange(low, high) })
}

func (d *disk) Set(key, value []byte) error {
	return d.persist(func() error { return d.Log.Set(key, value) })
}

// SetUint64 hides its failure, on which raft would panic. That comes only after the
// transport has closed, and no later write succeeds, so nobody is misled.
func (d *disk) SetUint64(key []byte, value uint64) error {
	_ = d.persist(func() error { return d.Log.SetUint64(key, value) })
	return nil
}

func (d *disk) persist(write func() error) error {
	var verdict sync.Once
	complain := func(cause error) { verdict.Do(func() { d.beginTrouble(cause) }) }
	timer := time.AfterFunc(stallLimit, func() { complain(fmt.Errorf("a write has taken over %s", stallLimit)) })
	defer func() {
		timer.Stop()
		troubled := true
		if verdict.Do(func() { troubled = false }); troubled {
			d.endTrouble()
		}
	}()
	for !d.abandoned.Load() {
		err := write()
		if err == nil {
			return nil
		}
		complain(err)
		select {
		case <-time.After(retryPause):
		case <-d.stop:
			d.abandoned.Store(true)
		}
	}
	return errAbandoned
}

func (d *disk) beginTrouble(cause error) {
	d.cause.Store(&cause)
	if d.stuck.Add(1) == 1 {
		d.logger.Error("cannot write to the data directory; changes wait for it, or for another replica to lead", "cause", cause)
		d.changed()
	}
}

func (d *disk) endTrouble() {
	if d.stuck.Add(-1) == 0 && !d.abandoned.Load() {
		d.logger.Info("the data directory takes writes again")
		d.changed()
	}
}
