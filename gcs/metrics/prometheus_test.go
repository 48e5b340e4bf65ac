//go:build prometheus

package metrics_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/raysched/raysched/integration"
	"github.com/raysched/raysched/resources"
)

const (
	rulesFile = "../../deploy/prometheus/alerts.yml"
	boardFile = "../../deploy/grafana/raysched.json"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPromtoolAcceptsMetricsAndRules(t *testing.T) {
	t.Parallel()
	text := must(get("http://" + httpAddress(busyCluster(t)) + "/metrics"))
	// Ray's label names are in a case that promtool frowns on.
	ours := regexp.MustCompile(`(?m)^(# \w+ )?ray_.*\n`).ReplaceAllString(text, "")
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", "--lint-fatal", rulesFile}} {
		promtool := exec.Command("promtool", args...)
		promtool.Stdin = strings.NewReader(ours)
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}

// prometheus is the address of a server that scrapes one daemon.
type prometheus string

func startPrometheus(t *testing.T, target string) prometheus {
	dir := t.TempDir()
	config := fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: raysched, static_configs: [{targets: [%q]}]}]`, must(filepath.Abs(rulesFile)), target)
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	server := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--web.listen-address="+address, "--log.level=warn")
	server.Dir, server.Stderr = dir, t.Output()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // it is killed
	return prometheus(address)
}

// hasData returns an error unless a query gives a number.
func (p prometheus) hasData(query string) error {
	body, err := get("http://" + string(p) + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return err
	}
	var reply struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	err = json.Unmarshal([]byte(body), &reply)
	for _, series := range reply.Data.Result {
		if series.Value[1] != "NaN" {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("%s gives %s", query, body), err)
}

func boardQueries(t *testing.T) (queries []string) {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(must(os.ReadFile(boardFile)), &board); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$job", "raysched", "$__rate_interval", "5m")
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the board has no queries")
	}
	return queries
}

func TestPrometheusAnswersTheBoardAndRaisesAlerts(t *testing.T) {
	t.Parallel()
	c := busyCluster(t)
	p := startPrometheus(t, httpAddress(c))
	await := func(queries ...string) {
		t.Helper()
		for _, query := range queries {
			c.Await(func() error { return p.hasData(query) })
		}
	}
	await("up == 1")
	// Rates need something to happen between scrapes.
	c.Job().Group("late", integration.Bundles(resources.Pack, amounts{"memory": 1 << 20})).AwaitRunning()
	await(boardQueries(t)...)
	await(regexp.MustCompile(`raysched_\w+`).FindAllString(string(must(os.ReadFile(rulesFile))), -1)...)

	// These choose series as Ray's own board does.
	await(`sum(ray_actors{Source="gcs",SessionName=~"session_.+",ray_io_cluster=~".*"}) by (State) > 0`,
		`sum(ray_placement_groups{SessionName=~"session_.+",ray_io_cluster=~".*"}) by (State) > 0`)

	alert := func(name string) string { return fmt.Sprintf(`ALERTS{alertname="Raysched%s"}`, name) }
	await(alert("WorkBlocked"), alert("GPUsStranded"), alert("GPUsReservedIdle"), "absent("+alert("NoLeader")+")")
	c.Replicas()[0].Stop()
	await(alert("NoLeader"), alert("ReplicaDown"))
}
