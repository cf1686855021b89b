package node

import (
	"os"
	"strconv"
	"syscall"
)

// sealDescriptors keeps from shims, checks and agents whatever the daemon was started
// with beyond its three streams, such as a lock or a pipe that its own parent waits on.
func sealDescriptors() {
	open, _ := os.ReadDir("/dev/fd") // Where there is no list, they are passed on.
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}
