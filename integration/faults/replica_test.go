package faults

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/raysched/raysched/gcs/peer"
)

// replica is a daemon in a process of its own.
type replica struct {
	launch
	t       *testing.T
	logPath string
	// conn gets through whether or not the replica has a leader.
	conn *grpc.ClientConn

	process    *exec.Cmd // nil while it is down
	frozen     bool
	conditions conditions
	orders     *json.Encoder
	reports    *json.Decoder
}

var portsTried atomic.Int32

// freeAddress picks a port below those that the kernel hands out, so that it stays
// free while its replica is down.
func freeAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+(os.Getpid()*100+int(portsTried.Add(1)))%20000)
		if listener, err := net.Listen("tcp", address); err == nil {
			// A process that is being started may hold the socket a moment longer.
			syscall.ForkLock.Lock()
			defer syscall.ForkLock.Unlock()
			listener.Close()
			return address
		}
	}
}

func newReplica(t *testing.T) *replica {
	dir := t.TempDir()
	r := &replica{t: t, launch: launch{Listen: freeAddress(), Dir: filepath.Join(dir, "data")}, logPath: filepath.Join(dir, "log")}
	r.conn = must(peer.Dialer{}.Dial(r.Listen))
	t.Cleanup(func() {
		r.conn.Close()
		r.kill()
		log := r.log()
		if t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("the log of %s ends:\n%s", r.Listen, log[max(len(log)-6000, 0):])
		}
	})
	return r
}

// start returns once the daemon listens. It does nothing if that is running.
func (r *replica) start() {
	r.t.Helper()
	if r.process != nil {
		return
	}
	log := must(os.OpenFile(r.logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	defer log.Close()
	command := exec.Command(must(os.Executable()))
	command.Env = append(os.Environ(), childVariable+"="+string(must(json.Marshal(r.launch))), "GORACE=atexit_sleep_ms=0")
	command.Stderr = log
	r.orders, r.reports = json.NewEncoder(must(command.StdinPipe())), json.NewDecoder(must(command.StdoutPipe()))
	check(r.t, command.Start())
	r.process = command
	r.ask(order{})
}

func (r *replica) ask(o order) (answer report) {
	r.t.Helper()
	o.Conditions = r.conditions
	_ = r.orders.Encode(o) // the read fails too
	if err := r.reports.Decode(&answer); err != nil {
		r.t.Fatalf("%s has ended by itself: %v", r.Listen, r.process.Wait())
	}
	return answer
}

func (r *replica) awake() bool { return r.process != nil && !r.frozen }
func (r *replica) leads() bool { return r.awake() && r.ask(order{}).Leads }

// set changes the daemon's conditions, now or as soon as it runs again.
func (r *replica) set(change func(*conditions)) {
	if change(&r.conditions); r.awake() {
		r.ask(order{})
	}
}

func (r *replica) setDisk(state diskState) { r.set(func(c *conditions) { c.Disk = state }) }

func (r *replica) kill() {
	if r.process != nil {
		_ = r.process.Process.Kill()
		_ = r.process.Wait() // says that it was killed
		r.process, r.frozen = nil, false
	}
}

// stop is what SIGTERM does.
func (r *replica) stop() {
	r.t.Helper()
	check(r.t, r.orders.Encode(order{Stop: true}))
	check(r.t, r.process.Wait())
	r.process = nil
}

func (r *replica) freeze() {
	check(r.t, r.process.Process.Signal(syscall.SIGSTOP))
	r.frozen = true
}

// wipe kills the daemon and loses its data directory.
func (r *replica) wipe() {
	r.kill()
	check(r.t, os.RemoveAll(r.Dir))
}

// heal undoes every fault.
func (r *replica) heal() {
	r.t.Helper()
	if r.frozen {
		check(r.t, r.process.Process.Signal(syscall.SIGCONT))
		r.frozen = false
	}
	r.set(func(c *conditions) { *c = conditions{} })
	r.start()
}

func (r *replica) log() string {
	content, _ := os.ReadFile(r.logPath) // there is none before the first start
	return string(content)
}

func (r *replica) awaitLog(text string) {
	r.t.Helper()
	await(r.t, func() error { return expect(strings.Contains(r.log(), text), "%s has not logged %q", r.Listen, text) })
}
