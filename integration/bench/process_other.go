//go:build !linux

package bench

import "syscall"

// childAttributes leave a server in our process group, so that it shares the
// terminal's signals: nothing else would end it if this process were killed.
func childAttributes() *syscall.SysProcAttr { return nil }
