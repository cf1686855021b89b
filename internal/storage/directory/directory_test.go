package directory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/natstest"
)

func open(t *testing.T, js jetstream.JetStream) *Directory {
	t.Helper()
	d, err := Open(t.Context(), js, 1)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func create(t *testing.T, d *Directory, name string) (Entry, string) {
	t.Helper()
	e, key, err := d.Create(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return e, key
}

func TestCreateStartsTheLog(t *testing.T) {
	js := natstest.JetStream(t)
	e, key := create(t, open(t, js), "acme")
	log, err := journal.Open(t.Context(), js, e.ID)
	if err != nil {
		t.Fatal(err)
	}
	var commits [][]events.Event
	if err := log.Replay(t.Context(), 0, func(c []events.Event) error { commits = append(commits, c); return nil }); err != nil {
		t.Fatal(err)
	}
	if len(commits) != 1 || len(commits[0]) != 2 {
		t.Fatalf("commits = %v, want one of two events", commits)
	}
	created, issued := commits[0][0], commits[0][1].Data.(*events.TokenIssued)
	want := events.WorkspaceCreated{WorkspaceID: e.ID, Name: "acme", Format: events.Format}
	if created.ID != e.LogID || *created.Data.(*events.WorkspaceCreated) != want {
		t.Errorf("first event = %+v, for entry %+v", created, e)
	}
	if issued.Kind != events.TokenWorkspace || issued.TokenHash != token.Hash(key) {
		t.Errorf("second event = %+v, which is not the key's", issued)
	}
}

func TestAnotherServerSeesAWorkspaceAtOnce(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	here, there := open(t, js), open(t, js)
	lookUps := map[string]func(e Entry, key string) (Entry, error){
		"id":   func(e Entry, _ string) (Entry, error) { return there.ByID(ctx, e.ID) },
		"name": func(e Entry, _ string) (Entry, error) { return there.ByName(ctx, e.Name) },
		"route": func(_ Entry, key string) (Entry, error) {
			_, route := token.Parse(key)
			return there.ByRoute(ctx, route)
		},
	}
	for by, lookUp := range lookUps {
		if _, err := lookUp(Entry{Name: by}, ""); !errors.Is(err, fault.WorkspaceNotFound) {
			t.Errorf("by %s, before: %v", by, err)
		}
		want, key := create(t, here, by)
		if got, err := lookUp(want, key); err != nil || got != want {
			t.Errorf("by %s: %+v, %v; want %+v", by, got, err, want)
		}
	}
}

func TestListSurvivesARestartInOrder(t *testing.T) {
	dir := t.TempDir()
	server := natstest.Start(t, dir)
	d := open(t, server.JetStream())
	var want []Entry
	for _, name := range []string{"m", "z", "a"} {
		e, _ := create(t, d, name)
		want = append(want, e)
	}
	server.Close()
	got, err := open(t, natstest.Start(t, dir).JetStream()).All(t.Context())
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("All = %v, %v; want %v", got, err, want)
	}
}

func TestRacingServersGiveEachNameOnce(t *testing.T) {
	const servers, names = 3, 4
	js := natstest.JetStream(t)
	won := make(chan string, servers*names)
	var wg sync.WaitGroup
	for range servers {
		d := open(t, js)
		wg.Go(func() {
			for i := range names {
				if e, _, err := d.Create(t.Context(), fmt.Sprint("w", i)); err == nil {
					won <- e.Name
				} else if !errors.Is(err, fault.WorkspaceExists) {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	all, err := open(t, js).All(t.Context())
	if err != nil || len(all) != names || len(won) != names {
		t.Errorf("%d creations succeeded and %d are listed (%v), want %d", len(won), len(all), err, names)
	}
	if info, err := js.AccountInfo(t.Context()); err != nil || info.Streams != names+1 {
		t.Errorf("account = %+v, %v: a loser left its log behind", info, err)
	}
}

func TestNames(t *testing.T) {
	d := open(t, natstest.JetStream(t))
	create(t, d, "café *.>")
	for name, want := range map[string]fault.Code{
		" cafe\u0301 *.>\r\n":                fault.WorkspaceExists,
		" ":                                  fault.InvalidRequest,
		"a\nb":                               fault.InvalidRequest,
		"\xff":                               fault.InvalidRequest,
		strings.Repeat("é", maxNameLength+1): fault.InvalidRequest,
	} {
		if _, _, err := d.Create(t.Context(), name); !errors.Is(err, want) {
			t.Errorf("Create(%q) = %v, want %s", name, err, want)
		}
	}
}

func TestARouteIsNeverShared(t *testing.T) {
	d := open(t, natstest.JetStream(t))
	e, _ := create(t, d, "first")
	if err := d.admit(t.Context(), Entry{ID: e.ID, Name: "second"}); !errors.Is(err, fault.Unavailable) {
		t.Errorf("admit = %v, want a retryable refusal", err)
	}
}

// lostAnswer stores each publish and reports a timeout.
type lostAnswer struct{ jetstream.JetStream }

func (l lostAnswer) Publish(ctx context.Context, subject string, data []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	_, err := l.JetStream.Publish(ctx, subject, data, opts...)
	return nil, errors.Join(err, context.DeadlineExceeded)
}

func TestALostAnswerDoesNotLoseTheKey(t *testing.T) {
	d := open(t, lostAnswer{natstest.JetStream(t)})
	e, key := create(t, d, "acme")
	if all, err := d.All(t.Context()); err != nil || key == "" || !slices.Equal(all, []Entry{e}) {
		t.Errorf("All = %v, %v; key %q", all, err, key)
	}
}

func TestMissesShareTheirReads(t *testing.T) {
	js := natstest.JetStream(t)
	d := open(t, js)
	before, start := js.Conn().Stats().OutMsgs, time.Now()
	var wg sync.WaitGroup
	for i := range 500 {
		wg.Go(func() {
			if _, err := d.ByRoute(t.Context(), fmt.Sprint(i)); !errors.Is(err, fault.WorkspaceNotFound) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	requests, allowed := js.Conn().Stats().OutMsgs-before, uint64(time.Since(start)/refreshEvery)+1
	if requests > min(allowed, 250) {
		t.Errorf("500 misses made %d requests, in the time for %d", requests, allowed)
	}
}

func TestUnreadableEntriesAreRefused(t *testing.T) {
	for stored, want := range map[string]fault.Code{
		`{"format":3,"id":{"shape":"new"}}`: fault.NotSupported,
		`{"format":1,"id":"ws_`:             fault.LogDamaged,
		`{}`:                                fault.LogDamaged,
	} {
		js := natstest.JetStream(t)
		open(t, js)
		if _, err := js.Publish(t.Context(), subject, []byte(stored)); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), js, 1); !errors.Is(err, want) {
			t.Errorf("with %s: %v, want %s", stored, err, want)
		}
	}
}

func TestARemovalFreesTheNameOnEveryServer(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	here := open(t, js)
	old, _ := create(t, here, "acme")
	there := open(t, js)
	_, heard := there.Removals()
	if err := here.Remove(ctx, old.ID); err != nil {
		t.Fatal(err)
	}
	if err := there.Remove(ctx, old.ID); !errors.Is(err, fault.WorkspaceNotFound) {
		t.Errorf("a second removal: %v", err)
	}
	<-heard
	fresh, _ := create(t, there, "acme")
	for _, d := range []*Directory{here, there, open(t, js)} {
		if found, err := d.Find(ctx, " acme "); err != nil || found.ID != fresh.ID {
			t.Errorf("the name finds %+v, %v; want %s", found, err, fresh.ID)
		}
		if _, err := d.ByRoute(ctx, token.Route(old.ID)); !errors.Is(err, fault.WorkspaceNotFound) {
			t.Errorf("the old tokens' route: %v", err)
		}
		if removed, _ := d.Removals(); !slices.Equal(removed, []string{old.ID}) {
			t.Errorf("the removals are %v", removed)
		}
	}
}
