package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestTheFleetAsItWas(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	spawned := w.Spawn("early", "exec sleep 600")
	then, thenTime := fmt.Sprint(w.Now().Sequence), *spawned.Invocation.CompletedAt
	w.Eventually("the next millisecond", func() bool { return time.Since(thenTime.Time) > time.Millisecond })
	if _, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "early"}, nil); err != nil {
		t.Fatal(err)
	}
	w.Spawn("late", "exec sleep 600")
	inTokyo := thenTime.In(time.FixedZone("", 9*3600)).Format("2006-01-02 15:04:05.000")

	check := func(zone string, status int, has, lacks string, args ...string) {
		t.Helper()
		p := w.Muster(args...)
		// MUSTER_UNTIL is for 'muster wait', and neither variable may move a list in time.
		p.Env = append(p.Env, "TZ="+zone, "MUSTER_UNTIL=idle", "MUSTER_AT=1")
		got := p.Run()
		if said := got.Stdout + got.Stderr; got.Status != status || !strings.Contains(said, has) || strings.Contains(said, lacks) {
			t.Errorf("%q: %+v", args, got)
		}
	}
	check("UTC", 0, "late", "early", "agents")
	check("UTC", 0, "As it was at sequence "+then, "late", "agents", "--at", then)
	check("UTC", 0, "active", "exited", "agents", "early", "--at", thenTime.Format(time.RFC3339Nano))
	check("UTC", 0, `"name":"late"`, "early", "agents", "--at", "0s", "--json")
	check("UTC", 0, "early", "release", "invocations", "--at", then)
	check("UTC", 0, "never linked", "online", "nodes", "alpha", "--at", fmt.Sprint(enrolled(w)))
	check("UTC", 0, "No jobs", "early", "jobs", "--at", then)
	check("UTC", 0, "release", "late", "invocations", "--search", "EARLY")
	check("UTC", 0, "agent.started", "late", "events", "--follow", "--since", "1h", "--until", then)
	check("UTC", 1, "before the workspace was made", "late", "agents", "--at", "2 days ago")
	check("UTC", 2, "not both", "late", "events", "--since", "1h", "--after", "3")
	if _, err := os.Stat("/usr/share/zoneinfo/Asia/Tokyo"); err != nil {
		t.Skip("the rest needs the system's time zones")
	}
	check("Asia/Tokyo", 0, "early", "late", "agents", "--at", inTokyo)
	check("Europe/Berlin", 2, "came twice", "late", "agents", "--at", "2025-10-26 02:30")
}

// enrolled returns the sequence at which the first node enrolled.
func enrolled(w *rig.Workspace) uint64 {
	page, err := w.Client.Events(w.Context(), client.EventQuery{Types: []events.Type{events.TypeNodeEnrolled}})
	if err != nil {
		w.T.Fatal(err)
	}
	return page.Events[0].Sequence
}
