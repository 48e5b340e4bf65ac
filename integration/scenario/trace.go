package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/openb"
	"github.com/raysched/raysched/scheduler"
)

// TraceNodes reads a node list in the openb format. A node's type is its GPU model.
func TraceNodes(path string) (Base, error) {
	nodes, err := openb.ReadNodes(path)
	if err != nil {
		return Base{}, err
	}
	if err := distinct(path, nodes, func(n openb.Node) string { return n.Name }); err != nil {
		return Base{}, err
	}
	var base Base
	for _, n := range nodes {
		model := cmp.Or(n.Labels[resources.LabelAcceleratorType], "cpu")
		base.Nodes = append(base.Nodes, scheduler.Node{Name: n.Name, Type: model, Total: n.Resources, Labels: n.Labels})
	}
	return base, nil
}

// Trace reads a pod list in the openb format. Each pod is an actor, which arrives
// when it was created and runs as long as it did.
func Trace(path string, base Base) (*Scenario, error) {
	pods, err := openb.ReadPods(path)
	if err != nil {
		return nil, err
	}
	if err := distinct(path, pods, func(p openb.Pod) string { return p.Name }); err != nil {
		return nil, err
	}
	s := &Scenario{Base: base, Until: Never}
	for _, pod := range pods {
		w := newWork(pod.Name, scheduler.ActorKind)
		w.Request = resources.Request{Resources: pod.Resources, Where: resources.Where{Selector: pod.Selector}}
		if w.At = max(pod.Created, 0); pod.Deleted != openb.Never {
			w.Runs = max(pod.Deleted-max(pod.Scheduled, w.At), 0)
			w.RunsUpTo = w.Runs
		}
		s.Work = append(s.Work, w)
	}
	return s, nil
}

func distinct[T any](path string, rows []T, name func(T) string) error {
	seen := make(map[string]bool, len(rows))
	for i, row := range rows {
		if name(row) == "" || seen[name(row)] {
			return fmt.Errorf("%s: row %d needs a name of its own, not %.80q", path, i+1, name(row))
		}
		seen[name(row)] = true
	}
	if len(rows) == 0 {
		return fmt.Errorf("%s: there are no rows", path)
	}
	return nil
}

// Fill turns a trace into a test of packing. Its pods arrive shuffled, a second
// apart, and then more that are drawn from them, until they ask for a percentage of
// the cluster's GPUs. They never leave, and give up if they do not fit at once.
func (s *Scenario) Fill(percent float64) error {
	var capacity, asked float64
	for _, n := range s.FirstNodes() {
		capacity += n.Total.Accelerators().Float()
	}
	pods := slices.Clone(s.Work)
	if capacity == 0 || !slices.ContainsFunc(pods, func(w *Work) bool { return w.Request.Resources.Accelerators() > 0 }) {
		return errors.New("the cluster must have GPUs, and some pod must ask for one")
	}
	random := rand.New(rand.NewPCG(s.Seed, 0))
	random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	s.Work = nil
	for i := 0; asked < capacity*percent/100; i++ {
		if i == MaxItems {
			return fmt.Errorf("that takes more than the limit of %d pods", MaxItems)
		}
		var w Work
		if i < len(pods) {
			w = *pods[i]
		} else {
			w = *pods[random.IntN(len(pods))]
			w.Name = fmt.Sprintf("%s (%d)", w.Name, i)
		}
		w.At, w.Runs, w.RunsUpTo, w.Patience = time.Duration(i)*time.Second, Never, Never, 0
		asked += w.Request.Resources.Accelerators().Float()
		s.Work = append(s.Work, &w)
	}
	return nil
}
