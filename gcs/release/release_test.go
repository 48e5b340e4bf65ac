package release_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/proto/raypb"
)

func TestCheck(t *testing.T) {
	for versions, want := range map[release.Versions]string{
		{Ray: "2.54.0", Python: "3.11.9"}: "",
		{Ray: "2.54.1", Python: "3.12.0"}: "",
		{Ray: "2.5.4", Python: "3.11.9"}:  `not with Ray "2.5.4"`,
		{Python: "3.11.9"}:                `not with Ray ""`,
		{Ray: "2.54.0", Python: "3.11"}:   "three parts",
	} {
		if err := versions.Check(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", versions, err, want)
		}
	}
}

// join registers a node that has nothing but metrics, and returns its id. It shows its
// versions once it has done all that comes first.
func join(t *testing.T, c *integration.Cluster, ray, python string, first ...func()) []byte {
	shown := make(chan struct{})
	defer close(shown)
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-shown
		fmt.Fprintf(w, "python_info{major=\"3\",version=%q} 1.0\nray_tasks{Component=\"raylet\",Version=%q} 0.0\n", python, ray)
	}))
	t.Cleanup(metrics.Close)
	port := int32(metrics.Listener.Addr().(*net.TCPAddr).Port)
	info := &raypb.GcsNodeInfo{NodeId: fmt.Appendf(nil, "%28d", port), NodeManagerAddress: "127.0.0.1", NodeManagerPort: port, MetricsExportPort: port}
	if _, err := raypb.NewNodeInfoGcsServiceClient(c.Client.Conn()).RegisterNode(c.Context(), &raypb.RegisterNodeRequest{NodeInfo: info}); err != nil {
		t.Fatal(err)
	}
	for _, do := range first {
		do()
	}
	return info.NodeId
}

func awaitPin(c *integration.Cluster, want release.Versions) {
	c.Await(func() error {
		var pinned release.Versions
		metadata, err := c.Client.KV("cluster").Get(c.Context(), "CLUSTER_METADATA")
		if err != nil || json.Unmarshal(metadata, &pinned) != nil || pinned != want {
			return fmt.Errorf("the metadata is %s (%w), want %s", metadata, err, want)
		}
		return nil
	})
}

func TestTheFirstNodeDecidesUntilNoneIsLeft(t *testing.T) {
	c := integration.Start(t)
	node := join(t, c, "2.54.0", "3.11.9")
	awaitPin(c, release.Versions{Ray: "2.54.0", Python: "3.11.9"})
	if _, err := raypb.NewNodeInfoGcsServiceClient(c.Client.Conn()).UnregisterNode(c.Context(), &raypb.UnregisterNodeRequest{NodeId: node}); err != nil {
		t.Fatal(err)
	}
	awaitPin(c, release.Versions{})
	join(t, c, "2.54.1", "3.12.1")
	awaitPin(c, release.Versions{Ray: "2.54.1", Python: "3.12.1"})
}

func TestAProcessThatFollowsTheFirstNodeClosely(t *testing.T) {
	c := integration.Start(t)
	read := make(chan string, 1)
	join(t, c, "2.54.0", "3.11.9", func() {
		go func() {
			metadata, err := c.Client.KV("cluster").Get(c.Context(), "CLUSTER_METADATA")
			read <- fmt.Sprint(string(metadata), err)
		}()
		select {
		case early := <-read:
			t.Fatalf("it read %s before the node had told its versions", early)
		case <-time.After(100 * time.Millisecond):
		}
	})
	if metadata := <-read; !strings.Contains(metadata, "3.11.9") {
		t.Errorf("it read %s", metadata)
	}
}

func TestTheUserMayDecide(t *testing.T) {
	versions := release.Versions{Ray: "2.54.0", Python: "3.10.2"}
	awaitPin(integration.Start(t, integration.Daemon(func(config *gcs.Config) { config.Session.Versions = versions })), versions)
}

func TestAnotherReleaseGetsRaysOwnError(t *testing.T) {
	c := integration.Start(t)
	join(t, c, "2.9.0", "3.11.9")
	awaitPin(c, release.Versions{Ray: release.First, Python: "3.11.9"})
}

func TestANodeThatSlippedInIsRemoved(t *testing.T) {
	c := integration.Start(t)
	join(t, c, "2.54.0", "3.10.2", func() {
		join(t, c, "2.54.0", "3.11.9")
		awaitPin(c, release.Versions{Ray: "2.54.0", Python: "3.11.9"})
	})
	c.Await(func() error {
		nodes, err := c.Client.Nodes(c.Context())
		if !strings.Contains(fmt.Sprint(nodes), "it has Ray 2.54.0 on Python 3.10.2, but") {
			return fmt.Errorf("the nodes are %v (%w)", nodes, err)
		}
		return nil
	})
}
