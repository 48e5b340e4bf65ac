package integration_test

import (
	"testing"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/proto/apipb"
	"github.com/raysched/raysched/resources"
)

func TestStatusAndWhySayWhichNodesAreNeeded(t *testing.T) {
	t.Parallel()
	gpu := integration.Amounts{"CPU": 1, "GPU": 1}
	types := []resources.NodeType{{Name: "gpu", Count: 1, Max: 8, Resources: gpu.Vector()}}
	c := integration.Start(t, integration.NodeTypes(types...), integration.Daemon(func(c *gcs.Config) { c.Diagnosis.Cluster.Types = types }))
	c.Job().Group("trainer", integration.Bundles(resources.Pack, gpu, gpu, gpu))
	why, err := apipb.NewSchedulerClient(c.Client.Conn()).Why(c.Context(), &apipb.WhyRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, needed := range [][]*apipb.NodeCount{why.NodesNeeded, c.Status().NodesNeeded} {
		if len(needed) != 1 || needed[0].Type != "gpu" || needed[0].Count != 2 {
			t.Errorf("needs %v, want 2 of type gpu", needed)
		}
	}
}
