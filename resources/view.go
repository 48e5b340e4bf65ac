package resources

import "github.com/raysched/raysched/resources/id"

// BundleID names one bundle of one group.
type BundleID struct {
	Group id.Group
	Index int
}

// Usage is how much there is, and how much of it is taken, in sums.
type Usage struct {
	Total, Used Vector
}

// View is a raylet's report on itself. It is a little old by the time it is
// read, and knows nothing of devices.
type View struct {
	// Usage counts bundles, prepared or committed, as used in full.
	Usage
	// Bundles are those committed on the node, and what runs inside them.
	Bundles  map[BundleID]BundleUsage
	Draining bool
}

// BundleUsage is the usage inside one bundle.
type BundleUsage struct {
	Usage
	// Occupied says that some work runs there, even if it takes no resources.
	Occupied bool
}
