package launch

import "github.com/raysched/raysched/proto/apipb"

// Report is how a run went.
type Report struct {
	// Status is the program's exit status, or 1 if it was ended for being stuck.
	Status int  `json:"exit_status"`
	Stuck  bool `json:"stuck"`

	// Nodes are what became of nodes, and Placed and Waited are in order of first sight.
	Nodes  []Event      `json:"nodes"`
	Placed []*Placement `json:"placed"`
	Waited []*Wait      `json:"waited"`
	// Why is what `raysched why` said at the end of a run that was stuck.
	Why *apipb.WhyReply `json:"-"`
}

// Event is a node's coming or going, some seconds after the program connected.
type Event struct {
	At   float64 `json:"at_seconds"`
	Node string  `json:"node"`
	What string  `json:"what"`
}

// Placement is one group, or all equal tasks or actors of one name.
type Placement struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Group is the name of the group that the work ran in, if any.
	Group     string             `json:"group,omitempty"`
	Resources map[string]float64 `json:"resources,omitempty"`
	// Workers counts, by node, the workers that tasks or actors were given. One worker
	// may run many tasks in turn.
	Workers map[string]int `json:"workers,omitempty"`
	Bundles []Bundle       `json:"bundles,omitempty"`
}

// Bundle is where a part of a group lay.
type Bundle struct {
	Resources map[string]float64 `json:"resources"`
	// Nodes has one name, and one more for each time that the bundle moved.
	Nodes []string `json:"nodes"`
}

// Wait is the gravest verdict on some work, and the longest that any of it waited.
type Wait struct {
	Kind     string  `json:"kind"`
	Name     string  `json:"name"`
	Seconds  float64 `json:"seconds"`
	Verdict  string  `json:"verdict"`
	Reason   string  `json:"reason"`
	Headline string  `json:"headline"`
}
