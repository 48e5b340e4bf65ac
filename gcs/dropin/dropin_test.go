package dropin

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/scheduler"
)

// apply starts from a head node on loopback, and lets args say otherwise.
func apply(t *testing.T, config gcs.Config, systemConfig string, args ...string) (*Flags, gcs.Config, error) {
	t.Helper()
	var flags Flags
	set := pflag.NewFlagSet("gcs_server", pflag.ContinueOnError)
	flags.Register(set)
	usual := []string{
		"--log_dir=logs", "--gcs_server_port=0", "--metrics-agent-port=0", "--node-ip-address=127.0.0.1", "--session-name=session_1",
		"--ray-commit=abc", "--session-dir=" + t.TempDir(), "--node-id=0a", "--config_list=" + base64.StdEncoding.EncodeToString([]byte(systemConfig)),
	}
	must(t, set.Parse(append(usual, args...)))
	config.Scheduler = scheduler.DefaultConfig()
	settings, err := flags.Settings()
	if err == nil {
		err = flags.Apply(&config, settings)
	}
	return &flags, config, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSystemConfigComesBeforeTheEnvironment(t *testing.T) {
	t.Setenv("RAY_health_check_period_ms", "9000")
	t.Setenv("RAY_health_check_failure_threshold", "2")
	_, config, err := apply(t, gcs.Config{}, `{"health_check_period_ms": 500, "scheduler_spread_threshold": "0.25", "enable_autoscaler_v2": true}`)
	must(t, err)
	if h := config.Health; h.Period != 500*time.Millisecond || h.Failures != 2 || h.Timeout != 10*time.Second {
		t.Errorf("health is %+v", h)
	}
	if config.Scheduler.Policy.Placer.SpreadThreshold != 0.25 || !config.Session.Head.AutoscalerV2 {
		t.Errorf("the placer has %+v and the head %+v", config.Scheduler.Policy.Placer, config.Session.Head)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for _, c := range []struct{ systemConfig, arg, want string }{
		{`{}`, "--redis_address=10.0.0.1", "RAY_REDIS_ADDRESS"},
		{`{"gcs_storage": "redis"}`, "", "gcs_storage"},
		{`{"USE_TLS": true}`, "", "RAY_USE_TLS"},
		{`{"health_check_period_ms": 0}`, "", "health_check_period_ms"},
		{`{"scheduler_top_k_fraction": 2}`, "", "scheduler_top_k_fraction"},
		{`[]`, "", "--config_list"},
	} {
		if _, _, err := apply(t, gcs.Config{}, c.systemConfig, c.arg); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want an error that names %s", c.systemConfig, c.arg, err, c.want)
		}
	}
}

func TestOtherMachinesNeedTheUsersWord(t *testing.T) {
	for _, c := range []struct {
		ip     string
		config gcs.Config
		want   gcs.Reach
	}{
		{"127.0.0.1", gcs.Config{AllowUnauthenticated: true}, gcs.ReachListen},
		{"192.0.2.1", gcs.Config{}, gcs.ReachMachine},
		{"192.0.2.1", gcs.Config{AllowUnauthenticated: true}, gcs.ReachNetwork},
		{"192.0.2.1", gcs.Config{Security: transport.Security{Token: "secret"}}, gcs.ReachNetwork},
	} {
		if _, config, err := apply(t, c.config, "{}", "--node-ip-address="+c.ip); err != nil || config.Reach != c.want {
			t.Errorf("%s with %+v: reach %d, %v; want %d", c.ip, c.config, config.Reach, err, c.want)
		}
	}
}

func TestTheHeadNodeOwnsTheSession(t *testing.T) {
	flags, config, err := apply(t, gcs.Config{}, `{"gcs_grpc_max_reconnect_backoff_ms": 7, "max_io_workers": 2}`)
	must(t, err)
	daemon, err := gcs.Start(config)
	must(t, err)
	defer daemon.Close()
	must(t, flags.Announce(daemon.Address()))
	port, err := os.ReadFile(filepath.Join(flags.sessionDir, "gcs_server_port_0a"))
	must(t, err)
	conn, err := config.Security.Dial("127.0.0.1:" + string(port))
	must(t, err)
	defer conn.Close()

	kv := raypb.NewInternalKVGcsServiceClient(conn)
	for _, namespace := range []string{"session", "cluster"} {
		if keys, err := kv.InternalKVKeys(t.Context(), &raypb.InternalKVKeysRequest{Namespace: []byte(namespace)}); err != nil || len(keys.Results) > 0 {
			t.Errorf("namespace %s has %q, %v", namespace, keys.GetResults(), err)
		}
	}
	reply, err := kv.GetInternalConfig(t.Context(), &raypb.GetInternalConfigRequest{})
	must(t, err)
	var served map[string]int
	must(t, json.Unmarshal([]byte(reply.Config), &served))
	if served["gcs_grpc_max_reconnect_backoff_ms"] != 7 || served["max_io_workers"] != 2 || served["gcs_grpc_initial_reconnect_backoff_ms"] == 0 {
		t.Errorf("the config served is %v, want the head's on top of ours", served)
	}
}
