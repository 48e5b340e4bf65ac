package sim

import (
	"strconv"
	"time"

	"github.com/raysched/raysched/integration/scenario"
)

// Result is what came of a run.
type Result struct {
	// OK says that every expectation held, and that all work ran of which no other
	// state was expected.
	OK    bool    `json:"ok"`
	Ended Seconds `json:"ended_seconds"`
	// Counts is the items by state.
	Counts       map[string]int `json:"counts"`
	Waits        Waits          `json:"waits"`
	Resources    []Usage        `json:"resources"`
	StrandedGPUs Stranded       `json:"stranded_gpus"`
	NodeTypes    []TypeUsage    `json:"node_types"`
	Expectations []Check        `json:"expectations"`
	Notices      []Notice       `json:"notices"`
	Work         []Outcome      `json:"work"`

	// Entries sum up Work for each entry of the scenario.
	Entries []Entry `json:"-"`
	// History has the mean state of the cluster over equal periods.
	History []Sample `json:"-"`
	Nodes   []Life   `json:"-"`
	// Spans are kept only if [Options.Timeline] is set.
	Spans []Span `json:"-"`
}

// Seconds is a time since the start of the run, or a duration.
type Seconds time.Duration

// Never is the time of what did not happen.
const Never = Seconds(never)

// MarshalJSON writes a number of seconds, or null for [Never].
func (s Seconds) MarshalJSON() ([]byte, error) {
	if s == Never {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, time.Duration(s).Seconds(), 'f', -1, 64), nil
}

// Outcome is what became of one task, actor or group.
type Outcome struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// State is finished, running, gave_up or a verdict.
	State string `json:"state"`
	// Nodes are where it last ran, one for each bundle; "" for a lost one.
	Nodes []string `json:"nodes"`
	// Reason explains work that did not run or finish, and ReasonCode is stable.
	Reason     string  `json:"reason"`
	ReasonCode string  `json:"reason_code"`
	Arrived    Seconds `json:"arrived_seconds"`
	Started    Seconds `json:"started_seconds"`
	Ended      Seconds `json:"ended_seconds"`
}

// Ran reports whether the work finished or still runs.
func (o *Outcome) Ran() bool { return o.State == scenario.Finished || o.State == scenario.Running }

// Entry is the outcomes of equal work.
type Entry struct {
	Name, Kind string
	Work       []Outcome
	Counts     map[string]int
	Waits      Waits
}

// Waits are the times from arrival to first start, of the work that started.
type Waits struct {
	Count  int     `json:"count"`
	Mean   Seconds `json:"mean_seconds"`
	Median Seconds `json:"median_seconds"`
	P95    Seconds `json:"p95_seconds"`
	Max    Seconds `json:"max_seconds"`
}

// Usage is how much of a resource work held. A bundle counts in full.
type Usage struct {
	Resource string `json:"resource"`
	// Utilisation is the share held, over all the time that nodes were up.
	Utilisation float64 `json:"utilisation"`
	Peak        float64 `json:"peak"`
	UsedAtEnd   float64 `json:"used_at_end"`
	TotalAtEnd  float64 `json:"total_at_end"`
}

// Stranded are free GPUs on nodes with too little left for even the least of the
// scenario's GPU requests.
type Stranded struct {
	Hours float64 `json:"gpu_hours"`
	Share float64 `json:"share"`
	AtEnd float64 `json:"at_end"`
}

// TypeUsage is the nodes of one type. They cost from their launch.
type TypeUsage struct {
	Name      string  `json:"name"`
	NodeHours float64 `json:"node_hours"`
	Peak      int     `json:"peak"`
	AtEnd     int     `json:"at_end"`
}

// Check is the outcome of an expectation.
type Check struct {
	Line int  `json:"line"`
	Met  bool `json:"met"`
	// Found says what was so instead.
	Found string `json:"found,omitempty"`
}

// Notice is something that drivers were told.
type Notice struct {
	At   Seconds `json:"at_seconds"`
	Text string  `json:"text"`
}

// Sample is the cluster from At until the next sample.
type Sample struct {
	At                       time.Duration
	Used, Total              map[string]float64
	Stranded, Nodes, Waiting float64
}

// Life is the time of one node. Left is the end of the run unless Gone is set.
type Life struct {
	Name, Type             string
	Launched, Joined, Left time.Duration
	Gone                   bool
}

// Span is a stay of some work, or of one bundle, on a node.
type Span struct {
	// Node, Work and Entry are indices into the result's lists.
	Node, Work, Entry int32
	// Share is the largest part of a resource that it kept from others.
	Share    float32
	From, To time.Duration
}
