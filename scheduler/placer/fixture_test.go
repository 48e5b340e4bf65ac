package placer_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

type amounts = map[string]float64

var strategies = []resources.Strategy{resources.Pack, resources.Spread, resources.StrictPack, resources.StrictSpread}

// world is a cluster and the list of its nodes.
type world struct {
	*placer.Cluster
	nodes  []*placer.Node
	closed map[*placer.Node]bool
}

func newWorld() *world { return newWorldWith(placer.DefaultConfig()) }

func newWorldWith(config placer.Config) *world {
	return &world{Cluster: placer.New(config), closed: map[*placer.Node]bool{}}
}

// newNode gives a node its own label and resource, as Ray does. Further labels
// come as key, value, key, value.
func newNode(name string, total amounts, labels ...string) *placer.Node {
	total = maps.Clone(total)
	total["node:"+name] = 1
	n := &placer.Node{ID: id.Node(name), Total: resources.MustVector(total), Labels: resources.Labels{resources.LabelNodeID: name}}
	for pair := range slices.Chunk(labels, 2) {
		n.Labels[pair[0]] = pair[1]
	}
	n.Free = resources.NewPool(n.Total)
	return n
}

func (w *world) add(name string, total amounts, labels ...string) *placer.Node {
	n := newNode(name, total, labels...)
	w.Add(n)
	w.nodes = append(w.nodes, n)
	return n
}

func (w *world) addMany(prefix string, count int, total amounts, labels ...string) {
	for i := range count {
		w.add(fmt.Sprint(prefix, i), total, labels...)
	}
}

func (w *world) setOpen(n *placer.Node, open bool) {
	w.SetOpen(n, open)
	w.closed[n] = !open
}

func (w *world) take(t testing.TB, n *placer.Node, need resources.Vector) resources.Grant {
	grant, fits := n.Free.Take(need)
	if !fits {
		t.Helper()
		t.Fatalf("%s does not fit on %s", need, name(n))
	}
	w.Changed(n)
	return grant
}

func (w *world) use(t testing.TB, n *placer.Node, need amounts) {
	t.Helper()
	w.take(t, n, resources.MustVector(need))
}

// run places one request by the default policy, and returns the node's name.
func (w *world) run(t testing.TB, need amounts) string {
	t.Helper()
	a := ask(need)
	w.Observe(a)
	n := w.Pick(a, placer.Default, nil)
	if n == nil {
		t.Fatalf("no node for %s", a.Need)
	}
	w.take(t, n, a.Need)
	return name(n)
}

// reserve solves and takes a gang, and returns its nodes' names by bundle.
func (w *world) reserve(t testing.TB, g placer.Gang) string {
	t.Helper()
	for _, b := range g.Bundles {
		w.Observe(b.Ask)
	}
	placed, outcome := w.Solve(g)
	if outcome != placer.Solved {
		t.Fatalf("%s: %s", g.Strategy, outcome)
	}
	names := make([]string, len(g.Bundles))
	for _, a := range placed {
		w.take(t, a.Node, g.Bundles[a.Bundle].Need)
		names[a.Bundle] = name(a.Node)
	}
	return strings.Join(names, " ")
}

// books describes everything that is free, devices included.
func (w *world) books() string {
	var text strings.Builder
	for _, n := range w.nodes {
		fmt.Fprintln(&text, name(n), n.Labels, n.Free.AppendLargest(nil), n.Free.Devices("GPU"), n.Free.Devices("TPU"), w.closed[n])
	}
	return text.String()
}

func name(n *placer.Node) string {
	if n == nil {
		return "no node"
	}
	return string(n.ID)
}

func ask(need amounts) placer.Ask { return placer.Ask{Need: resources.MustVector(need)} }

func selector(key string, operator resources.Operator, values ...string) resources.Selector {
	return resources.Selector{{Key: key, Operator: operator, Values: slices.Compact(slices.Sorted(slices.Values(values)))}}
}

func gang(strategy resources.Strategy, needs ...amounts) placer.Gang {
	g := placer.Gang{Strategy: strategy}
	for _, need := range needs {
		g.Bundles = append(g.Bundles, placer.Bundle{Ask: ask(need)})
	}
	return g
}

func repeat(count int, need amounts) []amounts { return slices.Repeat([]amounts{need}, count) }

// tally counts the words of a text.
func tally(words string) map[string]int {
	counts := map[string]int{}
	for word := range strings.FieldsSeq(words) {
		counts[word]++
	}
	return counts
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
