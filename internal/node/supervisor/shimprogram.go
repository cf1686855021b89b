package supervisor

import (
	"fmt"
	"os"
	"os/exec"
)

// runningProgram is, on Linux, the daemon's own program, whatever has happened to its file.
const runningProgram = "/proc/self/exe"

// ShimProgram returns the file to run as a shim. If the daemon's own has been removed
// or replaced, it goes on with the one that it was started from where the system can.
func (s *Supervisor) ShimProgram() (string, error) {
	path, err := exec.LookPath(s.shimCommand[0])
	if s.shimIsSelf && (err != nil || !isRunningProgram(path)) {
		path, err = exec.LookPath(runningProgram)
	}
	if err != nil {
		return "", fmt.Errorf("the program of its shims: %w", err)
	}
	return path, nil
}

func isRunningProgram(path string) bool {
	running, runningErr := os.Stat(runningProgram)
	named, err := os.Stat(path)
	return runningErr == nil && err == nil && os.SameFile(running, named)
}
