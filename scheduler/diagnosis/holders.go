package diagnosis

import (
	"cmp"
	"slices"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// listedHolders is how many holders a diagnosis lists.
const listedHolders = 8

// stakesOn returns the stakes on some nodes that keep chooses.
func (e *explainer) stakesOn(nodes []int, keep func(*stake) bool) []*stake {
	var stakes []*stake
	for _, node := range nodes {
		for _, s := range e.tenancy.get().onNode[node] {
			if keep(s) {
				stakes = append(stakes, s)
			}
		}
	}
	return stakes
}

// noteHolders folds stakes into holders of the resources in of, lists the largest in
// the diagnosis, and returns them all in order. first, if set, goes before all others.
func (e *explainer) noteHolders(stakes []*stake, of resources.Vector, first *scheduler.Work) []Holder {
	type kind struct {
		group    *scheduler.Work
		job      id.Job
		kind     scheduler.Kind
		function string
	}
	type fold struct {
		Holder
		sums []resources.Quantity
	}
	var folds []*fold
	index := map[kind]*fold{}
	for _, s := range stakes {
		key := kind{job: s.Job, kind: s.Kind, function: s.Function}
		if s.Kind == scheduler.GroupKind {
			key = kind{group: s.Work}
		}
		f := index[key]
		if f == nil {
			job := e.Jobs[s.Job]
			f = &fold{Holder{Work: s.Work, Since: s.since, Leftover: job != nil && job.Finished}, make([]resources.Quantity, len(of))}
			index[key], folds = f, append(folds, f)
		}
		if key.group == nil || f.Count == 0 {
			f.Count++
		}
		if s.since.Before(f.Since) {
			f.Since = s.since
		}
		for i, a := range of {
			f.sums[i] = f.sums[i].Plus(s.grant.Amounts.Get(a.Name))
		}
	}
	slices.SortStableFunc(folds, func(a, b *fold) int {
		return cmp.Or(trueFirst(a.Work == first, b.Work == first), trueFirst(a.Work != e.Work, b.Work != e.Work), slices.Compare(b.sums, a.sums))
	})
	holders := make([]Holder, len(folds))
	for i, f := range folds {
		if holders[i] = f.Holder; i < listedHolders {
			for r, a := range of {
				holders[i].Holds = withAmount(holders[i].Holds, a.Name, f.sums[r])
			}
		}
	}
	e.d.Holders = slices.Clone(holders[:min(len(holders), listedHolders)])
	e.d.OtherHolders = len(holders) - len(e.d.Holders)
	return holders
}

// trueFirst orders true ahead of false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// holdersDo returns holders as the subject of a verb: "2 Embedder actors (this job) hold".
func (e *explainer) holdersDo(holders []Holder, one, many string) string {
	const inHeadline = 2
	if len(holders) == 0 {
		return "other work " + one
	}
	var words []string
	total := 0
	for i, h := range holders {
		if total += h.Count; i < inHeadline {
			words = append(words, h.seenFrom(e.Work))
		}
	}
	if others := len(holders) - len(words); others > 0 {
		words = append(words, count(others, "other"))
	}
	if holders[0].Work == e.Work {
		total++
	}
	return list(words, "and") + " " + agree(total, one, many)
}
