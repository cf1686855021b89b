package witness_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	harms = flag.Int("harms", 6, "how many times to harm a file of the node")
	seed  = flag.Uint64("seed", 1, "the seed that chooses the harms")
)

// TestHarmToANodesFilesGivesNoFalseProofAndStopsNoAgent harms one file or directory in each
// round, and then ends an agent. The harms add up, as the node and the other agents carry on.
func TestHarmToANodesFilesGivesNoFalseProofAndStopsNoAgent(t *testing.T) {
	f := newFleet(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	agents := []agent{f.spawn("a"), f.spawn("b"), f.spawn("c")}
	unconfirmed := 0
	for round := range *harms {
		paths := f.files(agents)
		path, down := paths[random.IntN(len(paths))], random.IntN(2) == 0
		if down {
			f.node.Kill()
		}
		how := f.harm(random, path, paths[random.IntN(len(paths))])
		// The agent whose file it was is the one most likely to be misjudged.
		i := slices.IndexFunc(agents, func(a agent) bool { return strings.Contains(path, a.AgentID) })
		if i < 0 {
			i = random.IntN(len(agents))
		}
		victim, shimKilled, restarted, dies := agents[i], random.IntN(5) == 0, random.IntN(3) == 0, random.IntN(3) == 0
		t.Logf("round %d: %s %s; daemon down %t, restarted %t; shim killed %t; agent dies %t",
			round, strings.TrimPrefix(path, f.Dir), how, down, restarted, shimKilled, dies)
		if shimKilled {
			f.must(victim.shim.Signal(syscall.SIGKILL))
		}
		if restarted && !down {
			f.node.Kill()
		}
		if down || restarted {
			f.startNode()
		}
		f.wantHealthy(agents...)

		if dies {
			f.must(victim.main.Signal(syscall.SIGKILL))
			if exit := f.AwaitExit(victim.AgentID); exit.Confirmed && victim.anyAlive() {
				t.Fatalf("the exit of %s is confirmed, and a process of it lives", victim.Name)
			}
		}
		if !f.release(victim) {
			unconfirmed++
		}
		agents[i] = f.spawn(fmt.Sprint("w", round))
	}
	f.wantHealthy(agents...)
	for _, a := range agents {
		f.release(a)
	}
	t.Logf("%d harms, and %d releases without proof", *harms, unconfirmed)
}

// files lists the data directory and all in it, less the logs of agents that have ended.
func (f *fleet) files(living []agent) (paths []string) {
	_ = filepath.WalkDir(f.node.Data, func(path string, _ fs.DirEntry, err error) error { // Files come and go meanwhile.
		current := slices.ContainsFunc(living, func(a agent) bool { return strings.Contains(path, a.AgentID) })
		if err == nil && !strings.HasPrefix(filepath.Base(path), ".") && (current || !strings.Contains(path, "agt_")) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// harm does one thing to a path, and says what. It ignores errors, which the node's own mending can cause.
func (f *fleet) harm(random *rand.Rand, path, other string) string {
	info, err := os.Lstat(path)
	regular := err == nil && info.Mode().IsRegular()
	var othersBytes []byte
	if info, err := os.Stat(other); err == nil && info.Mode().IsRegular() {
		othersBytes, _ = os.ReadFile(other)
	}
	choice := random.IntN(8)
	switch {
	case regular && choice == 0:
		_ = os.Truncate(path, 0)
		return "emptied"
	case regular && choice == 1:
		_ = os.Truncate(path, info.Size()/2)
		return "truncated"
	case regular && choice == 2:
		_ = os.WriteFile(path, []byte(`{"format":1}`), 0o600)
		return "overwritten"
	}
	_ = os.RemoveAll(path)
	switch {
	case path == f.node.Data: // With a file in its place, the node could only say so.
	case choice == 3:
		_ = os.WriteFile(path, othersBytes, 0o600)
		return "replaced by a copy of " + strings.TrimPrefix(other, f.Dir)
	case choice == 4:
		_ = os.Mkdir(path, 0o700)
		return "replaced by a directory"
	case choice == 5:
		_ = syscall.Mkfifo(path, 0o600)
		return "replaced by a pipe"
	}
	return "deleted"
}
