package metrics_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

type amounts = integration.Amounts

// busyCluster has two nodes: one in a partly used group, and one whose GPUs an actor
// strands. A task is blocked. All that users name begins with "secret".
func busyCluster(t *testing.T) *integration.Cluster {
	c := integration.Start(t,
		integration.Nodes("secret", 2, amounts{"CPU": 4, "GPU": 2, "memory": 1 << 30, "secret-resource": 1}),
		integration.Daemon(func(c *gcs.Config) { c.HTTP = "127.0.0.1:0" }))
	job := c.Job()
	group := job.Group("secret-group", integration.Bundles(resources.Pack, amounts{"CPU": 4, "GPU": 2}))
	job.Actor("secret-inside", group.Inside(amounts{"CPU": 1, "GPU": 0.5})).AwaitRunning()
	job.Actor("secret-outside", integration.Needs(amounts{"CPU": 4})).AwaitRunning()
	job.Task("secret-task", integration.Needs(amounts{"CPU": 1}))
	return c
}

func get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func httpAddress(c *integration.Cluster) string { return c.Replicas()[0].Daemon().HTTPAddress() }

func TestSeriesDescribeTheCluster(t *testing.T) {
	t.Parallel()
	c := busyCluster(t)
	session := regexp.MustCompile(`"session_[^"]+"`)
	var text string
	c.Await(func() (err error) {
		if text, err = get("http://" + httpAddress(c) + "/metrics"); err != nil {
			return err
		}
		text = session.ReplaceAllString(text, "S")
		for _, line := range []string{
			`raysched_resources{resource="GPU",state="used"} 0.5`,
			`raysched_resources{resource="GPU",state="reserved_idle"} 1.5`,
			`raysched_resources{resource="GPU",state="free"} 2`,
			`raysched_stranded_gpus 2`,
			`raysched_not_running{verdict="blocked"} 1`,
			`raysched_replicas{role="leader"} 1`,
			`raysched_ready 1`,
			`raysched_grpc_seconds_count{method="CreatePlacementGroup"} 1`,
			`ray_actors{Component="gcs_server",SessionName=S,Source="gcs",State="ALIVE"} 2`,
			`ray_placement_groups{Component="gcs_server",SessionName=S,Source="gcs",State="CREATED"} 1`,
			`ray_running_jobs{Component="gcs_server",SessionName=S} 1`,
		} {
			if !strings.Contains(text, "\n"+line+"\n") {
				return fmt.Errorf("no line %s in\n%s", line, text)
			}
		}
		return nil
	})
	if strings.Contains(text, "secret") {
		t.Errorf("a user's name is in a label:\n%s", text)
	}
}
