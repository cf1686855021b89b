package upgrade_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

func TestAnOldServersPresentIsNotShownAsThePast(t *testing.T) {
	older, r := firstRelease(t), rig.New(t)
	server := r.NewServer()
	server.Program = older
	server.Start()
	w := server.Workspace("test")
	add := func(name string) {
		_, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: name})
		must(t, err)
	}
	add("early")
	then := fmt.Sprint(w.Now().Sequence)
	add("late")
	for _, command := range []string{"agents --at 1", "agents late --at 1", "agents nobody --at 1", "nodes --at 1h", "invocations --search x", "events --since 2", "events --until 1"} {
		if got := w.Muster(strings.Fields(command)...).Run(); got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "upgrade it") {
			t.Errorf("%s: %+v", command, got)
		}
	}

	server.Stop()
	server.Program = rig.Binary(t)
	server.Start()
	if got := w.Muster("agents", "--at", then).Run(); !strings.Contains(got.Stdout, "early") || strings.Contains(got.Stdout, "late") {
		t.Errorf("after the upgrade, the old server's past is %+v", got)
	}
}
