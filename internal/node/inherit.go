package node

import (
	"os"
	"strconv"
	"syscall"
)

// sealDescriptors stops shims, checks and agents from inheriting any descriptor that the daemon was started with,
// beyond the three standard streams. One might be a lock, or a pipe that the daemon's parent waits on.
func sealDescriptors() {
	open, _ := os.ReadDir("/dev/fd") // Where there is no list, they are passed on.
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
