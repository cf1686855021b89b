package cgroup

import (
	"os"
	"syscall"
)

// StartIn does nothing: macOS has no cgroups, so none is ever delegated.
func StartIn(*os.File, *syscall.SysProcAttr) {}
