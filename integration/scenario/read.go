package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
	"github.com/raysched/raysched/resources/yamlfile"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Load reads the scenario at path. What base has takes the place of the file's
// node types, or of the nodes that they start with.
func Load(path string, base Base) (*Scenario, error) {
	file, err := yamlfile.Load(path)
	if err != nil {
		return nil, err
	}
	return read(file, base)
}

// Parse is [Load] for the content of a file. Errors carry the name.
func Parse(name string, data []byte, base Base) (*Scenario, error) {
	file, err := yamlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	return read(file, base)
}

// reader fills in a scenario, and leaves mistakes with the file.
type reader struct {
	*Scenario
	named map[string]*Work
	// places are where each piece of work is described.
	places map[*Work]yamlfile.Value
	// items counts the tasks, actors and bundles so far, and linked the items that
	// links lead to.
	items, linked int
}

func read(file *yamlfile.File, base Base) (*Scenario, error) {
	top := file.Documents[0]
	if len(file.Documents) > 1 {
		file.Documents[1].Failf("a second document; a scenario is one")
	}
	top.Only("node_types", "jobs", "work", "faults", "expect", "seed", "until", "gpu_nodes", "infeasible_after")
	r := reader{Scenario: &Scenario{Base: base}, named: map[string]*Work{}, places: map[*Work]yamlfile.Value{}}
	r.readSettings(top)
	r.readNodeTypes(top)
	r.Faults = readAll(top.Get("faults"), r.readFault)
	r.Jobs = readAll(top.Get("jobs"), readJob)
	r.readWorkList(top.Need("work"))
	if file.Err() == nil { // or else names would be looked up among what was not read
		r.checkNodeNames(top)
		r.checkJobs(top.Get("jobs"))
		r.readLinks()
		r.Expect = readAll(top.Get("expect"), r.readExpectation)
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	return r.Scenario, nil
}

func readAll[T any](list yamlfile.Value, read func(yamlfile.Value) T) (all []T) {
	for _, item := range list.Items() {
		all = append(all, read(item))
	}
	return all
}

func (r *reader) readSettings(top yamlfile.Value) {
	r.Seed, r.Until = uint64(top.Get("seed").Int(0)), duration(top.Get("until"), Never)
	r.ReserveGPUNodes = oneOf(top.Get("gpu_nodes"), "preferred", "reserved") == "reserved"
	if after := top.Get("infeasible_after"); strings.EqualFold(after.Text(), "never") {
		r.EarlyExit = &diagnosis.Settings{}
	} else if grace := duration(after, 0); after.Exists() {
		r.EarlyExit = &diagnosis.Settings{Grace: grace, EarlyExit: grace == 0}
	}
}

func (r *reader) readNodeTypes(top yamlfile.Value) {
	switch types := top.Get("node_types"); {
	case len(r.Types) > 0:
	case types.Exists():
		r.Cluster = clusterfile.NodeTypes(types)
	case len(r.Nodes) == 0:
		top.Failf(`the field "node_types" is missing; add it, or pass --cluster`)
	}
}

func readJob(item yamlfile.Value) Job {
	item.Only("name", "node", "early_exit")
	return Job{Name: readName(item.Need("name")), Node: item.Get("node").Text(), EarlyExit: item.Get("early_exit").Bool()}
}

func (r *reader) readFault(item yamlfile.Value) Fault {
	item.Only("at", "kill_node", "drain_node", "add_node", "count")
	f := Fault{At: duration(item.Get("at"), 0), Count: item.Get("count").Int(1)}
	stated := 0
	for action, field := range faultFields {
		if target := item.Get(field); target.Exists() {
			f.Action, f.Name = Action(action), target.Text()
			stated++
		}
	}
	switch {
	case stated != 1:
		item.Failf("a fault has one of %s", strings.Join(faultFields, ", "))
	case f.Action == AddNodes:
		r.typeNamed(item.Get("add_node"))
	case item.Get("count").Exists():
		item.Get("count").Failf("goes only with add_node")
	}
	return f
}

var faultFields = []string{KillNode: "kill_node", DrainNode: "drain_node", AddNodes: "add_node"}

// typeNamed reads the name of a node type.
func (r *reader) typeNamed(at yamlfile.Value) string {
	var names []string
	for _, t := range r.Types {
		names = append(names, t.Name)
	}
	if at.Exists() && !slices.Contains(names, at.Text()) {
		unknown(at, "node type", names)
	}
	return at.Text()
}

// checkNodeNames makes sure that each node that a fault or a job names can exist.
func (r *reader) checkNodeNames(top yamlfile.Value) {
	faults, added, total := top.Get("faults").Items(), map[string]int{}, 0
	for i, f := range r.Faults {
		if f.Action != AddNodes {
			continue
		}
		if added[f.Name], total = added[f.Name]+f.Count, total+f.Count; total > clusterfile.MaxNodes {
			faults[i].Failf("more than the limit of %d nodes are added", clusterfile.MaxNodes)
			return
		}
	}
	first, drivers := r.nodesAtStart(), map[string]bool{}
	for i, item := range top.Get("jobs").Items() {
		if node := r.Jobs[i].Node; node != "" && !first[node] {
			unknown(item.Get("node"), "node at the start", slices.Collect(maps.Keys(first)))
		}
		drivers[r.Jobs[i].Node] = true
	}
	for i, f := range r.Faults {
		switch at := faults[i].Get(faultFields[f.Action]); {
		case f.Action == AddNodes:
		case !first[f.Name] && !r.mayJoin(f.Name, added):
			unknown(at, "node", slices.Collect(maps.Keys(first)))
		case drivers[f.Name]:
			at.Failf("a driver runs on %q, and the loss of a driver is not simulated", f.Name)
		}
	}
}

func (r *reader) nodesAtStart() map[string]bool {
	names := map[string]bool{}
	for _, n := range r.FirstNodes() {
		names[n.Name] = true
	}
	return names
}

// mayJoin reports whether a fault or the autoscaler could bring up a node of that name.
func (r *reader) mayJoin(name string, added map[string]int) bool {
	stem, number, numbered := resources.CutNumber(name)
	return numbered && slices.ContainsFunc(r.Types, func(t resources.NodeType) bool {
		return t.Name == stem && (t.Scales() || number < t.Count+added[stem])
	})
}

// checkJobs makes work name only the jobs that are listed, if any are. Work that
// names none belongs to the first.
func (r *reader) checkJobs(list yamlfile.Value) {
	listed := map[string]bool{}
	for i, job := range r.Jobs {
		if listed[job.Name] {
			list.Items()[i].Failf("the name %q is used twice", job.Name)
		}
		listed[job.Name] = true
	}
	for _, w := range r.Work {
		if len(listed) == 0 {
			break
		}
		if w.Job = cmp.Or(w.Job, r.Jobs[0].Name); !listed[w.Job] {
			unknown(r.places[w].Get("job"), "job", slices.Collect(maps.Keys(listed)))
			return
		}
	}
}

// unknown records that a value names nothing, with the nearest name that would do.
func unknown(at yamlfile.Value, what string, known []string) {
	if near, found := resources.Nearest(at.Text(), known); found {
		at.Failf("there is no %s called %.80q; did you mean %q?", what, at.Text(), near)
	}
	at.Failf("there is no %s called %.80q", what, at.Text())
}

// oneOf reads one of some words in any letter case, or "" if there is no value.
func oneOf(at yamlfile.Value, words ...string) string {
	word := strings.ToLower(strings.TrimSpace(at.Text()))
	if !at.Exists() || slices.Contains(words, word) {
		return word
	}
	if near, found := resources.Nearest(word, words); found {
		at.Failf("unknown value %.80q; did you mean %q?", at.Text(), near)
	}
	at.Failf("expected one of %s, found %.80q", strings.Join(words, ", "), at.Text())
	return ""
}

func readName(at yamlfile.Value) string {
	if at.Exists() {
		at.Check(yamlfile.CheckName(at.Text()))
	}
	return at.Text()
}

func duration(at yamlfile.Value, otherwise time.Duration) time.Duration {
	d := at.Duration(time.Second, otherwise)
	if at.Exists() && d > MaxTime {
		at.Failf("%.80s is more than the limit of ten years", at.Text())
	}
	return d
}
