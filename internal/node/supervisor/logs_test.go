package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOldestLogsOfExitedAgentsGoFirst(t *testing.T) {
	dir := t.TempDir()
	name := func(i int) string { return fmt.Sprintf("agt_%04d", i) }
	for i := range keptLogs + 2 {
		if err := os.Mkdir(filepath.Join(dir, name(i)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var ar archive
	if err := ar.load(dir, []*Agent{{Launch: Launch{AgentID: name(0)}}}); err != nil {
		t.Fatal(err)
	}
	left, _ := os.ReadDir(dir)
	if len(left) != keptLogs+1 || left[0].Name() != name(0) || left[1].Name() != name(2) {
		t.Fatalf("%d logs are left, starting with %v", len(left), left[:2])
	}

	full := filepath.Join(dir, name(9999))
	segment := filepath.Join(full, "0.log")
	for _, err := range []error{os.Mkdir(full, 0o700), os.WriteFile(segment, nil, 0o600), os.Truncate(segment, keptLogBytes+1)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	ar.add(full)
	if left, _ = os.ReadDir(dir); len(left) != 2 {
		t.Errorf("over the bound on bytes, %d logs are left, want the running agent's and the newest", len(left))
	}
}
