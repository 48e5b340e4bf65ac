package taskevents

// state is how far an attempt has come, as an index into states.
type state int

// The states at which something changes for us.
const (
	awaitingNode state = 2
	submitted    state = 5
	finished     state = 12
	failed       state = 13
)

// states are Ray's, in the order in which a task passes them.
var states = [...]struct {
	number int32
	name   string
}{
	{0, "NIL"},
	{1, "PENDING_ARGS_AVAIL"},
	awaitingNode: {2, "PENDING_NODE_ASSIGNMENT"},
	{3, "PENDING_OBJ_STORE_MEM_AVAIL"},
	{4, "PENDING_ARGS_FETCH"},
	submitted: {5, "SUBMITTED_TO_WORKER"},
	{6, "PENDING_ACTOR_TASK_ARGS_FETCH"},
	{7, "PENDING_ACTOR_TASK_ORDERING_OR_CONCURRENCY"},
	{13, "GETTING_AND_PINNING_ARGS"},
	{8, "RUNNING"},
	{9, "RUNNING_IN_RAY_GET"},
	{10, "RUNNING_IN_RAY_WAIT"},
	finished: {11, "FINISHED"},
	failed:   {12, "FAILED"},
}

// stateOf reads Ray's number for a state, and takes an unknown one for NIL.
func stateOf(number int32) state {
	for s, known := range states {
		if known.number == number {
			return state(s)
		}
	}
	return 0
}
