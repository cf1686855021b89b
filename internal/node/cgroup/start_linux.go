package cgroup

import (
	"os"
	"syscall"
)

// StartIn has a process born in the cgroup whose folder is open, so that it never runs outside it.
func StartIn(folder *os.File, attr *syscall.SysProcAttr) {
	attr.UseCgroupFD, attr.CgroupFD = true, int(folder.Fd())
}
