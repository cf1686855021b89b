package proc

import (
	"context"
	"crypto/rand"
	"os/exec"
	"syscall"
	"time"
)

// RunAndSweep runs a short command, made by exec.CommandContext, in a session of its
// own. When the command ends, or its context does, whatever it started is killed.
func RunAndSweep(cmd *exec.Cmd) error {
	family := Family{Mark: Mark(markPrefix + "RUN=" + rand.Text())}
	cmd.Env = append(cmd.Environ(), string(family.Mark))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second // What it leaves behind may hold its output open.
	identified := make(chan struct{})
	sweep := func() error {
		<-identified
		noGrace, cancel := context.WithCancel(context.Background())
		cancel()
		now := family
		now.Session.SeenAt = Now()
		now.Stop(noGrace)
		return nil
	}
	cmd.Cancel = sweep
	if err := cmd.Start(); err != nil {
		return err
	}
	// Until it is reaped, the process can be identified even if it has ended.
	id, _ := Identify(cmd.Process.Pid)
	family.Roots, family.Session.Leader = []ID{id}, id
	close(identified)
	defer sweep() //nolint:errcheck // It never fails.
	return cmd.Wait()
}
