package dashboard_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

// Inspect finds what is cut at 390 pixels, and with axe-core what is not accessible.
func TestEverythingCanBeRead(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a_name_that_goes_on_", 5)
	w, p := open(t)
	p.Sees("#token")
	p.Inspect("sign-in")
	w.Node("build-01", "--max-agents", "8")
	_, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: long + "node"})
	must(t, err)
	w.Spawn(long+"one", `"$MUSTER_BIN" report working; exec sleep 600`)
	w.Spawn(long+"two", "exec sleep 600")
	failing := rig.Script("migrate", "echo "+strings.Repeat("unbroken", 30)+"; echo no licence; exit 7")
	failing.StableMs, failing.Labels = new(int64(60_000)), events.Labels{"team": "web"}
	if _, err := w.Client.Spawn(w.Context(), failing, nil); err == nil {
		t.Fatal("a process that exits at once was confirmed")
	}

	p.SignIn(w.Key)
	for _, view := range []struct{ address, selector, text string }{
		{"nodes", "tr", long + "node"},
		{"agents", "tr", long + "two"},
		{"invocations", "tr", "exited with status 7"},
		{"timeline", ".label", "two"},
		{"why/migrate", ".log", "no licence"},
	} {
		p.Visit(view.address)
		p.Sees(view.selector, view.text)
		p.Inspect(strings.TrimSuffix(view.address, "/migrate"))
	}
	p.Phone()
	p.Visit("timeline")
	p.Sees(".label", "…", "one")
	p.Sees(".label", "…", "two")
}
