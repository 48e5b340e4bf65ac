package diagnosis

// Verdict is how work stands.
type Verdict string

// Work that is not running has one of the first three verdicts. The others answer
// a question about work by name.
const (
	Waiting    Verdict = "waiting"    // it fits once tasks end, or a node is on its way
	Blocked    Verdict = "blocked"    // groups or actors, which need never end, hold the room
	Infeasible Verdict = "infeasible" // no node and no node type could hold it

	Placed Verdict = "running"
	Ended  Verdict = "ended"
	Failed Verdict = "failed"
)

// Verdicts are those of work that is not running, the gravest first.
var Verdicts = [...]Verdict{Infeasible, Blocked, Waiting}

// Stuck reports whether work will not run unless somebody acts.
func (v Verdict) Stuck() bool { return v == Blocked || v == Infeasible || v == Failed }

// Reason is the stable code of a verdict's cause.
type Reason string

// UnderWay reports whether the reason is a step in starting work, not a want of room.
func (r Reason) UnderWay() bool { return r == Arguments || r == Starting || r == WorkerStarting }

// Why work is waiting.
const (
	Starting          Reason = "starting"
	Busy              Reason = "busy"
	HeldForGroup      Reason = "held-for-group"
	NodeUnreachable   Reason = "node-unreachable"
	NodeComing        Reason = "node-coming"
	NodeNotUp         Reason = "node-not-up"
	AutoscalerPending Reason = "autoscaler-pending"
	Searching         Reason = "searching"
	Arguments         Reason = "arguments"
	WorkerStarting    Reason = "worker-starting"
	BundleBusy        Reason = "bundle-busy"
	// GroupNotReady goes with whichever verdict the group has.
	GroupNotReady Reason = "group-not-ready"
)

// Why work is blocked.
const (
	Reserved      Reason = "reserved"
	OwnGroup      Reason = "own-group"
	NestedGroup   Reason = "nested-group"
	LeftoverGroup Reason = "leftover-group"
	Slivers       Reason = "slivers"
	Apart         Reason = "apart"
	Together      Reason = "together"
	BundleFull    Reason = "bundle-full"
)

// Why work is infeasible.
const (
	NoNodes          Reason = "no-nodes"
	MissingResource  Reason = "missing-resource"
	TooLarge         Reason = "too-large"
	Label            Reason = "label"
	Hardware         Reason = "hardware"
	GPUNodesReserved Reason = "gpu-nodes-reserved"
	Combination      Reason = "combination"
	Draining         Reason = "draining"
	ClusterTooSmall  Reason = "cluster-too-small"
	Strategy         Reason = "strategy"
	Topology         Reason = "topology"
	Packing          Reason = "packing"
	// No new node cures these three.
	LargerThanBundle Reason = "larger-than-bundle"
	GroupRemoved     Reason = "group-removed"
	Unplaceable      Reason = "unplaceable"
)
