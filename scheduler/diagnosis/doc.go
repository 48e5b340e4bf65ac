// Package diagnosis says why work is not running, what would let it run, and
// when it should be failed instead.
//
// Everything is a function of [Facts], which never change, so it can run beside
// the scheduler and in virtual time. An [Analysis] answers questions about one
// moment; a [Watch] follows a cluster, and decides whom to tell and what to fail.
//
// # Verdicts
//
// A verdict comes from the code that places work, asked about other clusters than
// the live one:
//
//	it fits once all tasks have ended    waiting
//	it fits the cluster when empty       blocked
//	it fits nodes that are yet to come   waiting
//	otherwise                            infeasible
//
// Only a proof makes work infeasible; a search that gave up does not. Every
// suggested change has been tried in the same way.
//
// # Cost
//
// Equal requests are judged once, on an index that is built at most once for each
// of those clusters. Putting a verdict into words visits every node, so it is done
// for a bounded number of requests.
package diagnosis
