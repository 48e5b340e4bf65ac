package scheduler_test

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/placementgroup"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler"
)

// cluster is a scheduler whose raylets do at once whatever they are asked. Names
// serve as ids. Work belongs to the job "job" unless it says otherwise; "other"
// shares its namespace, and "foreign" does not.
type cluster struct {
	testing.TB
	*scheduler.Scheduler
	config scheduler.Config
	now    time.Time

	nodes  map[string]scheduler.Node
	jobs   map[string]*scheduler.Job
	groups map[string]*scheduler.Group
	actors map[string]*scheduler.Actor
	leases map[string]*scheduler.Lease // by their work
	ended  map[string]scheduler.Death  // tasks

	notices []scheduler.Notice
	// outside and inside are what stock tasks use, by node and by bundle.
	outside map[string]resources.Vector
	inside  map[resources.BundleID]resources.BundleUsage
	// intercept, if set, sees each effect first, and reports whether it took it.
	intercept func(scheduler.Effect) bool
}

// newCluster takes nodes as "a CPU:4 zone=east".
func newCluster(t testing.TB, nodes ...string) *cluster {
	return configured(t, func(*scheduler.Config) {}, nodes...)
}

func configured(t testing.TB, change func(*scheduler.Config), nodes ...string) *cluster {
	c := &cluster{
		TB: t, config: scheduler.DefaultConfig(), now: time.Unix(1e9, 0),
		nodes: map[string]scheduler.Node{}, jobs: map[string]*scheduler.Job{}, groups: map[string]*scheduler.Group{},
		actors: map[string]*scheduler.Actor{}, leases: map[string]*scheduler.Lease{}, ended: map[string]scheduler.Death{},
		outside: map[string]resources.Vector{}, inside: map[resources.BundleID]resources.BundleUsage{},
	}
	change(&c.config)
	c.Scheduler = scheduler.New(c.config, c.now)
	for _, job := range [][2]string{{"job", "ours"}, {"other", "ours"}, {"foreign", "theirs"}} {
		c.AddJob(scheduler.Job{ID: id.Job(job[0]), Namespace: job[1], Driver: driverOf(job[0])})
	}
	for _, node := range nodes {
		c.join(node)
	}
	return c
}

func driverOf(job string) scheduler.Process {
	return scheduler.Process{Worker: id.Worker(job + "'s driver")}
}

// parse reads amounts, as "CPU:1", and labels or selectors, as "zone=east". In a
// key, "@" stands for "raysched/"; in a value, "_" stands for a space.
func parse(text string) (resources.Vector, map[string]string) {
	amounts, labels := map[string]float64{}, map[string]string{}
	for field := range strings.FieldsSeq(text) {
		if key, value, isLabel := strings.Cut(field, "="); isLabel {
			labels[strings.Replace(key, "@", resources.RulePrefix, 1)] = strings.ReplaceAll(value, "_", " ")
		} else {
			at := strings.LastIndexByte(field, ':')
			amounts[field[:at]] = must(strconv.ParseFloat(field[at+1:], 64))
		}
	}
	return resources.MustVector(amounts), labels
}

func amounts(text string) resources.Vector {
	vector, _ := parse(text)
	return vector
}

func where(text string) resources.Where {
	_, selector := parse(text)
	return must(resources.ParseWhere(selector))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *cluster) join(node string) {
	name, rest, _ := strings.Cut(node, " ")
	total, labels := parse(rest)
	c.nodes[name] = scheduler.Node{ID: id.Node(name), Name: name, Total: total, Labels: labels}
	c.AddNode(c.nodes[name])
	c.settle()
}

func (c *cluster) kill(nodes ...string) {
	for _, node := range nodes {
		delete(c.nodes, node)
		c.RemoveNode(id.Node(node), "it was killed", nil)
	}
	c.settle()
}

// spec is all that options can change about work.
type spec struct {
	scheduler.Work
	restarts int64
	creator  id.Actor
	target   id.Node
}

type option func(*spec)

func of(job string) option {
	return func(s *spec) { s.Job, s.Owner = id.Job(job), driverOf(job) }
}

func in(group string, bundle int) option {
	return func(s *spec) { s.Request.Group, s.Request.Bundle = id.Group(group), bundle }
}

func on(affinity resources.Affinity) option { return func(s *spec) { s.Request.Affinity = affinity } }
func named(name string) option              { return func(s *spec) { s.Name = name } }
func restarts(limit int64) option           { return func(s *spec) { s.restarts = limit } }
func detached(s *spec)                      { s.Detached = true }

func newSpec(name, asks string, options []option) spec {
	s := spec{Work: scheduler.Work{ID: name, Function: name, Request: resources.Request{Resources: amounts(asks), Where: where(asks)}}}
	for _, change := range append([]option{of("job")}, options...) {
		change(&s)
	}
	return s
}

