package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/raylet"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
)

// rayletPatience bounds the wait for a GCS, at the start and when leaving.
const rayletPatience = 10 * time.Second

func newRayletsCommand() *cobra.Command {
	var flags clientFlags
	var file string
	command := &cobra.Command{
		Use:     "raylets --cluster FILE",
		Short:   "Join synthetic nodes to any GCS, until interrupted",
		Example: "  raysched raylets --cluster examples/one-cpu-short.yaml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if file == "" {
				return errors.New("pass --cluster, a file that describes the nodes")
			}
			cluster, err := clusterfile.Load(file)
			if err != nil {
				return err
			}
			return runRaylets(command.Context(), command.OutOrStdout(), flags, cluster.Types)
		},
	}
	flags.register(command)
	command.Flags().StringVar(&file, "cluster", "", "a KubeRay RayCluster, a cluster-launcher config or a scenario")
	return command
}

func runRaylets(ctx context.Context, out io.Writer, flags clientFlags, types []resources.NodeType) error {
	security, err := transport.FromEnvironment()
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, rayletPatience)
	defer cancel()
	fleet, err := raylet.Start(starting, raylet.Config{Addresses: strings.Split(flags.address, ","), Security: security})
	if err != nil {
		return err
	}
	defer fleet.Close()
	for _, nodeType := range types {
		if _, err := fleet.Add(ctx, nodeType, nodeType.Count); err != nil {
			return err
		}
	}
	nodes := fleet.Nodes()
	if len(nodes) == 0 {
		return errors.New("the cluster file has no nodes up at the start: give a node type a count")
	}
	if err := printRaylets(out, flags, nodes); err != nil {
		return err
	}
	for _, n := range nodes {
		select {
		case <-n.Done():
		case <-ctx.Done():
			leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), rayletPatience)
			defer cancel()
			return fleet.Stop(leaving)
		}
	}
	return fmt.Errorf("no node is left; of %q: %w", nodes[0].Name(), nodes[0].Err())
}

func printRaylets(out io.Writer, flags clientFlags, nodes []*raylet.Node) error {
	if !flags.json {
		_, err := fmt.Fprintf(out, "%s joined %s; interrupt to stop\n", plural(len(nodes), "synthetic node"), flags.address)
		return err
	}
	type joined struct {
		Name    string `json:"name"`
		ID      string `json:"id"`
		Address string `json:"address"`
	}
	list := make([]joined, len(nodes))
	for i, n := range nodes {
		list[i] = joined{n.Name(), n.ID().String(), n.Address()}
	}
	return printJSON(out, map[string]any{"nodes": list})
}
