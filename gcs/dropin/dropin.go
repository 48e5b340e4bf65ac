// Package dropin reads what a Ray head node passes to gcs_server, so that the
// daemon can run in its place.
package dropin

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"
	"github.com/spf13/pflag"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/leader"
)

// Flags are gcs_server's.
type Flags struct {
	// Stdout and Stderr are the files in which Ray expects the log and any crash.
	// Ray leaves them empty when it is told to log to the terminal.
	Stdout, Stderr string

	port                    uint16
	nodeIP, nodeID          string
	sessionName, sessionDir string
	configList, redis       string
}

// Register declares the flags under Ray's names.
func (f *Flags) Register(set *pflag.FlagSet) {
	set.StringVar(&f.Stdout, "stdout_filepath", "", "")
	set.StringVar(&f.Stderr, "stderr_filepath", "", "")
	set.Uint16Var(&f.port, "gcs_server_port", 0, "")
	set.StringVar(&f.nodeIP, "node-ip-address", "", "")
	set.StringVar(&f.nodeID, "node-id", "", "")
	set.StringVar(&f.sessionName, "session-name", "", "")
	set.StringVar(&f.sessionDir, "session-dir", "", "")
	set.StringVar(&f.configList, "config_list", "", "")
	set.StringVar(&f.redis, "redis_address", "", "")
	for _, unused := range []string{"log_dir", "metrics-agent-port", "ray-commit", "redis_port", "redis_enable_ssl", "redis_username", "redis_password"} {
		set.String(unused, "", "")
	}
}

// Settings returns the system config that the head node was given.
func (f *Flags) Settings() (Settings, error) { return parseSettings(f.configList) }

// Apply makes a daemon's config that of the head node's gcs_server, or names what
// cannot be honoured.
func (f *Flags) Apply(config *gcs.Config, settings Settings) error {
	if f.redis != "" {
		return errors.New("raysched keeps no state in Redis: unset RAY_REDIS_ADDRESS, and run replicas with `raysched serve --peers` to survive the loss of one")
	}
	if f.sessionDir == "" || f.nodeIP == "" {
		return errors.New("--session-dir and --node-ip-address are required")
	}
	config.Listen = net.JoinHostPort(f.nodeIP, strconv.Itoa(int(f.port)))
	config.Reach = f.reach(config)
	config.DataDir = filepath.Join(f.sessionDir, "raysched", "data")
	config.Session = leader.Session{Head: &leader.Head{SessionName: f.sessionName, SystemConfig: settings}}
	return settings.apply(config)
}

// reach follows gcs_server, which listens at every address unless the node's is
// loopback, except that other machines need a token, TLS or the user's word.
func (f *Flags) reach(config *gcs.Config) gcs.Reach {
	switch {
	case net.ParseIP(f.nodeIP).IsLoopback():
		return gcs.ReachListen
	case config.Security.Open() && !config.AllowUnauthenticated:
		return gcs.ReachMachine
	}
	return gcs.ReachNetwork
}

// ExpectsOtherMachines reports whether the head is on a port that others could
// know, as that of `ray start --head` is and that of a lone ray.init() is not.
func (f *Flags) ExpectsOtherMachines() bool { return f.port != 0 }

// Announce tells the head node which port the daemon has.
func (f *Flags) Announce(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		err = renameio.WriteFile(filepath.Join(f.sessionDir, "gcs_server_port_"+f.nodeID), []byte(port), 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot tell Ray the port: %w", err)
	}
	return nil
}
