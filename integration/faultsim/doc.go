// Package faultsim runs the scheduler's core against raylets' books, in virtual
// time and under faults. A seed decides everything, so a run can be replayed:
//
//	go test ./integration/faultsim -run TestSeeds -first 4711 -seeds 1 -effects
//
// It plays the daemon's part as the daemon does: a step's records go through the
// real rows into the real store, and its other effects wait until they are there.
//
// A run has three parts. In the storm, users come and go while calls are lost,
// delayed and repeated, nodes and workers die, and leaders change; the checks in
// safety.go must hold throughout. In the calm, those in settled.go must come to
// hold. Then all work is ended, and nothing may be left.
//
// # What is excused
//
// Raylets cannot tell a stale call from a current one, so a group that such a
// call has touched may be wrong until the calm. A worker that a stale request has
// leased is recalled by the leader that gave that request up; if that leader goes
// first, the worker idles until its owner ends.
//
// Raft, gRPC, sinks and workers that lend their CPU are not simulated.
package faultsim
