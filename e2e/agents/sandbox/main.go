// Sandbox opens a shell, or runs a command, where the tests of e2e/agents run:
// with the real coding agents and this checkout's muster on the PATH, a scratch
// home, a stub for the model, and no network.
//
//	MUSTER_AGENT_PROGRAMS=$(e2e/agents/install) go run ./e2e/agents/sandbox [COMMAND...]
//
// The model takes orders such as "run: touch made": see modelstub.Obey.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/modelstub"
	"github.com/muster/muster/internal/testing/rig"
)

func main() {
	err := run(os.Args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(command []string) error {
	muster, err := rig.Build() // before the network goes, as it may fetch modules
	if err != nil {
		return err
	}
	if err := os.Setenv("MUSTER_BIN", muster); err != nil {
		return err
	}
	if err := agentrig.Isolate(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sandbox")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer rig.KillWithin(dir)
	model := modelstub.Start()
	defer model.Close()
	home, err := agentrig.NewHome(dir, os.Getenv(agentrig.ProgramsVariable), muster, model.URL)
	if err != nil {
		return err
	}
	if len(command) == 0 {
		command = []string{"bash", "--norc"}
	}
	// env finds the command on the sandbox's PATH, where exec would look on ours.
	cmd := exec.Command("env", append([]string{"--"}, command...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Dir = os.Stdin, os.Stdout, os.Stderr, home.Work
	cmd.Env = append([]string{"HOME=" + dir, "LANG=C.UTF-8", "TERM=" + os.Getenv("TERM"), `PS1=sandbox \W$ `}, home.Variables...)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is for the command.
	return cmd.Run()
}
