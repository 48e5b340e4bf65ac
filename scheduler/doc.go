// Package scheduler is raysched's core: it decides where tasks, actors and
// placement groups run, and follows each through its life.
//
// It has no network, clock or goroutines, and one goroutine must own it. The
// owner sets the time, reports events by calling methods, and then calls
// [Scheduler.Step], which places what it can and returns effects:
//
//	s.SetTime(now)
//	s.CreateGroup(group)
//	for _, effect := range s.Step() { … }
//
// The same events, at the same times and with the same seed, give the same
// effects.
//
// # Durability
//
// Some effects are records to store. The owner must store those of one step
// together, after those of earlier steps, and carry out no other effect of the
// step until they are durable. Then the stored records always account for
// whatever a raylet may hold, and [Restore] can carry on from them alone.
//
// # Order
//
// Repairs go first, then higher priority, then earlier arrival. Later work that
// fits may pass, until a group that has waited long starts to hold room. Waiting
// work costs nothing until room is freed that it could use.
//
// Package policy gives meaning to what work asks for, package placer finds the
// nodes, and package diagnosis explains a [Snapshot].
package scheduler
