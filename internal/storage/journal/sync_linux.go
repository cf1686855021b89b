package journal

import (
	"os"
	"syscall"
)

// syncData leaves out the file's times, which would cost a commit of the file system's own journal.
func syncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }
