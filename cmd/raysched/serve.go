package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/proto/transport"
	"github.com/raysched/raysched/scheduler"
)

const defaultHTTP = "127.0.0.1:6380"

type serveFlags struct {
	config   gcs.Config
	gpuNodes string
	logLevel string
}

func newServeCommand() *cobra.Command {
	flags := serveFlags{config: gcs.Config{Scheduler: scheduler.DefaultConfig()}}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the control plane",
		Long:  "Run the control plane. Ray's nodes, drivers and tools connect to it as they would to a head node.",
		Example: `  raysched serve
  RAY_AUTH_MODE=token raysched serve --listen 10.0.0.1:6379 --data-dir /var/lib/raysched`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			flags.config.HTTPOptional = !command.Flags().Changed("http")
			config, err := flags.resolve()
			if err != nil {
				return err
			}
			return serve(command.Context(), config)
		},
	}
	set := command.Flags()
	set.StringVar(&flags.config.Listen, "listen", defaultAddress, "host:port for Ray and for raysched's commands")
	set.StringVar(&flags.config.DataDir, "data-dir", "", "where the state is kept (default ~/.local/state/raysched/PORT)")
	set.StringVar(&flags.config.HTTP, "http", defaultHTTP, `host:port for /metrics, /healthz and /readyz; "" for none`)
	set.BoolVar(&flags.config.AllowUnauthenticated, "allow-unauthenticated", false, "listen beyond loopback with neither a token nor TLS")
	set.StringVar(&flags.config.Session.TempDir, "temp-dir", "", "where a new cluster's nodes keep logs, sockets and spilled objects (default $RAY_TMPDIR/ray or /tmp/ray)")
	set.StringVar(&flags.gpuNodes, "gpu-nodes", "preferred", `"preferred": work that needs no accelerator uses GPU nodes last; "reserved": never`)
	set.StringVar(&flags.logLevel, "log-level", "info", "debug, info, warn or error")
	return command
}

func (f *serveFlags) resolve() (gcs.Config, error) {
	config := f.config
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return config, fmt.Errorf("--log-level takes debug, info, warn or error, not %q", f.logLevel)
	}
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	if f.gpuNodes != "preferred" && f.gpuNodes != "reserved" {
		return config, fmt.Errorf(`--gpu-nodes takes "preferred" or "reserved", not %q`, f.gpuNodes)
	}
	config.Scheduler.Policy.ReserveGPUNodes = f.gpuNodes == "reserved"
	_, port, err := net.SplitHostPort(config.Listen)
	if err != nil {
		return config, fmt.Errorf("--listen takes host:port: %w", err)
	}
	if config.DataDir == "" {
		if config.DataDir, err = defaultDataDir(port); err != nil {
			return config, err
		}
	}
	config.Security, err = transport.FromEnvironment()
	return config, err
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
	daemon, err := gcs.Start(config)
	if err != nil {
		return err
	}
	config.Logger.Info("started", "listen", daemon.Address(), "http", daemon.HTTPAddress(), "data", config.DataDir)
	context.AfterFunc(ctx, func() { _ = daemon.Close() }) // Wait returns the same error
	return daemon.Wait()
}
