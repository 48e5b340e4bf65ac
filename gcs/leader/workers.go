package leader

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

func checkWorker(worker *raypb.WorkerTableData) error {
	_, err := id.Parse[id.Worker](worker.GetWorkerAddress().GetWorkerId())
	if err == nil {
		_, err = records.Process(worker.WorkerAddress)
	}
	if err != nil {
		return &Refusal{err}
	}
	return nil
}

// storedWorker returns a worker's row as of the last durable step, or nil. It is
// for any goroutine.
func (l *Leader) storedWorker(worker []byte) *raypb.WorkerTableData {
	return store.Workers.Get(l.Journal.Store().View(), worker)
}

// AddWorker records a worker or a driver that has started.
func (l *Leader) AddWorker(ctx context.Context, worker *raypb.WorkerTableData) error {
	if err := checkWorker(worker); err != nil {
		return err
	}
	worker.IsAlive = true
	address := worker.WorkerAddress
	err := l.do(ctx, func() error {
		if l.storedWorker(address.WorkerId) == nil && l.trackWorker(worker) {
			l.write(store.Workers.Insert(worker))
		}
		return nil
	})
	if row := l.storedWorker(address.WorkerId); row != nil && !row.IsAlive { // its death was not yet stored
		l.post(func() {
			if n := l.nodes.live[id.Node(address.NodeId)]; n != nil {
				n.forgetWorker(id.Worker(address.WorkerId))
			}
		})
	}
	return err
}

// UpdateWorker changes the record of a live worker.
func (l *Leader) UpdateWorker(ctx context.Context, workerID []byte, change func(*raypb.WorkerTableData)) error {
	return l.do(ctx, func() error {
		n := l.nodes.live[id.Node(l.storedWorker(workerID).GetWorkerAddress().GetNodeId())]
		if n == nil || n.workers[id.Worker(workerID)] == nil {
			return fmt.Errorf("worker %x is not alive", workerID)
		}
		worker := proto.CloneOf(n.workers[id.Worker(workerID)])
		change(worker)
		l.trackWorker(worker)
		l.write(store.Workers.Put(worker))
		return nil
	})
}

// trackWorker reports false if the worker's node is not alive.
func (l *Leader) trackWorker(worker *raypb.WorkerTableData) bool {
	n := l.nodes.live[id.Node(worker.WorkerAddress.NodeId)]
	if n == nil {
		return false
	}
	n.workers[id.Worker(worker.WorkerAddress.WorkerId)] = worker
	n.hasWorkers.Store(true)
	if worker.WorkerType == raypb.WorkerType_DRIVER && !n.hasDriver.Swap(true) {
		n.raylet.LookNow()
	}
	return true
}

// WorkerDied takes in a raylet's report of a worker's or a driver's end.
func (l *Leader) WorkerDied(ctx context.Context, report *raypb.WorkerTableData) error {
	if err := checkWorker(report); err != nil {
		return err
	}
	address := report.WorkerAddress
	death, mayRestart := records.WorkerDeath(report)
	return l.do(ctx, func() error {
		l.core.WorkerDied(id.Worker(address.WorkerId), death, mayRestart)
		var known *raypb.WorkerTableData
		if n := l.nodes.live[id.Node(address.NodeId)]; n != nil {
			known = n.forgetWorker(id.Worker(address.WorkerId))
		}
		if known != nil || l.storedWorker(address.WorkerId) == nil {
			l.buryWorker(report, known)
		}
		l.publish(&raypb.PubMessage{
			ChannelType: raypb.ChannelType_GCS_WORKER_DELTA_CHANNEL, KeyId: address.WorkerId,
			InnerMessage: &raypb.PubMessage_WorkerDeltaMessage{WorkerDeltaMessage: &raypb.WorkerDeltaData{NodeId: address.NodeId, WorkerId: address.WorkerId}},
		})
		return nil
	})
}

func (n *node) forgetWorker(workerID id.Worker) *raypb.WorkerTableData {
	known := n.workers[workerID]
	delete(n.workers, workerID)
	n.hasWorkers.Store(len(n.workers) > 0)
	if known.GetWorkerType() == raypb.WorkerType_DRIVER {
		hasDriver := false
		for _, other := range n.workers {
			hasDriver = hasDriver || other.WorkerType == raypb.WorkerType_DRIVER
		}
		n.hasDriver.Store(hasDriver)
	}
	return known
}

// buryWorker stores a worker's end, on top of what was known of it, if anything.
func (l *Leader) buryWorker(report, known *raypb.WorkerTableData) {
	row := report
	if known != nil {
		row = proto.CloneOf(known)
		proto.Merge(row, report)
	}
	row.IsAlive, row.EndTimeMs = false, cmp.Or(row.EndTimeMs, uint64(l.now.UnixMilli()))
	workerID := id.Worker(row.WorkerAddress.WorkerId)
	l.write(store.Workers.Put(row))
	l.dropSubscribersOf(workerID)
	l.then(func() { l.TaskEvents.WorkerDied(workerID, row.GetExitDetail(), time.Now()) })
	if l.deadWorkers = append(l.deadWorkers, workerID); len(l.deadWorkers) > l.config.Scheduler.History {
		l.write(store.Workers.Delete([]byte(l.deadWorkers[0])))
		l.deadWorkers = l.deadWorkers[1:]
	}
}

// recheckWorker returns a function, for any goroutine, to call when a worker cannot
// be reached: its death may have been reported before the scheduler knew of it.
func (l *Leader) recheckWorker(address *raypb.Address) func() {
	return func() {
		if row := l.storedWorker(address.GetWorkerId()); row != nil && !row.IsAlive {
			death, mayRestart := records.WorkerDeath(row)
			l.post(func() { l.core.WorkerDied(id.Worker(address.WorkerId), death, mayRestart) })
		}
	}
}
