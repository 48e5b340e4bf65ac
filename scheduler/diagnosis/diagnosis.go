package diagnosis

import (
	"strings"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/scheduler"
)

// Diagnosis is how some equal work stands, and why. All its text is printable.
type Diagnosis struct {
	// Work is the oldest of Count equal requests, and has stood so since Since.
	Work  *scheduler.Work
	Count int
	Since time.Time

	Verdict Verdict
	Reason  Reason
	// Asks is the request in words, and Cause a sentence on what is in its way.
	Asks, Cause string
	// Nodes sorts the cluster's nodes by why they do not take the work; for a
	// group, its hardest bundle.
	Nodes []Tally
	// Holders have the room that the work needs, the largest first. OtherHolders
	// counts those that are left out.
	Holders      []Holder
	OtherHolders int
	// Changes would each let the work run.
	Changes []Change

	// Fate says of infeasible work whether and when it is failed. FailsAt is zero
	// if, as things stand, it never is.
	Fate    string
	FailsAt time.Time
}

// Tally is a number of nodes of which one thing is true.
type Tally struct {
	Nodes int
	Why   string // such as "with no GPU"
}

// Holder is a group, or Count actors or tasks of one job and name.
type Holder struct {
	Work  *scheduler.Work
	Count int
	Holds resources.Vector
	Since time.Time
	// Leftover says that the holder's job has finished.
	Leftover bool
}

// Change is one thing that would let work run, at the latest when the tasks now
// running have ended. One of End, Add, Request and Group is set.
type Change struct {
	// Brief is a few words for a headline, and Text the whole advice.
	Brief, Text string
	// Partial says that the change makes the work feasible, but that it would then
	// wait for groups, actors or a node.
	Partial bool

	// End are groups and actors to end.
	End []*scheduler.Work
	// Add are nodes to add: Count of them.
	Add *resources.NodeType
	// Request and Group are what to ask for instead.
	Request *resources.Request
	Group   *resources.GroupRequest
}

// Headline returns the cause and what to do about it.
func (d *Diagnosis) Headline() string {
	if len(d.Changes) == 0 {
		return d.Cause
	}
	briefs := make([]string, len(d.Changes))
	for i, change := range d.Changes {
		briefs[i] = change.Brief
	}
	return d.Cause + " " + capitalized(list(briefs, "or")) + "."
}

// Message returns the paragraph for a driver, an exception or a log.
func (d *Diagnosis) Message() string { return strings.TrimSpace(d.Headline() + " " + d.Fate) }

// Summary is how much work is not running, and why.
type Summary struct {
	Counts map[Verdict]int
	// Diagnoses are those of the gravest and oldest work. Omitted counts the
	// requests that none of them covers.
	Diagnoses []Diagnosis
	Omitted   int
}
