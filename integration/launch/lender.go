package launch

import (
	"bufio"
	"bytes"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/raysched/raysched/gcs/release"
	"github.com/raysched/raysched/raylet/borrow"
	"github.com/raysched/raysched/resources/id"
)

//go:embed lender.py
var lenderScript []byte

const (
	// lenderName is what the lending raylet's node is called. The driver runs there.
	lenderName = "driver"
	// cleanupPatience bounds the wait for the lender to end a run's processes.
	cleanupPatience = 30 * time.Second
)

// environment returns ours as the run's processes need it: they are marked as the
// run's, stay on loopback, and see no other cluster and none of this machine's GPUs.
func environment(dir, gcsAddress string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"CUDA_VISIBLE_DEVICES", "RAY_API_SERVER_ADDRESS", "RAY_OVERRIDE_RESOURCES", "RAY_REDIS_ADDRESS"}, name)
	})
	return append(inherited, "RAYSCHED_RUN="+dir, "RAY_ADDRESS="+gcsAddress, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0", "RAY_USAGE_STATS_ENABLED=0")
}

// lenderProcess is a running lender.py.
type lenderProcess struct {
	command  *exec.Cmd
	lifeline io.Closer
	output   io.ReadCloser
	log      string
}

func startLender(python, dir, gcsAddress string) (_ *lenderProcess, err error) {
	script := filepath.Join(dir, "lender.py")
	if err := os.WriteFile(script, lenderScript, 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "lender.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &lenderProcess{command: exec.Command(python, script, gcsAddress, dir, lenderName), log: log.Name()}
	// A raylet without CPUs would start one worker at a time, and keep none.
	cores := strconv.Itoa(runtime.NumCPU())
	p.command.Env = append([]string{"RAY_worker_maximum_startup_concurrency=" + cores, "RAY_num_workers_soft_limit=" + cores}, environment(dir, gcsAddress)...)
	p.command.Stderr = log
	p.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // it must outlive what kills our group
	if p.lifeline, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	if p.output, err = p.command.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start Python; --python names the one that has Ray: %w", err)
	}
	return p, nil
}

// await returns the raylet once it has joined.
func (p *lenderProcess) await(ctx context.Context) (borrow.Raylet, error) {
	defer context.AfterFunc(ctx, func() { p.output.Close() })()
	lines := bufio.NewScanner(p.output)
	if !lines.Scan() {
		return borrow.Raylet{}, p.failure(ctx, "cannot import Ray; --python names the one that can")
	}
	if err := release.Check(lines.Text()); err != nil {
		return borrow.Raylet{}, err
	}
	var found struct {
		ID, Socket string
		Port       int
	}
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &found) != nil {
		return borrow.Raylet{}, p.failure(ctx, "could not start a raylet")
	}
	node, err := id.ParseHex[id.Node](found.ID)
	return borrow.Raylet{ID: node, Address: "127.0.0.1:" + strconv.Itoa(found.Port), Socket: found.Socket}, err
}

// failure quotes the last line of the log, which in a traceback is the cause.
func (p *lenderProcess) failure(ctx context.Context, what string) error {
	if ctx.Err() != nil {
		return errors.New("interrupted before the program began")
	}
	log, _ := os.ReadFile(p.log) // if it is unreadable, there is nothing to quote
	log = bytes.TrimSpace(log)
	return fmt.Errorf("%s %s (%q)", p.command.Path, what, log[bytes.LastIndexByte(log, '\n')+1:])
}

// stop returns when every process of the run has been killed.
func (p *lenderProcess) stop() {
	p.lifeline.Close()
	defer time.AfterFunc(cleanupPatience, func() { _ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) }).Stop()
	_ = p.command.Wait() // a failure to start has been reported
}
