package page_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

// get returns a response whose body has been read, and is not unzipped if the headers
// ask for gzip.
func get(address string, headers ...string) (*http.Response, string) {
	request := must(http.NewRequest(http.MethodGet, address, nil))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, string(must(io.ReadAll(response.Body)))
}

type view struct {
	Map   []struct{ Names []string }
	Nodes struct {
		Shown []struct {
			Name  string
			Usage []struct{ Devices [][3]float64 }
		}
	}
	History struct {
		Shown []struct{ Topic, Text string }
	}
}

func search(t *testing.T, address, text string) (v view) {
	_, body := get(address + "/view.json?q=" + url.QueryEscape(text))
	if err := json.Unmarshal([]byte(body), &v); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	return v
}

func TestSearchFindsNodesByWhatIsOnThem(t *testing.T) {
	t.Parallel()
	c, trainer := oneCPUShort(t)
	homes := trainer.Nodes()
	for text, want := range map[string][]string{
		"COORDINATOR": homes[:1], `"worker-2"`: homes[3:4], `"worker"`: nil, "trainer": homes, "gpu-3": {"gpu-3"},
		c.Node("gpu-5").ID().String()[:12]: {"gpu-5"}, "group=gpu": homes, "group=cpu": nil, "\xff\x00": nil,
	} {
		var found []string
		for _, node := range search(t, addressOf(c.Replicas()[0]), text).Nodes.Shown {
			found = append(found, node.Name)
		}
		if !slices.Equal(found, slices.Sorted(slices.Values(want))) {
			t.Errorf("%q finds %v, not %v", text, found, want)
		}
	}
}

func TestDevicesAndEventsAreShown(t *testing.T) {
	t.Parallel()
	c := integration.Start(t, withPage, integration.Nodes("gpu", 1, amounts{"CPU": 4, "GPU": 4}), integration.Nodes("cpu", 1, amounts{"CPU": 1}))
	job := c.Job()
	group := job.Group("pair", integration.Bundles(resources.Pack, amounts{"GPU": 2}))
	job.Actor("inside", group.Inside(amounts{"GPU": 1})).AwaitRunning()
	job.Actor("outside", integration.Needs(amounts{"GPU": 0.25})).AwaitRunning()
	c.Node("cpu-0").Kill()
	c.Await(func() error {
		v := search(t, addressOf(c.Replicas()[0]), "")
		if len(v.Nodes.Shown) != 1 || !strings.Contains(fmt.Sprint(v.History), "{failure node cpu-0 is dead") {
			return fmt.Errorf("the death is not shown: %v", v)
		}
		if devices := fmt.Sprint(v.Nodes.Shown[0].Usage[1].Devices); devices != "[[1 0 0] [0 1 0] [0.25 0 0.75] [0 0 1]]" {
			return fmt.Errorf("the devices are %s", devices)
		}
		return nil
	})
}

func TestViewersOfALargeClusterShareSmallViews(t *testing.T) {
	t.Parallel()
	const nodes, viewers = 2000, 40
	address, snapshots := largeCluster(t, nodes)
	if get(address + "/"); snapshots.Load() != 0 {
		t.Error("a snapshot was taken for nobody")
	}
	var all sync.WaitGroup
	for range viewers {
		all.Go(func() {
			if response, body := get(address+"/view.json", "Accept-Encoding", "gzip"); response.StatusCode != http.StatusOK || len(body) > 10*nodes {
				t.Errorf("%s, with %d bytes", response.Status, len(body))
			}
		})
	}
	if all.Wait(); snapshots.Load() > viewers/4 {
		t.Errorf("%d snapshots were taken for %d viewers", snapshots.Load(), viewers)
	}
	if v := search(t, address, ""); len(v.Map) != 2 || len(v.Map[0].Names)+len(v.Map[1].Names) != nodes || v.Map[0].Names[10] != "cpu-10" {
		t.Errorf("the map is %.200v", fmt.Sprint(v.Map))
	}
}

func TestEveryReplicaShowsThePageToThoseWithTheToken(t *testing.T) {
	t.Parallel()
	configs := make([]gcs.Config, 3)
	var peers []string
	for i := range configs {
		configs[i] = gcs.Config{Listener: must(net.Listen("tcp", "127.0.0.1:0")), DataDir: t.TempDir(), HTTP: "127.0.0.1:0"}
		peers = append(peers, configs[i].Listener.Addr().String())
	}
	var daemons []*gcs.Daemon
	for i, config := range configs {
		config.Listen, config.Peers, config.Security.Token = peers[i], peers, "sesame"
		daemons = append(daemons, must(gcs.Start(config)))
		t.Cleanup(func() { _ = daemons[i].Abort() })
	}
	for _, d := range daemons {
		for path, want := range map[string]string{"/": "<title>", "/view.json": "began to serve", "/replicas.json": peers[2], "/metrics": "raysched_ready"} {
			for _, user := range []string{"", "sesame@", "me:wrong@"} {
				if response, _ := get("http://" + user + d.HTTPAddress() + path); response.StatusCode != http.StatusUnauthorized {
					t.Errorf("%s%s: %s", user, path, response.Status)
				}
			}
			response, body := get("http://me:sesame@" + d.HTTPAddress() + path)
			for tries := 0; response.StatusCode == http.StatusServiceUnavailable && tries < 20; tries++ { // each waits for a leader
				response, body = get("http://"+d.HTTPAddress()+path, "Authorization", "Bearer sesame")
			}
			if !strings.Contains(body, want) {
				t.Errorf("%s: %s: %s", path, response.Status, body)
			}
			if policy := response.Header.Get("Content-Security-Policy"); path == "/" && !strings.HasPrefix(policy, "default-src 'none'") {
				t.Errorf("the policy is %q", policy)
			}
		}
	}
}

func TestAWebSiteCannotPointItsNameAtThePage(t *testing.T) {
	t.Parallel()
	d := must(gcs.Start(gcs.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), HTTP: "127.0.0.1:0"}))
	t.Cleanup(func() { _ = d.Abort() })
	for host, want := range map[string]int{"site.example:6380": http.StatusForbidden, "localhost:8000": http.StatusOK, "[::1]:6380": http.StatusOK} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+d.HTTPAddress()+"/", nil))
		request.Host = host
		response := must(http.DefaultClient.Do(request))
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("as %s: %s", host, response.Status)
		}
	}
}
