package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/records"
	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/resources/clusterfile"
	"github.com/raysched/raysched/scheduler"
	"github.com/raysched/raysched/scheduler/diagnosis"
)

const defaultHTTP = "127.0.0.1:6380"

type serveFlags struct {
	set                      *pflag.FlagSet
	config                   gcs.Config
	gpuNodes                 string
	logLevel                 string
	cluster, infeasibleAfter string
	syncDelay                time.Duration
}

func newServeCommand() *cobra.Command {
	var flags *serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the control plane",
		Long: `Run the control plane. Ray's nodes, drivers and tools connect to it as they would to a head node.

By default it listens on loopback only. Ray replaces 127.0.0.1 by the machine's own address, so
give Ray 0.0.0.0:6379, which it leaves alone and which also means this machine.`,
		Example: `  raysched serve & ray start --address=0.0.0.0:6379
  RAY_AUTH_MODE=token raysched serve --listen 10.0.0.1:6379 --data-dir /var/lib/raysched`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := flags.resolve()
			if err != nil {
				return err
			}
			return serve(command.Context(), config)
		},
	}
	flags = newServeFlags(command.Flags())
	return command
}

func newServeFlags(set *pflag.FlagSet) *serveFlags {
	flags := &serveFlags{set: set, config: gcs.Config{Scheduler: scheduler.DefaultConfig()}}
	set.StringVar(&flags.config.Listen, "listen", defaultAddress, "host:port for Ray and for raysched's commands")
	set.StringVar(&flags.config.DataDir, "data-dir", "", "where the state is kept (default ~/.local/state/raysched/PORT)")
	set.StringSliceVar(&flags.config.Peers, "peers", nil, "every replica's --listen address, this one's included; the same list on each")
	set.StringVar(&flags.config.HTTP, "http", defaultHTTP, `host:port for the web page, /metrics, /healthz and /readyz; "" for none`)
	set.BoolVar(&flags.config.AllowUnauthenticated, "allow-unauthenticated", false, "listen beyond loopback with neither a token nor TLS")
	set.StringVar(&flags.config.Session.TempDir, "temp-dir", "", "where a new cluster's nodes keep logs, sockets and spilled objects (default $RAY_TMPDIR/ray or /tmp/ray)")
	set.StringVar(&flags.config.Session.Versions.Ray, "ray-version", "", "with --python-version, what nodes and drivers must have (default: the first node's)")
	set.StringVar(&flags.config.Session.Versions.Python, "python-version", "", "with --ray-version; all three parts, such as 3.11.9")
	set.StringVar(&flags.gpuNodes, "gpu-nodes", "preferred", `"preferred": work that needs no accelerator uses GPU nodes last; "reserved": never`)
	set.StringVar(&flags.cluster, "cluster", "", "a cluster file with the node types that there can be; work beyond them fails at once")
	set.StringVar(&flags.infeasibleAfter, "infeasible-after", diagnosis.Span(diagnosis.DefaultGrace), `fail infeasible work after this long without a node joining or leaving, or "never"`)
	set.StringVar(&flags.logLevel, "log-level", "info", "debug, info, warn or error")
	set.DurationVar(&flags.syncDelay, "sync-delay", 0, "add this to every sync of the log, to measure a slower disk")
	set.Lookup("sync-delay").Hidden = true
	return flags
}

func (f *serveFlags) resolve() (gcs.Config, error) {
	config, err := f.parse()
	if err == nil {
		config.Security, err = transport.FromEnvironment()
	}
	return config, err
}

// parse returns all of the config but its security.
func (f *serveFlags) parse() (gcs.Config, error) {
	config := f.config
	config.HTTPOptional = !f.set.Changed("http")
	if f.syncDelay > 0 {
		config.BeforeSync = func() error {
			time.Sleep(f.syncDelay)
			return nil
		}
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return config, fmt.Errorf("--log-level takes debug, info, warn or error, not %q", f.logLevel)
	}
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	reserved, err := parseGPUNodes(f.gpuNodes)
	if err != nil {
		return config, err
	}
	config.Scheduler.Policy.ReserveGPUNodes = reserved
	_, port, err := net.SplitHostPort(config.Listen)
	if err != nil {
		return config, fmt.Errorf("--listen takes host:port: %w", err)
	}
	if config.DataDir == "" {
		if config.DataDir, err = defaultDataDir(port); err != nil {
			return config, err
		}
	}
	if versions := config.Session.Versions; versions != (release.Versions{}) {
		if err := versions.Check(); err != nil {
			return config, fmt.Errorf("--ray-version and --python-version: %w", err)
		}
	}
	config.Diagnosis, err = f.diagnosisSettings()
	return config, err
}

func (f *serveFlags) diagnosisSettings() (s diagnosis.Settings, err error) {
	s, err = parseInfeasibleAfter(f.infeasibleAfter)
	s.EarlyExit = s.EarlyExit || records.Enabled(os.Getenv(diagnosis.EarlyExitVariable))
	if err == nil && f.cluster != "" {
		s.Cluster, err = clusterfile.Load(f.cluster)
	}
	return s, err
}

func parseGPUNodes(value string) (reserved bool, err error) {
	if value != "preferred" && value != "reserved" {
		return false, fmt.Errorf(`--gpu-nodes takes "preferred" or "reserved", not %q`, value)
	}
	return value == "reserved", nil
}

func parseInfeasibleAfter(value string) (s diagnosis.Settings, err error) {
	if strings.EqualFold(value, "never") {
		return s, nil
	}
	if s.Grace, err = time.ParseDuration(value); err != nil || s.Grace < 0 {
		return s, fmt.Errorf(`--infeasible-after takes a duration such as 90s or 10m, or "never", not %q`, value)
	}
	s.EarlyExit = s.Grace == 0
	return s, nil
}

// defaultDataDir is named after the port, so that replicas on one machine need no
// more flags.
func defaultDataDir(port string) (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "raysched", port), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("pass --data-dir, as there is no default: %w", err)
	}
	return filepath.Join(home, ".local", "state", "raysched", port), nil
}

func serve(ctx context.Context, config gcs.Config) error {
	go tuneCollector(ctx, usualGrowth)
	daemon, err := gcs.Start(config)
	if err != nil {
		return err
	}
	config.Logger.Info("started", "listen", daemon.Address(), "http", daemon.HTTPAddress(), "data", config.DataDir)
	if port, onLoopback := strings.CutPrefix(daemon.Address(), "127.0.0.1:"); onLoopback && config.Reach == gcs.ReachListen {
		config.Logger.Info("join a node with `ray start --address=0.0.0.0:" + port + "`; Ray would replace 127.0.0.1 by an address that is not served")
	}
	context.AfterFunc(ctx, func() { _ = daemon.Close() }) // Wait returns the same error
	return daemon.Wait()
}
