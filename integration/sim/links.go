package sim

import (
	"slices"

	"github.com/raysched/raysched/integration/scenario"
)

// latch keeps some items from arriving, or finishing, until others have all come
// as far as the relation asks.
type latch struct {
	relation scenario.Relation
	left     int
	held     []item
}

// dependents is what hangs on an item. Most items have none.
type dependents struct {
	latches []*latch
	// members were submitted inside the item, a group.
	members []*item
}

func (it *item) members() []*item {
	if it.dependents == nil {
		return nil
	}
	return it.dependents.members
}

func (it *item) latches() []*latch {
	if it.dependents == nil {
		return nil
	}
	return it.dependents.latches
}

// cast makes the scenario's items and jobs, and links them.
func (p *play) cast() {
	work, total := slices.Concat(p.Present, p.Work), 0
	for _, w := range work {
		total += w.Count
	}
	p.items = make([]item, 0, total)
	jobs, entries := map[string]int{}, make(map[*scenario.Work]*entry, len(work))
	p.jobs = slices.Clone(p.Jobs)
	for i, job := range p.jobs {
		jobs[job.Name] = i
	}
	for i, w := range work {
		if _, known := jobs[w.Job]; !known {
			jobs[w.Job], p.jobs = len(p.jobs), append(p.jobs, scenario.Job{Name: w.Job})
		}
		e := &entry{Work: w, number: int32(i), job: jobs[w.Job], present: i < len(p.Present), boost: int8(w.Request.Where.Boost)}
		if len(w.Group.Bundles) > 0 {
			e.boost = int8(w.Group.Boost())
		}
		for range w.Count {
			p.items = append(p.items, item{entry: e, serial: int32(len(p.items)), arrived: never, started: never, ended: never})
		}
		e.items = p.items[len(p.items)-w.Count:]
		p.entries, entries[w] = append(p.entries, e), e
	}
	for _, e := range p.entries {
		for _, link := range e.Links {
			e.link(link, entries[link.To.Work].items[link.To.First:][:link.To.Count])
		}
	}
}

// link ties the entry's items to others. A paired link cuts both into as many
// shares as the fewer allow.
func (e *entry) link(link scenario.Link, to []item) {
	e.gated = e.gated || link.Relation != scenario.Awaits
	shares := 1
	if link.Paired {
		shares = min(len(e.items), len(to))
	}
	for i := range shares {
		share := func(items []item) []item { return items[i*len(items)/shares : (i+1)*len(items)/shares] }
		tie(link.Relation, share(e.items), share(to))
	}
}

func tie(relation scenario.Relation, held, to []item) {
	l := &latch{relation: relation, left: len(to), held: held}
	for i := range to {
		if to[i].dependents == nil {
			to[i].dependents = &dependents{}
		}
		to[i].dependents.latches = append(to[i].dependents.latches, l)
	}
	for i := range held {
		switch relation {
		case scenario.Awaits:
			held[i].awaited++
			continue
		case scenario.Inside:
			held[i].group = &to[0]
		case scenario.ChildOf:
			held[i].parent = &to[0]
		}
		held[i].gates++
	}
}

// reach notes that an item has come as far as a relation asks.
func (p *play) reach(it *item, relation scenario.Relation) {
	for _, l := range it.latches() {
		if l.relation == relation && l.left > 0 {
			if l.left--; l.left == 0 {
				p.open(l)
			}
		}
	}
}

func (p *play) open(l *latch) {
	for i := range l.held {
		if it := &l.held[i]; l.relation == scenario.Awaits {
			if it.awaited--; it.awaited == 0 && it.phase == awaiting {
				p.schedule(it, finishEvent, p.now)
			}
		} else if it.gates--; it.gates == 0 {
			p.scheduleArrival(it)
		}
	}
}

// passOn tells an item's dependents that it has ended. Those that needed more of it
// give up.
func (p *play) passOn(it *item) {
	p.reach(it, scenario.Awaits)
	if it.phase == finished {
		p.reach(it, scenario.After)
		return
	}
	for _, l := range it.latches() {
		missed := l.relation == scenario.After ||
			l.relation == scenario.ChildOf && it.started == never || l.relation == scenario.Inside && it.arrived == never
		if !missed || l.left == 0 {
			continue
		}
		l.left = 0
		why := &explanation{code: ReasonDependency, text: "It depends on " + it.String() + ", which did not run to its end."}
		for i := range l.held {
			if held := &l.held[i]; !held.over() {
				held.why = why
				p.schedule(held, abandonEvent, p.now)
			}
		}
	}
}

// explainHeld says of each item that a latch still holds which item that is for.
func (p *play) explainHeld(verdict func(*item) explanation) {
	seen := map[*latch]bool{}
	for i := range p.items {
		it := &p.items[i]
		for _, l := range it.latches() {
			if l.left == 0 || seen[l] || it.over() {
				continue
			}
			seen[l] = true
			why := verdict(it)
			why.text = [...]string{"It runs inside ", "It is submitted by ", "It follows ", "It awaits "}[l.relation] + why.text
			for j := range l.held {
				held := &l.held[j]
				if held.why == nil && (held.phase == unborn) == (l.relation != scenario.Awaits) && held.phase != queued && !held.over() {
					held.why = &why
				}
			}
		}
	}
}
