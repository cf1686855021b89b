package agentrig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// insideVariable marks the copy of this program that runs in the namespace.
const insideVariable = "MUSTER_AGENTS_ISOLATED"

// Isolate runs this program again in a new network namespace, and exits as that copy does. In the copy it returns.
func Isolate() error {
	if os.Getenv(insideVariable) != "" {
		return raiseLoopback()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), insideVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 { // Any user may make a network namespace as the root of a user namespace.
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread()                               // Pdeathsig follows the thread that started the copy.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C reaches the copy, which decides.
	if err := cmd.Run(); cmd.ProcessState == nil {
		return fmt.Errorf("the coding agents run only in a network namespace, and none could be made: %w", err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func checkIsolated() error {
	if os.Getenv(insideVariable) == "" {
		return errors.New("the coding agents run only in a network namespace: call agentrig.Main from TestMain")
	}
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the coding agents could call out through %s", i.Name)
		}
	}
	return err
}
