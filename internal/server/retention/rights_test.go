package retention_test

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/backup"
	"github.com/muster/muster/internal/testing/servertest"
)

func TestRightsAndRevocationsOutliveTheirEvents(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(cfg *server.Config) { cfg.SealKey, cfg.Policy.OwnRights = strings.Repeat("test-only", 4), true })
	w := aging{Workspace: s.Workspace("a"), t: t, server: s}
	issued := func(path string, in any) servertest.Caller {
		return s.As(servertest.Data[api.Key](w.Post(path, in)).Token)
	}
	narrow := func(name string) servertest.Caller {
		limits := events.KeyLimits{Harnesses: []string{servertest.Harness}, Labels: events.Labels{"team": "red"}}
		return issued("/v1/keys", api.NewKey{Name: name, Scopes: []string{api.ScopeSpawn}, Limits: limits, ExpiresAt: events.At(time.Now().Add(twoDays))})
	}
	revoked, replaced := narrow("revoked"), narrow("rotated")
	overlapping := issued("/v1/keys/rotated/rotate", "")
	latest := issued("/v1/keys/rotated/rotate", api.KeyRotation{OverlapMs: time.Hour.Milliseconds()})
	orphan := s.As(servertest.Data[api.Agent](revoked.Post("/v1/agents", api.NewIdentity{Name: "orphan"})).Token)
	own := w.Identity("own")
	w.Delete("/v1/keys/revoked")
	s.Config.Policy = nil // What follows a restart must come from the log, and not from the flag.

	holders := func() (all []api.Holder) {
		for _, c := range []servertest.Caller{overlapping, latest, orphan, own} {
			all = append(all, servertest.Data[api.Holder](c.Get("/v1/whoami")))
		}
		return all
	}
	want, lastChange := holders(), w.Sequence()
	if want[2].KeyID == "" || want[3].Rights != events.RightsOwn {
		t.Fatalf("the tokens are not narrow to begin with: %+v", want)
	}
	check := func(after string) {
		t.Helper()
		if got := holders(); !reflect.DeepEqual(got, want) {
			t.Errorf("after %s the tokens are\n%+v, want\n%+v", after, got, want)
		}
		revoked.Get("/v1/whoami").Refused(fault.Unauthorized)
		replaced.Get("/v1/whoami").Refused(fault.Unauthorized)
		for _, c := range []servertest.Caller{latest, orphan} {
			c.Post("/v1/agents/spawn", api.SpawnInput{Name: "x", Harness: "other"}).Refused(fault.Forbidden, "only the harnesses")
			c.Get("/v1/agents/own").Refused(fault.AgentNotFound)
		}
		own.Get("/v1/agents/orphan").Refused(fault.AgentNotFound)
		w.Post("/v1/keys", api.NewKey{Name: "rotated"}).Refused(fault.KeyExists)
	}

	w.forget(twoDays)
	if first, err := w.Writer().Log().First(t.Context()); err != nil || first <= lastChange {
		t.Fatalf("the log starts at %d (%v), and so still has the keys' events", first, err)
	}
	check("trimming and forgetting")

	w.must(s.Stop())
	rebuilt, err := server.Rebuild(t.Context(), s.Config, "", func(server.Rebuilt) {})
	if err != nil || len(rebuilt) != 1 || rebuilt[0].Error != nil {
		t.Fatalf("the rebuild gave %+v, %v", rebuilt, err)
	}
	s.Restart()
	check("a rebuild")

	reply := s.As(s.AdminToken()).Open(http.MethodGet, "/v1/backup", "")
	defer reply.Body.Close()
	file, err := io.ReadAll(reply.Body)
	w.must(err)
	w.must(s.Stop())
	s.Config.DataDir = t.TempDir()
	_, err = server.Restore(t.Context(), s.Config, bytes.NewReader(file), func(backup.Extent) {})
	w.must(err)
	s.Restart()
	check("a restore")
	w.must(s.Stop()) // before its directory is deleted
}
