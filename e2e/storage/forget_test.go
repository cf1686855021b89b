package storage_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func TestWhatIsForgottenStaysSoAndTheRestVerifies(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--retain", "1s", "--forget-after", "1s")
	node := w.Node("alpha")
	w.Spawn("gone", "sleep 600")
	_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "gone"}, nil)
	check(t, err)
	w.Spawn("survivor", "sleep 600")
	trimAllSoFar(w)
	isForgotten := func() bool {
		_, err := w.Client.Agent(w.Context(), "gone", nil)
		return errors.Is(err, fault.AgentNotFound)
	}
	w.Eventually("the agent to be forgotten", isForgotten)

	w.Server.Kill()
	ends(t, w.Command("verify", "--data", w.Server.Data), 0)
	check(t, os.RemoveAll(filepath.Join(w.Server.Data, "projections")))
	w.Server.Args = append(w.Server.Args, "--retain", "0", "--forget-after", "0")
	w.Server.Start()
	w.AwaitReady(node)
	if !isForgotten() {
		t.Error("a rebuild brought the agent back")
	}
	ends(t, w.Muster("release", "survivor"), 0)
}

func TestForgettingNeedsARetentionThatIsNoLonger(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	for _, flags := range [][]string{{"--forget-after", "30d"}, {"--forget-after", "30d", "--retain", "31d"}} {
		ends(t, r.Command(append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0"}, flags...)...), 2, "needs a --retain")
	}
}
