// Package policy turns what users ask for into questions for package placer. It
// is where Ray's strategies, fallbacks and the raysched/ selectors get their
// meaning.
//
// The scheduler places work on a [Board] of the live cluster. Diagnosis and
// planning put the same questions to boards of other clusters: the empty one, the
// one in which all tasks have ended, the one that an autoscaler could launch.
package policy

import (
	"maps"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/id"
	"github.com/raysched/raysched/scheduler/placer"
)

// Config holds the settings that bear on where work may go.
type Config struct {
	Placer placer.Config
	// ReserveGPUNodes keeps work that asks for no accelerator off the nodes that
	// have one, which is otherwise only a preference.
	ReserveGPUNodes bool
}

// DefaultConfig returns the daemon's default settings.
func DefaultConfig() Config { return Config{Placer: placer.DefaultConfig()} }

// Board is a cluster's nodes, and who stands on them under which names.
type Board struct {
	config   Config
	cluster  *placer.Cluster
	nodes    map[id.Node]*placer.Node
	draining map[*placer.Node]bool
	closed   map[*placer.Node]bool
	keys     labelKeys
	circles  map[Circle]*circle
}

// NewBoard returns a board without nodes.
func NewBoard(config Config) *Board {
	return &Board{
		config:   config,
		cluster:  placer.New(config.Placer),
		nodes:    map[id.Node]*placer.Node{},
		draining: map[*placer.Node]bool{},
		closed:   map[*placer.Node]bool{},
		keys:     labelKeys{},
		circles:  map[Circle]*circle{},
	}
}

// NewBoardOf returns a board with some nodes.
func NewBoardOf(config Config, nodes []*placer.Node) *Board {
	b := NewBoard(config)
	b.nodes = make(map[id.Node]*placer.Node, len(nodes))
	for _, n := range nodes {
		b.Add(n)
	}
	return b
}

// NodeLabels returns labels with the one that names the node, which every node
// on a board must carry.
func NodeLabels(node id.Node, labels resources.Labels) resources.Labels {
	if name := node.String(); labels[resources.LabelNodeID] != name {
		own := resources.Labels{}
		maps.Copy(own, labels)
		own[resources.LabelNodeID] = name
		return own
	}
	return labels
}

// Add puts a node on the board.
func (b *Board) Add(n *placer.Node) {
	b.nodes[n.ID] = n
	b.cluster.Add(n)
	b.keys.count(n.Labels, +1)
}

// Remove takes off a node that all tenants have left.
func (b *Board) Remove(n *placer.Node) {
	delete(b.nodes, n.ID)
	delete(b.draining, n)
	delete(b.closed, n)
	b.cluster.Remove(n)
	b.keys.count(n.Labels, -1)
}

// Resize changes a node's totals.
func (b *Board) Resize(n *placer.Node, total resources.Vector) {
	var inhabited []*circle
	for _, c := range b.circles {
		if c.nodes.Has(n) {
			c.nodes.Remove(n)
			inhabited = append(inhabited, c)
		}
	}
	b.cluster.Remove(n)
	n.Total = total
	b.cluster.Add(n)
	b.cluster.SetOpen(n, b.Open(n))
	for _, c := range inhabited {
		c.nodes.Add(n)
	}
}

// Node returns the node with that id, or nil.
func (b *Board) Node(node id.Node) *placer.Node { return b.nodes[node] }

// Changed notes that n.Free has changed.
func (b *Board) Changed(n *placer.Node) { b.cluster.Changed(n) }

// Drain stops a node from ever taking work again.
func (b *Board) Drain(n *placer.Node) {
	b.draining[n] = true
	b.cluster.SetOpen(n, false)
}

// Draining reports whether [Board.Drain] was called on n.
func (b *Board) Draining(n *placer.Node) bool { return b.draining[n] }

// SetClosed stops a node from taking work for a while, or ends that.
func (b *Board) SetClosed(n *placer.Node, closed bool) {
	if closed {
		b.closed[n] = true
	} else {
		delete(b.closed, n)
	}
	b.cluster.SetOpen(n, b.Open(n))
}

// Open reports whether a node takes work now.
func (b *Board) Open(n *placer.Node) bool { return !b.draining[n] && !b.closed[n] }

// Observe teaches the packing policy of one arriving task, actor or bundle.
func (b *Board) Observe(need resources.Vector, where resources.Where) {
	b.cluster.Observe(placer.Ask{Need: need, Selector: where.Selector, Hardware: where.Hardware})
}

// Hardware returns the nodes that work may use. accelerators is how many the
// work asks for; for a bundle, how many its whole group does.
func (c Config) Hardware(where resources.Where, accelerators resources.Quantity) resources.Hardware {
	if c.ReserveGPUNodes && where.Hardware == resources.AnyHardware && accelerators == 0 {
		return resources.WithoutAccelerators
	}
	return where.Hardware
}
