package storage_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

var (
	harms    = flag.Int("harms", 6, "how many times TestHarmToAKilledServerIsNeverSilent harms a file")
	harmSeed = flag.Uint64("harm-seed", 1, "the seed that chooses each file and harm")
)

// Each round does some work, kills the server, harms one file and starts the server
// again. Each workspace must then have all that it acknowledged, or say that it is
// damaged. In that case the operator puts the harmed part back, and the rounds go on.
func TestHarmToAKilledServerIsNeverSilent(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	h := &harmer{T: t, w: w, other: w.Server.Workspace("other"), random: rand.New(rand.NewPCG(*harmSeed, 0)), acknowledged: map[string][]string{}}
	w.Node("alpha")
	h.agents = spawnSleepers(w, "first", 2)
	outcomes := map[string]int{}
	for round := range *harms {
		h.work(round)
		w.Server.Kill()
		file := h.chooseFile()
		part, sound := h.partWith(file), w.Path("sound")
		h.copy(sound, part)
		what := h.harm(file)
		t.Logf("round %d of -harm-seed %d: %s %s", round, *harmSeed, what, strings.TrimPrefix(file, w.Server.Data))

		outcome := h.judge(file)
		outcomes[outcome]++
		allRun(t, h.agents)
		if outcome != served {
			w.Server.Kill()
			h.copy(part, sound)
			if again := h.judge(""); again != served {
				t.Fatalf("with the harmed part put back: %s", again)
			}
		}
	}
	t.Log(outcomes)
}

const served = "all was served"

type harmer struct {
	*testing.T
	w, other *rig.Workspace
	random   *rand.Rand
	// agents should be running, and acknowledged has the id of every roster entry that each workspace was heard to make.
	agents       []client.Spawned
	acknowledged map[string][]string
	released     int
}

func (h *harmer) work(round int) {
	w := h.w
	oldest := h.agents[0]
	out, err := w.Client.Release(w.Context(), api.ReleaseInput{AgentID: oldest.AgentID}, nil)
	check(h, err)
	if alive := syscall.Kill(oldest.PID, 0) == nil; !out.Confirmed || alive {
		h.Fatalf("the release of %s says confirmed: %t, and its process runs: %t", oldest.Name, out.Confirmed, alive)
	}
	h.released++
	for _, each := range []*rig.Workspace{w, h.other} {
		made, err := each.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: fmt.Sprint("caller", round)})
		check(h, err)
		h.acknowledged[each.ID] = append(h.acknowledged[each.ID], made.ID)
	}
	h.agents = append(h.agents[1:], spawnSleepers(w, fmt.Sprint("worker", round, "-"), 1)...)
}

// chooseFile favours the log and the read models of the workspace that has agents.
func (h *harmer) chooseFile() string {
	data := h.w.Server.Data
	dirs := []string{filepath.Join(streamDir(h.w), "msgs"), filepath.Join(data, "projections", h.w.ID), data}
	var files []string
	check(h, filepath.WalkDir(dirs[h.random.IntN(len(dirs))], func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "damaged") {
			return fs.SkipDir
		} else if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files[h.random.IntN(len(files))]
}

// partWith returns what an operator would put back: a stream's whole folder, or else the one file.
func (h *harmer) partWith(file string) string {
	streams := filepath.Dir(streamDir(h.w)) + "/"
	if inside, ok := strings.CutPrefix(file, streams); ok {
		return streams + strings.Split(inside, "/")[0]
	}
	return file
}

func (h *harmer) copy(to, from string) {
	if content, err := os.ReadFile(from); err == nil {
		check(h, os.RemoveAll(to))
		check(h, os.WriteFile(to, content, 0o600))
	} else {
		replace(h.T, to, from)
	}
}

func (h *harmer) harm(file string) (what string) {
	content, err := os.ReadFile(file)
	check(h, err)
	at := h.random.IntN(max(len(content), 1))
	switch kind := h.random.IntN(6); {
	case kind == 0 || len(content) == 0:
		check(h, os.Remove(file))
		return "deleted"
	case kind == 1:
		content, what = nil, "emptied"
	case kind == 2:
		content, what = content[:at], fmt.Sprint("cut to ", at, " bytes")
	case kind == 3:
		for i := range content {
			content[i] = byte(h.random.Uint32())
		}
		what = "replaced"
	default:
		content[at] ^= 1 << h.random.IntN(8)
		what = fmt.Sprint("flipped a bit in byte ", at, " of")
	}
	check(h, os.WriteFile(file, content, 0o600))
	return what
}

// judge starts the server, and says how it took the harm to a file.
func (h *harmer) judge(file string) (outcome string) {
	server := h.w.Server
	server.Process.Start()
	h.w.Eventually("the server to start or give up", func() bool { return !server.Running() || server.Ready() })
	if !server.Running() {
		if status := server.Wait(); status != 1 || file == "" || strings.Contains(file, "ws_") {
			h.Fatalf("the server ended with status %d, though only what all workspaces share may stop it", status)
		}
		return "the server refused to start"
	}
	outcome = served
	for _, w := range []*rig.Workspace{h.w, h.other} {
		if h.isWhole(w) {
			continue
		} else if !strings.Contains(file, "LOG_"+w.ID) {
			h.Fatalf("%s says that it is damaged, though its log was not harmed", w.ID)
		}
		outcome = "one workspace answered log_damaged"
	}
	return outcome
}

// isWhole returns false for a workspace that says that it is damaged. Any other must have lost nothing.
func (h *harmer) isWhole(w *rig.Workspace) bool {
	var refusal *fault.Error
	w.Eventually("the workspace to answer", func() bool {
		refusal = ask(w, http.MethodGet, "/v1/agents", "").Error
		return refusal == nil || !refusal.Retryable
	})
	if refusal != nil && refusal.Code == fault.LogDamaged {
		return false
	}
	want := slices.Clone(h.acknowledged[w.ID])
	if w == h.w {
		for _, a := range h.agents {
			want = append(want, a.AgentID)
		}
		// The answer to a probe is when the server would find strays.
		w.Eventually("the node to answer a probe", func() bool { return ask(w, http.MethodPost, "/v1/nodes/alpha/probe", "").OK })
	}
	logged, stops := "", 0
	for _, e := range w.Events(events.TypeIdentityRegistered, events.TypeAgentStarted, events.TypeAgentStopRequested) {
		if logged += e.Refs().AgentID; e.Type() == events.TypeAgentStopRequested {
			stops++
		}
	}
	if w == h.w && stops != h.released {
		h.Fatalf("the log has %d stops, and %d agents were released", stops, h.released)
	}
	listed := answers(w)
	for _, id := range want {
		if !strings.Contains(logged, id) || !strings.Contains(listed, id) {
			h.Fatalf("%s was acknowledged, and is lost without a word: in the log %t, listed %t", id, strings.Contains(logged, id), strings.Contains(listed, id))
		}
	}
	return true
}
