package sim_test

import (
	"slices"
	"testing"

	"github.com/raysched/raysched/gcs/stock"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/integration/scenario"
	"github.com/raysched/raysched/integration/sim"
	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/clusterfile"
)

func TestVirtualTimeAndALiveDaemonAgree(t *testing.T) {
	shared := scenario.Base{Cluster: must(clusterfile.Load("testdata/agree/cluster.yaml"))(t)}
	for path, base := range map[string]scenario.Base{
		"agree/tasks.yaml": shared, "agree/groups.yaml": shared, "agree/selectors.yaml": shared, "over-time.yaml": {},
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			s := must(scenario.Load("testdata/"+path, base))(t)
			virtual := must(sim.Run(t.Context(), s, sim.Options{}))(t)
			expectOK(t, virtual)
			live := must(sim.RunLive(t.Context(), s, sim.Target{Addresses: integration.Start(t).Addresses(), Speed: 60}, sim.Options{}))(t)
			expectOK(t, live)
			for i, v := range virtual.Work {
				if l := live.Work[i]; l.State != v.State || !slices.Equal(l.Nodes, v.Nodes) {
					t.Errorf("%s is %s on %q in virtual time, but %s on %q live", v.Name, v.State, v.Nodes, l.State, l.Nodes)
				}
			}
		})
	}
}

func TestALiveClusterIsAStartingState(t *testing.T) {
	t.Parallel()
	gpu := integration.Amounts{"CPU": 2, "GPU": 1}
	c := integration.Start(t, integration.Nodes("gpu", 2, gpu))
	job := c.Job()
	trainer := job.Group("trainer", integration.Bundles(resources.Pack, gpu))
	home := trainer.AwaitRunning()[0]
	job.Actor("worker", trainer.Inside(gpu)).AwaitRunning()
	job.Group("large", integration.Bundles(resources.Pack, gpu, gpu))
	c.AwaitCleanBooks()

	facts, _, err := stock.Read(c.Context(), c.Client.Conn())
	if err != nil {
		t.Fatal(err)
	}
	s := must(scenario.Parse("what-if.yaml", []byte(`
work:
  - {name: extra, kind: actor, count: 2, resources: {GPU: 1}}
  - {name: inside, group: trainer}
expect:
  - {work: worker, state: running, nodes: [`+home+`]}
  - {work: large, state: blocked}
  - {work: extra-0, state: running}
  - {work: extra-1, state: blocked, says: group trainer}
  - {work: inside, state: blocked, reason_code: bundle-full}`), scenario.FromFacts(facts)))(t)
	expectOK(t, must(sim.Run(t.Context(), s, sim.Options{}))(t))
}
