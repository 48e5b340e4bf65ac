package launch

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// interruptPatience is how long an interrupted program has to end by itself.
const interruptPatience = 5 * time.Second

// program is the user's command, running. It stays in our process group, so that it
// can use the terminal.
type program struct {
	command *exec.Cmd
	ended   chan struct{}
}

func startProgram(ctx context.Context, command *exec.Cmd) (*program, error) {
	command.WaitDelay = time.Second // for children that keep its output open
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &program{command, make(chan struct{})}
	stop := context.AfterFunc(ctx, p.interrupt)
	go func() {
		defer close(p.ended)
		defer stop()
		_ = command.Wait() // the process's state says the same
	}()
	return p, nil
}

func (p *program) interrupt() {
	if !inForeground() { // or else Ctrl-C has reached it too
		_ = p.command.Process.Signal(os.Interrupt) // it may have ended
	}
	if !p.endsWithin(interruptPatience) {
		p.kill()
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

func (p *program) endsWithin(limit time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// kill ends the program if it still runs, and returns its exit status as a shell would.
func (p *program) kill() int {
	_ = p.command.Process.Kill() // it may have ended
	<-p.ended
	if status, ok := p.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.command.ProcessState.ExitCode()
}
