package launch

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/wire"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// briefWait is the shortest wait that is worth a mention, in seconds.
const briefWait = 1

// diary is what nodes were given and what waited, which the daemon soon forgets.
type diary struct {
	mu     sync.Mutex
	placed []*entry
	byKey  map[string]*entry
	waited []*Wait
	waits  map[string]*Wait
	hosted map[id.Lease]bool
	// changes counts the workers and bundles that have been given or taken.
	changes uint64
}

// entry is a placement whose group, its own or the one around it, is not yet named.
type entry struct {
	Placement
	group id.Group
}

func newDiary() *diary {
	return &diary{byKey: map[string]*entry{}, waits: map[string]*Wait{}, hosted: map[id.Lease]bool{}}
}

func (d *diary) entry(kind scheduler.Kind, name string, r resources.Request) *entry {
	d.changes++
	key := string(r.Resources.AppendKey([]byte(kind.String() + "\x00" + name + "\x00" + string(r.Group))))
	if d.byKey[key] == nil {
		d.byKey[key] = &entry{Placement{Kind: kind.String(), Name: name, Resources: r.Resources.Units(), Workers: map[string]int{}}, r.Group}
		d.placed = append(d.placed, d.byKey[key])
	}
	return d.byKey[key]
}

func (d *diary) committed(node *raylet.Node, bundles []resources.BundleID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range bundles {
		e := d.entry(scheduler.GroupKind, "", resources.Request{Group: b.Group})
		e.Bundles = append(e.Bundles, make([]Bundle, max(b.Index+1-len(e.Bundles), 0))...)
		e.Bundles[b.Index].Nodes = slices.Compact(append(e.Bundles[b.Index].Nodes, node.Name()))
	}
}

func (d *diary) leased(node *raylet.Node, spec *raypb.LeaseSpec) {
	work, _ := records.Task(spec) // the node has accepted it
	kind, name := scheduler.TaskKind, work.Function
	if spec.Type == raypb.TaskType_ACTOR_CREATION_TASK {
		kind, name = scheduler.ActorKind, wire.ClassName(spec.FunctionDescriptor)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if name != wire.ReadyCheck {
		d.entry(kind, name, work.Request).Workers[node.Name()]++
	}
}

// noteHosted adds the actors that ask for nothing, and run on the lending raylet's own node.
func (d *diary) noteHosted(leases []*scheduler.Lease, lender id.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range leases {
		if l.Node == lender && l.Work.Kind == scheduler.ActorKind && l.Worker != "" && !d.hosted[l.ID] {
			d.hosted[l.ID] = true
			d.entry(l.Work.Kind, l.Work.Function, l.Work.Request).Workers[lenderName]++
		}
	}
}

func (d *diary) noteEnd() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.changes++
}

func (d *diary) changesSoFar() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changes
}

func (d *diary) noteWaits(why *apipb.WhyReply) {
	d.mu.Lock()
	defer d.mu.Unlock()
	gravity := func(verdict string) int { return -slices.Index(diagnosis.Verdicts[:], diagnosis.Verdict(verdict)) }
	for _, found := range why.Diagnoses {
		if !worthMention(found) {
			continue
		}
		key := found.Work.Kind + "\x00" + found.Work.Name + "\x00" + found.Asks
		w := d.waits[key]
		if w == nil {
			w = &Wait{Kind: found.Work.Kind, Name: found.Work.Name, Verdict: found.Verdict}
			d.waits[key], d.waited = w, append(d.waited, w)
		}
		if w.Seconds = max(w.Seconds, found.Work.AgeSeconds); gravity(found.Verdict) >= gravity(w.Verdict) {
			w.Verdict, w.Reason, w.Headline = found.Verdict, found.Reason, found.Headline
		}
	}
}

// worthMention leaves out waits that are this machine's doing, or only echo another.
func worthMention(d *apipb.Diagnosis) bool {
	if diagnosis.Reason(d.Reason).UnderWay() {
		return false
	}
	mayFailSoon := d.Verdict == string(diagnosis.Infeasible) && d.Work.Name != "" // a task's name comes a moment after it
	return d.Work.Name != wire.ReadyCheck && (d.Work.AgeSeconds >= briefWait || mayFailSoon)
}

// fill completes a report. The snapshot names the groups.
func (d *diary) fill(report *Report, snapshot *scheduler.Snapshot) {
	groups := map[id.Group]*scheduler.Group{}
	for _, g := range snapshot.Groups {
		groups[id.Group(g.ID)] = g
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	report.Placed, report.Waited = make([]*Placement, len(d.placed)), append([]*Wait{}, d.waited...)
	for i, e := range d.placed {
		p, g := e.Placement, groups[e.group]
		if g != nil {
			p.Group = g.Name
		}
		if e.group != "" {
			p.Group = cmp.Or(p.Group, id.Short(e.group))
		}
		if p.Bundles != nil {
			p.Name, p.Group = p.Group, ""
		}
		for b := range p.Bundles {
			if g != nil {
				p.Bundles[b].Resources = g.Asked.Bundles[b].Resources.Units()
			}
		}
		report.Placed[i] = &p
	}
}

// recordedWorkers tells a diary of each worker that a node gets and loses.
type recordedWorkers struct {
	raylet.Workers
	diary *diary
}

type recordedWorker struct {
	raylet.Worker
	diary *diary
}

func (r recordedWorkers) Start(ctx context.Context, node *raylet.Node, spec *raypb.LeaseSpec) (raylet.Worker, error) {
	worker, err := r.Workers.Start(ctx, node, spec)
	if err != nil {
		return nil, err
	}
	r.diary.leased(node, spec)
	return recordedWorker{worker, r.diary}, nil
}

func (w recordedWorker) End(exit *raylet.Exit) {
	w.diary.noteEnd()
	w.Worker.End(exit)
}
