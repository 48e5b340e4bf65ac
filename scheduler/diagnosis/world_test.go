package diagnosis_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

var job1, job2 = id.NthJob(1), id.NthJob(2)

// world is the real scheduler, with raylets that agree to everything at once.
type world struct {
	*scheduler.Scheduler
	// known is all of the facts but the snapshot.
	known diagnosis.Facts
	now   time.Time
	job   id.Job // of the work that is submitted next
	made  int
	// slow raylets answer no request for a worker.
	slow bool

	watch   diagnosis.Watch
	looks   int
	notices []scheduler.Notice
	failed  map[string]string // explanations, by title
}

func newWorld(adjust ...func(*scheduler.Config)) *world {
	config := scheduler.DefaultConfig()
	for _, f := range adjust {
		f(&config)
	}
	w := &world{now: time.Unix(1e9, 0), job: job1, failed: map[string]string{}}
	w.Scheduler, w.known.Grace = scheduler.New(config, w.now), diagnosis.DefaultGrace
	w.AddJob(scheduler.Job{ID: job1})
	w.AddJob(scheduler.Job{ID: job2})
	return w
}

func reserveGPUNodes(c *scheduler.Config) { c.Policy.ReserveGPUNodes = true }

// parse reads "CPU=4 GPU=0.5 | pool=a".
func parse(text string) (resources.Vector, map[string]string) {
	amounts, labels, _ := strings.Cut(text, "|")
	units, pairs := map[string]float64{}, map[string]string{}
	for field := range strings.FieldsSeq(amounts) {
		name, amount, _ := strings.Cut(field, "=")
		units[name] = must(strconv.ParseFloat(amount, 64))
	}
	for field := range strings.FieldsSeq(labels) {
		key, value, _ := strings.Cut(field, "=")
		pairs[key] = value
	}
	return resources.MustVector(units), pairs
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ask(text string) resources.Request {
	need, selector := parse(text)
	return resources.Request{Resources: need, Where: must(resources.ParseWhere(selector)), Bundle: resources.AnyBundle}
}

func inside(g *scheduler.Work, bundle int, text string) resources.Request {
	r := ask(text)
	r.Group, r.Bundle = id.Group(g.ID), bundle
	return r
}

func bundles(strategy resources.Strategy, texts ...string) resources.GroupRequest {
	g := resources.GroupRequest{Strategy: strategy}
	for _, text := range texts {
		r := ask(text)
		g.Bundles = append(g.Bundles, resources.Bundle{Resources: r.Resources, Where: r.Where})
	}
	return g
}

func times(n int, text string) []string { return slices.Repeat([]string{text}, n) }

func nodeType(name string, most int, text string) resources.NodeType {
	total, labels := parse(text)
	return resources.NodeType{Name: name, Max: most, Resources: total, Labels: labels}
}

func nodeID(name string) id.Node { return id.Node(fmt.Sprintf("%-*s", id.NodeSize, name)) }

// nodes adds name-0, name-1 and so on.
func (w *world) nodes(name string, count int, text string) {
	t := nodeType(name, count, text)
	t.Count = count
	w.launch(t)
}

func (w *world) launch(t resources.NodeType) {
	for n := range t.Count {
		name := t.NodeName(n)
		total := t.Resources.Plus(resources.Vector{{Name: "node:" + name, Quantity: resources.One}})
		w.AddNode(scheduler.Node{ID: nodeID(name), Name: name, Type: t.Name, Total: total, Labels: t.Labels})
	}
	w.settle()
}

func (w *world) kill(node string) {
	w.RemoveNode(nodeID(node), "killed", nil)
	w.settle()
}

func (w *world) newWork(kind scheduler.Kind) *scheduler.Work {
	w.made++
	return &scheduler.Work{Kind: kind, ID: fmt.Sprintf("%016d", w.made), Job: w.job}
}

func (w *world) task(name string, r resources.Request) *scheduler.Work {
	work := w.newWork(scheduler.TaskKind)
	work.Function, work.Request = name, r
	if err := w.SubmitTask(*work); err != nil {
		panic(err)
	}
	w.settle()
	return work
}

func (w *world) register(class string, r resources.Request) *scheduler.Work {
	work := w.newWork(scheduler.ActorKind)
	work.Function, work.Request = class, r
	must(w.RegisterActor(scheduler.Actor{Work: work, MaxRestarts: -1}))
	w.settle()
	return work
}

func (w *world) actor(class string, r resources.Request) *scheduler.Work {
	work := w.register(class, r)
	w.CreateActor(id.Actor(work.ID))
	w.settle()
	return work
}

func (w *world) group(name string, asked resources.GroupRequest, adjust ...func(*scheduler.Group)) *scheduler.Work {
	g := scheduler.Group{Work: w.newWork(scheduler.GroupKind), Asked: asked}
	g.Name = name
	for _, f := range adjust {
		f(&g)
	}
	must(w.CreateGroup(g))
	w.settle()
	return g.Work
}

func (w *world) end(work *scheduler.Work) {
	switch work.Kind {
	case scheduler.TaskKind:
		w.ReturnTask(id.Lease(work.ID))
	case scheduler.ActorKind:
		w.KillActor(id.Actor(work.ID), false)
	case scheduler.GroupKind:
		w.RemoveGroup(id.Group(work.ID))
	}
	w.settle()
}

// runs reports whether work has all its room.
func (w *world) runs(work *scheduler.Work) bool {
	if work.Kind == scheduler.GroupKind {
		state, _, _ := w.GroupState(id.Group(work.ID))
		return state == placementgroup.Created
	}
	return slices.ContainsFunc(w.facts().Leases, func(l *scheduler.Lease) bool { return l.Work.ID == work.ID })
}

func (w *world) settle() {
	for {
		effects := slices.Clone(w.Step())
		for _, effect := range effects {
			w.answer(effect)
		}
		if next, due := w.NextStep(); len(effects) == 0 && (!due || next.After(w.now)) {
			return
		}
	}
}

func (w *world) answer(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.BundleCall:
		w.BundlesAnswered(e, placementgroup.Done)
	case scheduler.RequestLease:
		if !w.slow {
			w.LeaseGranted(e.Lease, id.Worker(e.ID), nil, nil)
		}
	case scheduler.StartActor:
		w.ActorStarted(e.Lease)
	case scheduler.ReleaseLease:
		w.LeaseReleased(e.Lease)
	}
}

