// Package placementgroup reserves a group's bundles on raylets by two-phase
// commit, and keeps track of them through node loss, repair and removal.
//
// A [Reservation] is a state machine without I/O. Each event returns the
// [Actions] that follow from it. The caller's side of the contract is short:
//
//  1. If the actions say Log, store the [Record] durably before making any call
//     that is not marked Unlogged.
//  2. Repeat a commit or a cancel until the raylet answers or its node is lost.
//
// In return, the stored record always names every node that could hold a bundle
// of the group, and every call follows from a stored record. Whichever step a
// leader dies at, the next one calls [Restore], which repeats the calls that may
// be outstanding. Raylets treat each of them as idempotent.
//
// A group on one node needs no stored decision: its stored prepare stands for one,
// as the next leader repeats that until it is answered, and then commits.
//
// Package solver chooses the nodes.
package placementgroup
