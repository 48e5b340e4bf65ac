// Package sim plays a scenario, in virtual time or against a live daemon.
//
// [Run] drives the daemon's own scheduler and diagnosis, with a model in place of
// the raylets. It is deterministic, and ends by itself once nothing more can change.
//
// # The model
//
// raysched places actors, groups, tasks with a raysched/ selector, and tasks that
// no node could hold. Other tasks go where stock raylets would put them: by Ray's
// hybrid policy from the driver's node, on nodes without GPUs first, and in
// ignorance of priorities and of the room held for waiting groups. The scheduler
// learns of those only as use in the nodes' views. When room frees, the raylets'
// own queues have it first.
//
// # What it leaves out
//
// Calls, views and the start of a worker take no time, and a dead node is noticed
// at once. Raylets know each other's room exactly, down to the device, and share
// one queue, in which the oldest task that fits goes first. There are no objects,
// so no task follows its arguments and none is run again to rebuild one. Drivers
// never end, and work does not end with its parent. Nodes are launched by package
// scaling, which plans better than Ray's autoscaler, and no launch fails.
//
// Watching the queue and planning nodes visit the whole cluster. In a very large
// run they are done less often, so notices, failures and launches may come late.
package sim
