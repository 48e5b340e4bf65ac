package bench

import "syscall"

// childAttributes make a server die with this process, however that ends, and
// keep from it the interrupt that is meant for us.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
