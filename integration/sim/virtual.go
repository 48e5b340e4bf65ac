package sim

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/policy"
)

// Run plays a scenario in virtual time. The same scenario gives the same result.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*Result, error) {
	p := newPlay(s, options)
	v := newVirtual(p)
	p.stage = v
	p.startNodes()
	v.startJobs()
	v.restore()
	return p.run(ctx)
}

// epoch is the date of a run's start. The scheduler takes the zero time for none.
var epoch = time.Unix(1e9, 0)

// virtual is the stage on which the real scheduler deals with modelled raylets.
type virtual struct {
	*play
	core *scheduler.Scheduler
	// stirred says that the core has had events since its last step.
	stirred bool
	effects []scheduler.Effect
	drivers []*scheduler.Job

	raylets []*raylet // by the index of their node
	byID    map[id.Node]*raylet
	// seats has what the raylets know of each item.
	seats []seat
	views views
	stock stock
	watch watch
}

func newVirtual(p *play) *virtual {
	v := &virtual{
		play: p, byID: map[id.Node]*raylet{}, seats: make([]seat, len(p.items)),
		stock: newStock(p.policy().Placer), watch: watch{pacer: newPacer(leastRest)},
	}
	v.core = scheduler.New(v.config(), epoch)
	return v
}

func (v *virtual) config() scheduler.Config {
	config := scheduler.DefaultConfig()
	config.Policy, config.MaxWaiting = v.policy(), math.MaxInt
	return config
}

func (v *virtual) startJobs() {
	for i, job := range v.jobs {
		record := &scheduler.Job{ID: id.NthJob(uint32(i + 1)), Namespace: namespace(job.Name), EarlyExit: job.EarlyExit}
		record.Driver.Worker = id.Worker("driver " + record.ID)
		if n := v.named[job.Node]; n != nil {
			record.Driver.Node = n.ID
		}
		v.drivers = append(v.drivers, record)
		v.tell().AddJob(*record)
	}
}

// id returns the item's id in the scheduler, and itemOf undoes that.
func (it *item) id() string { return string(binary.BigEndian.AppendUint32(nil, uint32(it.serial))) }

func (v *virtual) itemOf(work string) *item {
	return &v.items[binary.BigEndian.Uint32([]byte(work))]
}

// work returns an item as the scheduler takes it.
func (v *virtual) work(it *item) scheduler.Work {
	job := v.drivers[it.job]
	w := scheduler.Work{Kind: it.Kind, ID: it.id(), Function: it.Name, Job: job.ID, Namespace: job.Namespace, Owner: job.Driver, Request: it.Request}
	if it.Kind != scheduler.TaskKind {
		w.Name = it.name()
	}
	if it.group != nil {
		w.Request.Group = id.Group(it.group.id())
	}
	return w
}

// tell returns the scheduler, to be told of an event.
func (v *virtual) tell() *scheduler.Scheduler {
	v.stirred = true
	v.core.SetTime(epoch.Add(v.now))
	return v.core
}

func (v *virtual) join(nodes []*node) {
	for _, n := range nodes {
		if n.ID == "" {
			n.ID = id.Node(append(binary.BigEndian.AppendUint32(nil, uint32(n.index)), make([]byte, id.NodeSize-4)...))
		}
		n.Labels = policy.NodeLabels(n.ID, n.Labels)
		r := newRaylet(n)
		v.raylets, v.byID[n.ID] = append(v.raylets, r), r
		v.stock.add(r)
		v.tell().AddNode(n.Node)
	}
	for _, n := range nodes {
		v.dispatchTo(v.raylets[n.index])
	}
}

func (v *virtual) drain(n *node) {
	v.stock.close(v.raylets[n.index])
	v.tell().DrainNode(n.ID, false)
	v.handOverInfeasible()
}

func (v *virtual) remove(n *node, _ bool) {
	r := v.raylets[n.index]
	v.stock.remove(r)
	for len(r.workers) > 0 {
		it := r.workers[0].item
		v.stopWorker(r.workers[0])
		v.moved(it, nil)
	}
	for len(r.bundles) > 0 {
		v.dropBundle(r.bundles[0])
	}
	v.tell().RemoveNode(n.ID, "it was killed", nil)
	v.handOverInfeasible()
}

func (v *virtual) room(n *node) *resources.Pool { return v.raylets[n.index].entry.Free.Clone() }

func (v *virtual) submit(it *item) {
	v.settle() // work that was there before has first call on what has freed
	if it.Ordinary() && v.offerToRaylets(it) {
		return
	}
	v.reportViews(&v.views.outside)
	v.submitToCore(it)
	v.settle()
}

func (v *virtual) submitToCore(it *item) {
	var err error
	switch core := v.tell(); it.Kind {
	case scheduler.TaskKind:
		err = core.SubmitTask(v.work(it))
	case scheduler.ActorKind:
		if _, err = core.RegisterActor(scheduler.Actor{Work: new(v.work(it)), MaxRestarts: -1}); err == nil {
			core.CreateActor(id.Actor(it.id()))
		}
	case scheduler.GroupKind:
		_, err = core.CreateGroup(scheduler.Group{Work: new(v.work(it)), Asked: it.Group})
	}
	if err != nil {
		v.failed(it, it.String()+" was refused: "+err.Error()+".")
	}
}

func (v *virtual) end(it *item) {
	switch seat := &v.seats[it.serial]; {
	case seat.queue != nil:
		v.stock.withdraw(seat)
	case seat.worker != nil && seat.worker.lease == nil:
		v.releaseWorker(seat.worker)
	case it.Kind == scheduler.TaskKind:
		v.tell().ReturnTask(id.Lease(it.id()))
	case it.Kind == scheduler.ActorKind:
		v.tell().KillActor(id.Actor(it.id()), false)
	default:
		v.tell().RemoveGroup(id.Group(it.id()))
	}
}

func (v *virtual) settle() {
	for {
		if v.core.Waiting() > 0 {
			v.reportViews(&v.views.outside)
		}
		if !v.stirred && v.nextStep() > v.now {
			return
		}
		v.effects = append(v.effects[:0], v.tell().Step()...)
		v.stirred = false
		for _, effect := range v.effects {
			v.carryOut(effect)
		}
	}
}

// nextStep returns when the scheduler has something to do. It retries some things
// for ever, which is ignored once nothing has come of it for long.
func (v *virtual) nextStep() time.Duration {
	next, set := v.core.NextStep()
	if !set || next.Sub(epoch) > v.changedAt+quiet {
		return never
	}
	return next.Sub(epoch)
}

func (v *virtual) advance() bool {
	v.settle()
	v.reportViews(&v.views.ours)
	if v.settle(); v.nextLook() <= v.now {
		v.look()
		return true
	}
	next := min(v.nextDue(), v.nextStep(), v.nextLook())
	if next != never {
		v.now = max(v.now, next)
	}
	return next != never
}
