// Package scenario describes a cluster, its work, its faults and what is expected
// of them, for package sim to play.
//
// A scenario is read from YAML or JSON, or made from a trace. One that is returned
// without an error can be played: its names resolve and its work can be ordered.
// Every mistake in a file is a [*yamlfile.Error].
package scenario

import (
	"math"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

// Never is the duration of what has no end.
const Never time.Duration = math.MaxInt64

// Limits on one scenario.
const (
	// MaxItems bounds the tasks, actors and bundles.
	MaxItems = 5_000_000
	// MaxTime bounds every time that is stated.
	MaxTime = 10 * 365 * 24 * time.Hour
)

// Scenario is all that a run depends on.
type Scenario struct {
	Base
	Jobs   []Job
	Work   []*Work
	Faults []Fault
	Expect []Expectation

	Seed uint64
	// Until ends the run even if more could happen.
	Until time.Duration
	// ReserveGPUNodes is the daemon's --gpu-nodes=reserved.
	ReserveGPUNodes bool
	// EarlyExit has the daemon's --infeasible-after, if that is stated.
	EarlyExit *diagnosis.Settings
}

// Base is the cluster that work arrives at.
type Base struct {
	// Cluster has the node types. Unless Nodes is set, Count of each are up.
	resources.Cluster
	// Nodes, if set, are those that are up at the start.
	Nodes []scheduler.Node
	// Present is the work that the cluster has already, the oldest first.
	Present []*Work
}

// Job is a driver.
type Job struct {
	Name string
	// Node is where the driver runs; the default is the head node, or else one that
	// has no resources and is not in the scenario.
	Node      string
	EarlyExit bool
}

// Work is Count equal tasks, actors or groups. Each of those is an item.
type Work struct {
	Name string
	// Numbered says that the items are called Name-0, Name-1 and so on.
	Numbered bool
	Kind     scheduler.Kind
	Count    int
	Job      string

	Request resources.Request      // of a task or an actor
	Group   resources.GroupRequest // of a group
	// PlacedOn is the node of work that is present, or of each of its bundles.
	PlacedOn []string

	// Item i arrives at At + i×Every, or when its links allow if that is later.
	At, Every time.Duration
	// Each item runs for a time drawn between Runs and RunsUpTo.
	Runs, RunsUpTo time.Duration
	Patience       time.Duration
	// Restarts is how often a task or an actor starts again on losing its node.
	Restarts int
	Links    []Link
}

// newWork returns one item that arrives at once, and never ends or gives up.
func newWork(name string, kind scheduler.Kind) *Work {
	return &Work{Name: name, Kind: kind, Count: 1, Runs: Never, RunsUpTo: Never, Patience: Never, Restarts: math.MaxInt}
}

// Ordinary reports whether the work is tasks that raylets place by themselves.
func (w *Work) Ordinary() bool { return w.Kind == scheduler.TaskKind && !w.Request.Where.HasRules() }

// ItemName returns what the ith item is called.
func (w *Work) ItemName(i int) string {
	if !w.Numbered {
		return w.Name
	}
	return resources.Numbered(w.Name, i)
}

// Items is some consecutive items of one piece of work.
type Items struct {
	Work         *Work
	First, Count int
}

// Relation is how work depends on other work.
type Relation uint8

// The relations.
const (
	Inside  Relation = iota // runs in that group
	ChildOf                 // is submitted by it, once it has started
	After                   // is submitted once it has finished
	Awaits                  // does not finish until it has ended
)

// Link ties each item of some work to all of some other items or, if Paired, to
// its own share of them.
type Link struct {
	Relation Relation
	To       Items
	Paired   bool
}

// Action is what a fault does.
type Action uint8

// The actions.
const (
	KillNode Action = iota
	DrainNode
	AddNodes
)

// Fault is something that happens to the cluster.
type Fault struct {
	At     time.Duration
	Action Action
	// Name is a node's or, for AddNodes, that of the type of which Count are added.
	Name  string
	Count int
}

// The states of work that has no verdict.
const (
	Finished = "finished"
	Running  = "running"
	GaveUp   = "gave_up"
)

// States are all that work can be in at the end of a run, the gravest last.
var States = []string{Finished, Running, GaveUp, string(diagnosis.Waiting), string(diagnosis.Blocked), string(diagnosis.Infeasible)}

// Expectation is something that must be true of a run. It is about Items, a
// NodeType or a Notice; what is left empty, or Never, is not checked.
type Expectation struct {
	Line int

	Items Items
	// Count of the items are as follows; or all of them, if it is negative.
	Count            int
	State            string
	ReasonCode, Says string
	// Nodes are, in any order, those of the items. OnType is the type of each.
	Nodes       []string
	OnType      string
	WaitsAtMost time.Duration

	NodeType string
	// NodesAtEnd is not checked if it is negative.
	NodesAtEnd     int
	NodeTimeAtMost time.Duration

	// Notice is a part of something that a driver is told.
	Notice string
}
