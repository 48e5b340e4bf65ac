package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
)

// Fault kills or adds one node, some time after the program has connected.
type Fault struct {
	At time.Duration
	// Kill is the name of a node, and Add that of a type. One is set.
	Kill, Add string
}

func typeNamed(c resources.Cluster, name string) int {
	return slices.IndexFunc(c.Types, func(t resources.NodeType) bool { return t.Name == name })
}

// withAdditions raises the types' limits by the nodes that faults add, so that no
// work fails early which one of those will hold.
func withAdditions(c resources.Cluster, faults []Fault) resources.Cluster {
	c.Types = slices.Clone(c.Types)
	for _, fault := range faults {
		if t := typeNamed(c, fault.Add); t >= 0 {
			if c.Types[t].Max++; c.MaxWorkers > 0 {
				c.MaxWorkers++
			}
		}
	}
	return c
}

func checkFaults(c resources.Cluster, faults []Fault) error {
	c = withAdditions(c, faults)
	var types, nodes []string
	for _, t := range c.Types {
		types = append(types, strconv.Quote(t.Name))
		if t.Max > 0 {
			nodes = append(nodes, fmt.Sprintf("%q to %q", t.NodeName(0), t.NodeName(t.Max-1)))
		}
	}
	for _, fault := range faults {
		switch {
		case fault.Add != "" && typeNamed(c, fault.Add) < 0:
			return fmt.Errorf("cannot add a node of type %q: the types are %s", fault.Add, strings.Join(types, ", "))
		case fault.Add == "" && !mayHave(c, fault.Kill):
			return fmt.Errorf("cannot kill node %q: the nodes are %s", fault.Kill, cmp.Or(strings.Join(nodes, ", "), "none"))
		}
	}
	return nil
}

func mayHave(c resources.Cluster, node string) bool {
	stem, n, numbered := resources.CutNumber(node)
	return numbered && slices.ContainsFunc(c.Types, func(t resources.NodeType) bool {
		return t.Name == stem && (n < t.Max || t.Scales()) // one that scales numbers on as it replaces nodes
	})
}

// strike carries out a fault, and says what came of it.
func (c *cluster) strike(ctx context.Context, types resources.Cluster, fault Fault) (Event, error) {
	if fault.Add != "" {
		added, err := c.fleet.Add(ctx, types.Types[typeNamed(types, fault.Add)], 1)
		if err != nil {
			return Event{}, err
		}
		return Event{Node: added[0].Name(), What: "added"}, nil
	}
	node := c.fleet.Node(fault.Kill)
	if node == nil || !node.Alive() {
		return Event{Node: fault.Kill, What: "not killed, as it was not up"}, nil
	}
	return Event{Node: fault.Kill, What: "killed"}, c.kill(ctx, node)
}

// kill tells the daemon first. Otherwise the lending raylet, which lives on, would
// report the node's workers dead before the node.
func (c *cluster) kill(ctx context.Context, node *raylet.Node) error {
	defer node.Kill()
	_, err := raypb.NewNodeInfoGcsServiceClient(c.client.Conn()).UnregisterNode(ctx, &raypb.UnregisterNodeRequest{
		NodeId:        []byte(node.ID()),
		NodeDeathInfo: &raypb.NodeDeathInfo{Reason: raypb.NodeDeathInfo_UNEXPECTED_TERMINATION, ReasonMessage: "killed by raysched run"},
	})
	return err
}
