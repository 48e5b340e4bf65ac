// Package placer decides where work goes: it indexes nodes by what they have
// free and applies the placement policies. It knows nothing of queues, owners
// or raylets, and deciding changes no pool: the caller takes what it was shown.
//
// Every node has a slot, and 64 slots make a block. The index says exactly
// which nodes of a block admit and hold a request, as one machine word, so a
// decision misses no node yet looks at only a bounded number of them. Nothing
// is kept per request, and memory is linear in the nodes' resources and labels.
//
// The same calls with the same [Config] give the same answers. A [Cluster] is
// for one goroutine at a time.
package placer