func (c *cluster) task(name, asks string, options ...option) {
	c.Helper()
	c.ok(c.SubmitTask(newSpec(name, asks, options).Work))
}

func (c *cluster) register(name, asks string, options ...option) error {
	s := newSpec(name, asks, options)
	_, err := c.RegisterActor(scheduler.Actor{Work: &s.Work, MaxRestarts: s.restarts})
	return err
}

func (c *cluster) actor(name, asks string, options ...option) {
	c.Helper()
	err := c.register(name, asks, options...)
	c.CreateActor(id.Actor(name))
	c.ok(err)
}

// createGroup takes bundles as "CPU:1 | GPU:1 zone=east".
func (c *cluster) createGroup(name string, strategy resources.Strategy, bundles string, options ...option) error {
	s := newSpec(name, "", options)
	asked := resources.GroupRequest{Strategy: strategy, SoftTarget: s.target}
	for bundle := range strings.SplitSeq(bundles, "|") {
		asked.Bundles = append(asked.Bundles, resources.Bundle{Resources: amounts(bundle), Where: where(bundle)})
	}
	_, err := c.CreateGroup(scheduler.Group{Work: &s.Work, Asked: asked, Creator: s.creator})
	return err
}

func (c *cluster) groupAs(name string, strategy resources.Strategy, bundles string, options ...option) {
	c.Helper()
	c.ok(c.createGroup(name, strategy, bundles, options...))
}

func (c *cluster) group(name, bundles string, options ...option) {
	c.Helper()
	c.groupAs(name, resources.Pack, bundles, options...)
}

// starter starts a task, an actor or a group.
type starter func(c *cluster, name, asks string, options ...option)

var kinds = map[string]starter{"task": (*cluster).task, "actor": (*cluster).actor, "group": (*cluster).group}

func forEachKind(t *testing.T, test func(*testing.T, starter)) {
	for kind, start := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, start) })
	}
}

// end ends work of any kind.
func (c *cluster) end(names ...string) {
	for _, name := range names {
		c.ReturnTask(id.Lease(name))
		c.KillActor(id.Actor(name), false)
		c.RemoveGroup(id.Group(name))
	}
	c.settle()
}

func (c *cluster) crash(name string) {
	c.WorkerDied(c.leases[name].Worker, scheduler.Death{Reason: scheduler.WorkerDied, Message: "It crashed."}, true)
	c.settle()
}

func (c *cluster) finish(job string) { c.ok(c.FinishJob(id.Job(job))) }

func (c *cluster) ok(err error) {
	if err != nil {
		c.Helper()
		c.Fatal(err)
	}
	c.settle()
}

// at returns where work is: a node for each bundle, with "-" for none; or "waits",
// or "ended".
func (c *cluster) at(name string) string {
	g, a := c.groups[name], c.actors[name]
	_, taskEnded := c.ended[name]
	switch {
	case g != nil && g.State == placementgroup.Removed, a != nil && a.State == scheduler.ActorDead, taskEnded:
		return "ended"
	case g != nil && len(g.Legs) > 0:
		var nodes []string
		for _, node := range g.Nodes(len(g.Asked.Bundles)) {
			nodes = append(nodes, cmp.Or(string(node), "-"))
		}
		return strings.Join(nodes, " ")
	case c.leases[name] != nil:
		return string(c.leases[name].Node)
	}
	return "waits"
}

// expect takes claims such as "trial: a b" and "report: waits".
func (c *cluster) expect(claims ...string) {
	c.Helper()
	c.settle()
	for _, claim := range claims {
		if name, want, _ := strings.Cut(claim, ": "); c.at(name) != want {
			c.Fatalf("%s: %s, want %s", name, c.at(name), want)
		}
	}
}

func (c *cluster) expectFailure(name, text string) {
	c.Helper()
	c.expect(name + ": ended")
	why := c.ended[name].Message
	if a := c.actors[name]; a != nil {
		why = a.Death.Message
	} else if g := c.groups[name]; g != nil {
		why = g.Failure
	}
	if !strings.Contains(why, text) {
		c.Fatalf("%s ended with %q, which lacks %q", name, why, text)
	}
}

func (c *cluster) expectNotice(job, text string) {
	c.Helper()
	if !slices.ContainsFunc(c.notices, func(n scheduler.Notice) bool {
		return slices.Contains(n.Jobs, id.Job(job)) && strings.Contains(n.Text, text)
	}) {
		c.Fatalf("%s was not told %q, but %v", job, text, c.notices)
	}
}

func (c *cluster) assert(holds bool, otherwise string, args ...any) {
	if !holds {
		c.Helper()
		c.Fatalf(otherwise, args...)
	}
}
