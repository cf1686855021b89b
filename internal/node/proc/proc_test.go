package proc

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestGroupsInitAndSelfAreNeverSignallable(t *testing.T) {
	for _, pid := range []int{0, 1, -1, -syscall.Getpgrp(), os.Getpid()} {
		if signallable(pid) {
			t.Errorf("pid %d is signallable", pid)
		}
	}
}

func TestNoRootsMeansNoMembers(t *testing.T) {
	if members, err := (Family{Roots: []ID{{}}}).Members(); err != nil || len(members) != 0 {
		t.Errorf("members = %v, %v", members, err)
	}
}

// start runs a script that prints the pid of a child, and returns both processes.
func start(t *testing.T, script string) (parent, child ID) {
	cmd := exec.Command("sh", "-c", script)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscanln(bufio.NewReader(out), &pid); err != nil {
		t.Fatal(err)
	}
	parent, _ = Identify(cmd.Process.Pid)
	child, _ = Identify(pid)
	t.Cleanup(func() {
		Family{Roots: []ID{parent, child}}.Stop(t.Context())
		_ = cmd.Wait()
	})
	if !parent.Alive() || !child.Alive() {
		t.Fatal("the processes are not alive")
	}
	return parent, child
}

func TestAPidIsNotAnIdentity(t *testing.T) {
	_, child := start(t, "sleep 600 & echo $!; wait")
	earlier, rebooted := child, child
	earlier.Start--
	rebooted.Boot = "another"
	for _, id := range []ID{earlier, rebooted} {
		if id.Alive() || id.Signal(syscall.SIGKILL) == nil {
			t.Errorf("%+v was taken for %+v", id, child)
		}
	}
}

func TestStopKillsWhatIgnoresTermAndCountsZombiesAsGone(t *testing.T) {
	parent, child := start(t, `sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait`)
	grace, endGrace := context.WithCancel(t.Context())
	go func() {
		parent.Wait(t.Context()) // From here on the child is an orphan.
		endGrace()
	}()
	if survivors := (Family{Roots: []ID{parent}}).Stop(grace); len(survivors) > 0 || parent.Alive() || child.Alive() {
		t.Errorf("survivors %v, parent alive %v, child alive %v", survivors, parent.Alive(), child.Alive())
	}
}

func TestStopReachesASuspendedProcessWithTerm(t *testing.T) {
	_, child := start(t, "sleep 600 & echo $!; wait")
	if err := child.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	if (Family{Roots: []ID{child}}).Stop(t.Context()); child.Alive() {
		t.Error("it is alive")
	}
}
