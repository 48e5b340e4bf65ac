package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

// instance is a server for the length of one run.
type instance struct {
	addresses []string
	dir       string
	processes []*process // none if it was running already
}

type process struct {
	*os.Process
	exited chan struct{}
	exit   error // says how, once it has exited
}

func startProcess(command *exec.Cmd, dir string) (*process, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command.Stdout, command.Stderr, command.SysProcAttr = output, output, childAttributes()
	p := &process{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		p.Process = command.Process
		if started <- err; err != nil {
			return
		}
		_ = command.Wait() // the process's state says the same
		p.exit = fmt.Errorf("%s ended (%s), having last written %q", filepath.Base(command.Path), command.ProcessState, tail(output.Name()))
		close(p.exited)
	}()
	return p, <-started
}

func tail(path string) []byte {
	const size = 400
	content, _ := os.ReadFile(path) // if it is unreadable, there is nothing to quote
	return bytes.TrimSpace(content[max(len(content)-size, 0):])
}

// onExit calls notify when any of the processes has ended.
func (s *instance) onExit(notify func(error)) {
	for _, p := range s.processes {
		go func() {
			<-p.exited
			notify(p.exit)
		}()
	}
}

func (s *instance) stop() {
	for _, p := range s.processes {
		_ = p.Kill() // it may have ended by itself
		<-p.exited
	}
	if s.dir != "" {
		os.RemoveAll(s.dir)
	}
}

// cpuTime is what the processes have used so far, or zero where /proc does not say.
func (s *instance) cpuTime() (sum time.Duration) {
	for _, p := range s.processes {
		sum += cpuTimeOf(p.Pid)
	}
	return sum
}

func ownCPUTime() time.Duration { return cpuTimeOf(os.Getpid()) }

func cpuTimeOf(pid int) time.Duration {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// peakMemory adds up the most that each process has had resident.
func (s *instance) peakMemory() (sum float64) {
	for _, p := range s.processes {
		if proc, err := procfs.NewProc(p.Pid); err == nil {
			status, _ := proc.NewStatus()
			sum += float64(status.VmHWM)
		}
	}
	return sum
}
