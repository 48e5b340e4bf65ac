package disklog

import (
	"os"
	"syscall"
)

// syncData leaves out the file's times, which would cost a second write.
func syncData(file *os.File) error {
	return os.NewSyscallError("fdatasync "+file.Name(), syscall.Fdatasync(int(file.Fd())))
}
