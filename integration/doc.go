// Package integration runs a raysched cluster inside a Go test: real daemons and
// synthetic nodes, over real gRPC on loopback, with no Python and no GPUs.
//
//	func TestTrainerFits(t *testing.T) {
//		c := integration.Start(t, integration.Nodes("gpu", 2, integration.Amounts{"CPU": 8, "GPU": 1}))
//		worker := integration.Amounts{"CPU": 4, "GPU": 1}
//		trainer := c.Job().Group("trainer", integration.Bundles(resources.Pack, worker, worker))
//		trainer.AwaitRunningOn("gpu-0", "gpu-1")
//	}
//
// Methods return no errors: they fail the test, so call them from its goroutine.
// Those named Await wait for a condition, up to the cluster's [Patience]. Outside
// a test, [Run] returns the first failure as an error.
//
// For finer control, [Cluster.Client] and [Job.Job] are the driver of package
// client, and [Cluster.Fleet] has the nodes of package raylet, with their faults.
package integration
