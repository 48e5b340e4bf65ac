package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/raysched/raysched/resources"
)

// nodeCPUs is the size of every synthetic node.
const nodeCPUs = 64

var nodeType = resources.NodeType{Name: "bench", Resources: cpus(nodeCPUs)}

// Size is how large a workload is. Each reads the fields that it needs.
type Size struct {
	Nodes int `json:"nodes"`
	// Readers, if positive, is how many of the nodes read every broadcast.
	Readers int `json:"readers,omitempty"`
	// Clients each have a job, and a connection of their own unless Connections
	// is positive.
	Clients     int `json:"clients"`
	Connections int `json:"connections,omitempty"`

	Bundles  int                `json:"bundles,omitempty"`
	Strategy resources.Strategy `json:"-"`
	// Count is how many groups are queued, or how many groups or actors are made
	// for each node.
	Count int `json:"count,omitempty"`
	// Replicas is how many processes raysched runs as; zero is one.
	Replicas int `json:"replicas,omitempty"`
}

func (w Workload) check() error {
	s := w.Size
	switch {
	case s.Clients < 1:
		return errors.New("there must be at least one client")
	case min(s.Nodes, s.Readers, s.Connections, s.Bundles, s.Count, s.Replicas) < 0:
		return errors.New("a size cannot be negative")
	case s.Nodes == 0 && !w.nodeless:
		return errors.New("there must be at least one node")
	case w.nodeless:
	case s.Bundles > s.Nodes*nodeCPUs, s.Strategy == resources.StrictSpread && s.Bundles > s.Nodes, s.Strategy == resources.StrictPack && s.Bundles > nodeCPUs:
		return fmt.Errorf("a %s group of %d bundles does not fit %d nodes of %d CPUs", s.Strategy, s.Bundles, s.Nodes, nodeCPUs)
	}
	return nil
}

// Workload is one kind of load, at a size that may be changed.
type Workload struct {
	Name, About string
	Size        Size
	// RayschedOnly marks what stock Ray has no service, or no memory, for.
	RayschedOnly bool

	play     func(context.Context, *trial) error
	timeout  time.Duration
	nodeless bool // it can do without nodes
}

// Suite returns every workload. The first is the usual one.
func Suite() []Workload {
	const cycle = "create a group, wait for it, remove it"
	const queue = "from a removal until the next queued group is ready"
	return []Workload{
		{Name: "cycle", About: cycle, play: playCycle, Size: Size{Nodes: 1000, Clients: 64, Bundles: 1}},
		{Name: "cycle-pack", About: cycle, play: playCycle, Size: Size{Nodes: 1000, Clients: 64, Bundles: 8}},
		{Name: "cycle-spread", About: cycle, play: playCycle, Size: Size{Nodes: 1000, Clients: 64, Bundles: 8, Strategy: resources.Spread}},
		{Name: "cycle-100", About: cycle, play: playCycle, Size: Size{Nodes: 100, Clients: 64, Bundles: 8}},
		{Name: "cycle-single", About: cycle, play: playCycle, Size: Size{Nodes: 10, Clients: 1, Bundles: 1}},
		{Name: "cycle-replicated", About: cycle, play: playCycle, Size: Size{Nodes: 1000, Clients: 64, Bundles: 1, Replicas: 3}},
		{Name: "fill", About: "fill the nodes to 90% with groups of 8-CPU bundles", play: playFill, Size: Size{Nodes: 1000, Clients: 64, Bundles: 1}},
		{Name: "queue-1k", About: queue, play: playQueue, Size: Size{Nodes: 10, Clients: 64, Bundles: 1, Count: 1000}},
		{Name: "queue-10k", About: queue, play: playQueue, Size: Size{Nodes: 10, Clients: 64, Bundles: 1, Count: 10_000}},
		{Name: "big-group", About: "one group, until it is ready", play: playBigGroup, Size: Size{Nodes: 1000, Clients: 1, Bundles: 1000, Strategy: resources.StrictSpread}},
		{Name: "actors", About: "create 1-CPU actors", play: playActors, Size: Size{Nodes: 1000, Clients: 64, Count: 10}},
		{Name: "join", About: "nodes join, until each has every view", play: playJoin, Size: Size{Nodes: 2000, Clients: 1}},
		{Name: "kv-put", About: "put 256 bytes", play: playPut, Size: Size{Clients: 64}, nodeless: true},
		{Name: "kv-get", About: "get 256 bytes", play: playGet, Size: Size{Clients: 64}, nodeless: true},
		{Name: "leases", About: "lease a worker for a task, return it", play: playLeases, Size: Size{Nodes: 100, Clients: 64}, RayschedOnly: true},
		{
			Name: "capacity", About: "create and keep groups and actors, as many of each", play: playCapacity, timeout: 15 * time.Minute,
			Size: Size{Nodes: 10_000, Readers: 100, Clients: 64, Bundles: 1, Count: 10}, RayschedOnly: true,
		},
	}
}

// Find returns the workload with a name, in any letter case.
func Find(name string) (Workload, error) {
	var names []string
	for _, workload := range Suite() {
		if strings.EqualFold(name, workload.Name) {
			return workload, nil
		}
		names = append(names, workload.Name)
	}
	return Workload{}, fmt.Errorf("unknown workload %q; the valid ones are %s", name, strings.Join(names, ", "))
}

// String describes a size: "1000 nodes, 64 clients, 8 bundles, PACK".
func (s Size) String() string {
	var parts []string
	add := func(count int, noun string) {
		if count > 0 {
			parts = append(parts, english.Plural(count, noun, ""))
		}
	}
	add(s.Nodes, "node")
	if s.Readers < s.Nodes {
		add(s.Readers, "reader")
	}
	add(s.Clients, "client")
	add(s.Connections, "connection")
	add(s.Replicas, "replica")
	if add(s.Bundles, "bundle"); s.Bundles > 1 {
		parts = append(parts, s.Strategy.String())
	}
	if s.Count > 0 {
		parts = append(parts, fmt.Sprintf("count %d", s.Count))
	}
	return strings.Join(parts, ", ")
}

func cpus(count int) resources.Vector {
	return resources.Vector{{Name: resources.CPU, Quantity: resources.Units(count)}}
}

func (s Size) group(bundleCPUs int) resources.GroupRequest {
	return resources.GroupRequest{Strategy: s.Strategy, Bundles: slices.Repeat([]resources.Bundle{{Resources: cpus(bundleCPUs)}}, max(s.Bundles, 1))}
}