func (w *world) facts() diagnosis.Facts {
	facts := w.known
	facts.Snapshot = w.Freeze()()
	return facts
}

func (w *world) why(name string) diagnosis.Diagnosis {
	summary := diagnosis.New(w.facts()).Why(name, 1)
	if len(summary.Diagnoses) == 0 {
		panic("there is no work called " + name)
	}
	return summary.Diagnoses[0]
}

// report is an autoscaler's, which calls some requests infeasible.
func (w *world) report(coming int, infeasible ...string) {
	var shapes []diagnosis.Shape
	for _, text := range infeasible {
		shapes = append(shapes, bundles(resources.Pack, text).Bundles)
	}
	w.known.Autoscaler = w.known.Autoscaler.Report(w.now, coming, shapes)
}

// pass lets time go by. The watch looks at once, and then only when it asks to.
func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); ; {
		w.look()
		next, due := w.watch.Next()
		if !due || next.After(end) {
			w.setTime(end)
			return
		}
		w.setTime(next)
	}
}

func (w *world) setTime(now time.Time) {
	w.now = now
	w.SetTime(now)
}

func (w *world) look() {
	w.looks++
	facts := w.facts()
	findings := w.watch.Look(facts)
	w.notices = append(w.notices, findings.Notices...)
	for _, failure := range findings.Failures {
		for _, work := range failure.Work {
			if w.FailWaiting(work, facts.Membership, failure.Explanation) {
				w.failed[work.Title()] = failure.Explanation
			}
		}
	}
	if len(findings.Failures) > 0 {
		w.settle()
	}
}
