package bench

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/raysched/raysched/resources/id"
)

// The names of servers in a report.
const (
	RayschedName = "raysched"
	StockName    = "stock"
)

// Server is a GCS to measure.
type Server struct {
	Name  string
	start func(replicas int) (*instance, error)
}

// Running is a GCS that is there already, at any of these addresses. It must have
// no living nodes. Its CPU and memory are not measured.
func Running(addresses ...string) Server {
	return Server{addresses[0], func(int) (*instance, error) { return &instance{addresses: addresses}, nil }}
}

// Raysched starts "executable serve" for each run: durable, with default settings
// and a data directory of its own. With peers it runs as one replica at each of
// those addresses, whatever the workload.
func Raysched(executable string, peers ...string) Server {
	return Server{RayschedName, func(replicas int) (*instance, error) {
		return launch(peers, max(replicas, 1), func(dir, address string, all []string) *exec.Cmd {
			command := exec.Command(executable, "serve", "--listen", address, "--data-dir", filepath.Join(dir, "data"), "--http", "")
			if len(all) > 1 {
				command.Args = append(command.Args, "--peers", strings.Join(all, ","))
			}
			return command
		})
	}}
}

// Stock starts Ray's gcs_server for each run as a head node does by default: one
// process, which keeps everything in memory.
func Stock(executable string) Server {
	return Server{StockName, func(int) (*instance, error) {
		return launch(nil, 1, func(dir, address string, _ []string) *exec.Cmd {
			host, port, _ := net.SplitHostPort(address)
			return exec.Command(executable,
				"--node-ip-address="+host, "--gcs_server_port="+port, "--metrics-agent-port=0",
				"--log_dir="+dir, "--session-dir="+dir, "--session-name=bench", "--ray-commit=bench",
				"--node-id="+strings.Repeat("01", id.NodeSize), "--config_list="+base64.StdEncoding.EncodeToString([]byte("{}")))
		})
	}}
}

// FindStock returns the gcs_server of the Ray that is installed under RAY_PREFIX,
// or else for the Python on PATH, or "".
func FindStock(ctx context.Context) string {
	const whereIsRay = "import importlib.util as u; print(u.find_spec('ray').submodule_search_locations[0])"
	pythons := []string{"python", "python3"}
	if prefix := os.Getenv("RAY_PREFIX"); prefix != "" {
		pythons = append([]string{filepath.Join(prefix, "bin", "python")}, pythons...)
	}
	for _, python := range pythons {
		ask := exec.CommandContext(ctx, python, "-c", whereIsRay)
		ask.Dir = "/" // Python would take a folder named ray in the working directory for the package
		if ray, err := ask.Output(); err == nil {
			if path, err := exec.LookPath(filepath.Join(strings.TrimSpace(string(ray)), "core", "src", "ray", "gcs", "gcs_server")); err == nil {
				return path
			}
		}
	}
	return ""
}

// launch starts a process at each address, or at count free ones.
func launch(addresses []string, count int, command func(dir, address string, all []string) *exec.Cmd) (_ *instance, err error) {
	if len(addresses) == 0 {
		if addresses, err = freeAddresses(count); err != nil {
			return nil, err
		}
	}
	server := &instance{addresses: addresses}
	if server.dir, err = os.MkdirTemp("", "raysched-bench-"); err != nil {
		return nil, err
	}
	for i, address := range addresses {
		dir := filepath.Join(server.dir, strconv.Itoa(i))
		p, err := startProcess(command(dir, address, addresses), dir)
		if err != nil {
			server.stop()
			return nil, fmt.Errorf("starting the server: %w", err)
		}
		server.processes = append(server.processes, p)
	}
	return server, nil
}

func freeAddresses(count int) ([]string, error) {
	var addresses []string
	for range count {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // only at the end, so that the ports differ
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
