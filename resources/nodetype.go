package resources

import (
	"maps"
	"slices"
	"time"
)

// NodeType describes nodes that a cluster has or can launch.
type NodeType struct {
	Name string
	// Resources and Labels are what the type declares. A real node may have
	// more, unless Complete is set.
	Resources Vector
	Labels    Labels
	// StartLabels are further labels that the type's nodes carry once they are
	// up. Ray's autoscaler does not see them, so it launches no node for them.
	StartLabels Labels
	// Absent names resources that the type is known to lack, such as a
	// declared "CPU: 0", which a vector cannot hold.
	Absent []string
	// Complete says that the type's nodes have nothing that is not declared.
	Complete bool

	// Count nodes are up at the start; an autoscaler keeps between Min and Max.
	Count, Min, Max int
	// Boot is how long a node takes to join, and IdleTimeout how long an idle
	// one is kept.
	Boot, IdleTimeout time.Duration
	// Head marks the type of Ray's head node.
	Head bool
}

// NodeName returns the name of the type's nth node, counted from zero.
func (t NodeType) NodeName(n int) string { return Numbered(t.Name, n) }

// Scales reports whether an autoscaler looks after the type's nodes, and so replaces
// those that are lost.
func (t NodeType) Scales() bool { return t.Max > t.Min || t.Boot > 0 }

// NodeLabels returns the labels of a node of this type, in a new map.
func (t NodeType) NodeLabels() Labels {
	labels := make(Labels, len(t.StartLabels)+len(t.Labels))
	maps.Copy(labels, t.StartLabels)
	maps.Copy(labels, t.Labels)
	return labels
}

// Knows reports whether Resources tells how much of a resource the type's nodes
// have, be it none. A type that states its CPUs is taken to state its
// accelerators too; whatever else it leaves out, a node may turn out to have.
func (t NodeType) Knows(resource string) bool {
	return t.Complete || t.declares(resource) || IsAccelerator(resource) && t.declares(CPU)
}

func (t NodeType) declares(resource string) bool {
	return t.Resources.Get(resource) > 0 || slices.Contains(t.Absent, resource)
}

// Cluster is what a cluster file says.
type Cluster struct {
	Types []NodeType
	// MaxWorkers bounds the nodes of all types but the head's; zero is no bound.
	MaxWorkers int
}
