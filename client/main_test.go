package client_test

import (
	"bufio"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cli/contexts"
	"github.com/muster/muster/internal/testing/rig"
)

// TestMain gives the examples a real `muster dev`, which this binary plays itself.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "dev" || os.Args[1] == "shim") {
		os.Exit(cli.Main())
	}
	if err := withDev(func() { m.Run() }); err != nil {
		log.Fatal(err)
	}
}

func withDev(run func()) error {
	dir, err := os.MkdirTemp("", "examples")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dev := exec.Command(self, "dev", "--listen", "127.0.0.1:0", "--config-dir", dir)
	dev.Env = []string{"PATH=" + rig.ToolPath(), "HOME=" + dir}
	var complaints strings.Builder
	dev.Stderr = &complaints
	stdout, err := dev.StdoutPipe()
	if err != nil {
		return err
	}
	if err := dev.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), "node.status.online") {
			found := contexts.Dir(dir).Devs()[0]
			os.Setenv("MUSTER_URL", found.URL)
			os.Setenv("MUSTER_TOKEN", found.Token)
			go io.Copy(io.Discard, stdout) //nolint:errcheck // it only keeps the pipe from filling
			run()
			return errors.Join(dev.Process.Signal(os.Interrupt), dev.Wait())
		}
	}
	return errors.Join(dev.Wait(), errors.New(complaints.String()))
}
