// Package leader runs the cluster for one term of leadership.
//
// One goroutine, the loop, owns the scheduler. It takes whatever events have
// arrived, lets the scheduler step, and hands the step's rows to the journal as one
// batch. All else that the step asks for (calls to raylets, messages to
// subscribers, answers to clients) waits until that batch is durable, unless the next
// leader would do the same from what is stored already. The loop itself waits for
// nothing, so many steps are in flight at once.
//
// Nothing outlives the term. The next leader, here or elsewhere, starts from the
// store alone.
//
// Exported methods may be called from any goroutine. Unexported ones belong to the
// loop, unless they say otherwise.
package leader

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/pubsub"
	"github.com/raysched/raysched/gcs/relay"
	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/gcs/replica"
	"github.com/raysched/raysched/gcs/store"
	"github.com/raysched/raysched/gcs/taskevents"
	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const (
	// maxEvents is how many events one step takes in, and how many may wait for it.
	maxEvents = 1024
	// lazyCommit is how long changes that nothing waits for may stay out of the log.
	lazyCommit = 20 * time.Millisecond
)

// Config holds a leader's settings.
type Config struct {
	Scheduler scheduler.Config
	Diagnosis diagnosis.Settings
	Health    outbound.Health
	Security  transport.Security
	// OthersReach reports whether another replica finds a node healthy.
	OthersReach func(context.Context, id.Node) bool
	// Session is used by the first leader that a cluster ever has.
	Session Session
	Logger  *slog.Logger
	Metrics *Metrics
}

// Leader is the running cluster.
type Leader struct {
	Journal    *replica.Journal
	Broker     *pubsub.Broker
	Relay      *relay.Relay
	TaskEvents *taskevents.Window
	History    History

	ctx       context.Context
	config    Config
	clusterID []byte
	caller    *outbound.Caller
	events    chan func()
	hearsay   hearsay
	alike     lookalikes
	pinning   sync.Mutex // keeps a package from being pinned while it is deleted
	// firstInquiry ends once the first node has told its versions, or is slow to.
	firstInquiry atomic.Pointer[context.Context]
	// liveNodes and listedNodes are counts; the latter includes the recently dead.
	liveNodes, listedNodes atomic.Int64

	// The rest belongs to the loop.
	core    *scheduler.Scheduler
	now     time.Time
	cluster *logpb.Cluster
	// versions are those that this term has pinned, if any.
	versions release.Versions
	nodes    nodeTable
	jobs     map[id.Job]*logpb.Job
	groups   map[id.Group]*group
	actors   map[id.Actor]*actor
	tasks    map[id.Lease]*task
	leases   map[uint64]*lease // by Seq
	sinks    sinkTable
	// ownerCalls counts the calls that are open on each owner of actors.
	ownerCalls map[id.Worker]int
	// deadWorkers are those whose rows are still kept, oldest first.
	deadWorkers        []id.Worker
	endedTasks         *simplelru.LRU[id.Lease, endedTask]
	subscribersChecked time.Time

	changes    []*logpb.Change // of this step
	afterwards []func()        // once this step is durable
	commitDue  bool
}

// Run leads until ctx ends. It calls serving once calls can be taken.
func Run(ctx context.Context, config Config, journal *replica.Journal, serving func(*Leader)) error {
	ctx, stop := context.WithCancel(ctx)
	l := &Leader{
		Journal: journal, Broker: pubsub.New(ctx), Relay: relay.New(), TaskEvents: taskevents.New(),
		ctx: ctx, config: config, events: make(chan func(), maxEvents), now: time.Now(),
		caller: outbound.New(ctx, config.Security, journal.Confirm),
		nodes:  newNodeTable(), sinks: newSinkTable(journal.Term()),
		jobs: map[id.Job]*logpb.Job{}, groups: map[id.Group]*group{}, actors: map[id.Actor]*actor{},
		tasks: map[id.Lease]*task{}, leases: map[uint64]*lease{}, ownerCalls: map[id.Worker]int{},
	}
	l.endedTasks, _ = simplelru.NewLRU[id.Lease, endedTask](endedTasksKept, nil) // fails only for a size of zero
	defer config.Metrics.observe(0, 0, 0)
	defer l.caller.Wait()
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	if err := l.restore(journal.Store().View()); err != nil {
		return err
	}
	l.History.Add(l.now, TopicLeader, "a new leader began to serve")
	l.restorePin()
	l.then(func() { serving(l) })
	l.step()
	watching.Go(l.watch)
	watching.Go(l.collectPackages)
	l.loop()
	return nil
}

