package sim

import "github.com/raysched/raysched/integration/scenario"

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

var relationWords = [...]string{
	scenario.Inside: "It runs inside ", scenario.ChildOf: "It is submitted by ", scenario.After: "It follows ", scenario.Awaits: "It awaits ",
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
			why.text = relationWords[l.relation] + why.text
			for j := range l.held {
				held := &l.held[j]
				if held.why == nil && (held.phase == unborn) == (l.relation != scenario.Awaits) && held.phase != queued && !held.over() {
					held.why = &why
				}
			}
		}
	}
}