func (l *Leader) loop() {
	const housekeeping = time.Second
	ticker := time.NewTicker(housekeeping)
	defer ticker.Stop()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var timerAt time.Time
	for {
		event := func() {}
		select {
		case event = <-l.events:
		case <-timer.C:
			timerAt = time.Time{}
		case <-ticker.C:
			event = l.keepHouse
		case <-l.ctx.Done():
			return
		}
		l.now = time.Now()
		l.core.SetTime(l.now)
		event()
		for range len(l.events) {
			(<-l.events)()
		}
		l.step()
		if next, due := l.core.NextStep(); due && (timerAt.IsZero() || next.Before(timerAt)) {
			timerAt = next
			timer.Reset(time.Until(next))
		}
	}
}

func (l *Leader) keepHouse() {
	l.drawOverflow()
	l.tendSinks()
	l.expireSubscribers()
}

// step closes a round of events.
func (l *Leader) step() {
	for _, effect := range l.core.Step() {
		l.carryOut(effect)
	}
	l.liveNodes.Store(int64(len(l.nodes.live)))
	l.listedNodes.Store(int64(len(l.nodes.live) + len(l.nodes.dead)))
	l.config.Metrics.observe(len(l.nodes.live), len(l.sinks.byLabels), l.core.Waiting())
	if len(l.afterwards) > 0 {
		l.commit()
	} else if len(l.changes) > 0 && !l.commitDue {
		// Nothing waits for these, so they need not take the disk's turn from a
		// step that something does wait for.
		l.commitDue = true
		time.AfterFunc(lazyCommit, func() {
			l.post(func() {
				l.commitDue = false
				l.then(func() {})
			})
		})
	}
}

func (l *Leader) commit() {
	afterwards := l.afterwards
	l.Journal.Append(l.changes, func([]int) {
		for _, do := range afterwards {
			do()
		}
	})
	clear(l.changes)
	l.changes, l.afterwards = l.changes[:0], nil
}

func (l *Leader) carryOut(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.SaveJob:
		l.saveJob(e.Job)
	case scheduler.SaveGroup:
		l.saveGroup(e.Group)
	case scheduler.SaveActor:
		l.saveActor(e.Actor)
	case scheduler.SaveLease:
		l.saveLease(e.Lease)
	case scheduler.ForgetJob:
		delete(l.jobs, e.ID)
		l.write(store.Jobs.Delete([]byte(e.ID)))
	case scheduler.ForgetGroup:
		l.forgetGroup(e.ID)
	case scheduler.ForgetActor:
		l.forgetActor(e.ID)
	case scheduler.ForgetLease:
		l.forgetLease(e.Lease)
	case scheduler.BundleCall:
		l.callAboutBundles(e)
	case scheduler.RequestLease:
		l.requestLease(e.Lease)
	case scheduler.ReleaseLease:
		l.releaseLease(e.Lease, e.Death)
	case scheduler.RecallLease:
		l.recallLease(e.Lease)
	case scheduler.StartActor:
		l.startActor(e.Lease)
	case scheduler.TaskGranted:
		l.taskGranted(e.Lease)
	case scheduler.TaskEnded:
		l.taskEnded(e)
	case scheduler.Inspect:
		l.inspect(e)
	case scheduler.Sweep:
		l.sweep(e)
	case scheduler.Notice:
		l.then(func() { l.Tell(e.Jobs, e.Text) })
	}
}

// write adds a change to this step's batch.
func (l *Leader) write(change *logpb.Change) { l.changes = append(l.changes, change) }

// then does something, off the loop, once this step is durable. It must not block.
func (l *Leader) then(do func()) { l.afterwards = append(l.afterwards, do) }

// Update applies an event to the scheduler, and waits until that is durable.
func (l *Leader) Update(ctx context.Context, event func(*scheduler.Scheduler) error) error {
	return l.do(ctx, func() error { return event(l.core) })
}

// Flush waits until the store has all that the scheduler has done so far.
func (l *Leader) Flush(ctx context.Context) error { return l.do(ctx, func() error { return nil }) }

// Snapshot returns the scheduler's present state, some of which may not be durable
// yet.
func (l *Leader) Snapshot(ctx context.Context) (*scheduler.Snapshot, error) {
	thaw, err := ask(ctx, l, l.freeze)
	if err != nil {
		return nil, err
	}
	return thaw(), nil
}

func (l *Leader) freeze() func() *scheduler.Snapshot {
	l.step()
	return l.core.Freeze()
}

// Read returns the state, with every change that has been acknowledged.
func (l *Leader) Read(ctx context.Context) (store.View, error) {
	err := l.Journal.Confirm(ctx)
	return l.Journal.Store().View(), err
}

// ListedNodes returns how many nodes the store has.
func (l *Leader) ListedNodes() int64 { return l.listedNodes.Load() }

// ClusterID returns the id by which clients tell this cluster from another.
func (l *Leader) ClusterID() []byte { return l.clusterID }

// Context returns one that ends with the term.
func (l *Leader) Context() context.Context { return l.ctx }
