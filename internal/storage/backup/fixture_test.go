package backup_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/retention"
	"github.com/muster/muster/internal/storage/backup"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/verify"
)

var fixtureDir = flag.String("add-fixture", "", "write a new fixture to this directory, which must not exist")

// fixtureKey seals nothing but these tests' data.
const fixtureKey = "a sealing key for tests only"

// expected is what a restored server must answer. It may add fields.
type expected struct {
	SealKey string `json:"seal_key"`
	// Answers are by workspace key, and then by path.
	Answers map[string]map[string]json.RawMessage `json:"answers"`
}

// asked leaves out what depends on the date, such as mail, which expires.
var asked = []string{
	"/v1/workspace", "/v1/nodes", "/v1/agents", "/v1/agents?status=exited", "/v1/invocations", "/v1/actions",
	"/v1/observer-tokens", "/v1/pools", "/v1/channels/general/members",
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is what users have on their disks. None is ever changed or removed.
func TestEveryFixtureOpens(t *testing.T) {
	dirs, _ := filepath.Glob("testdata/format-*")
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			file, err := os.ReadFile(filepath.Join(dir, "muster.bak"))
			check(t, err)
			text, err := os.ReadFile(filepath.Join(dir, "expected.json"))
			check(t, err)
			var want expected
			check(t, json.Unmarshal(text, &want))
			want.heldBy(t, restored(t, file, want.SealKey))
		})
	}
}

// The trimmed workspace has the same history as the whole one, so its answers all come from a snapshot.
func TestARestoredServerGivesTheSameAnswers(t *testing.T) {
	s := servertest.Start(t, patient(t.TempDir(), fixtureKey))
	whole, trimmed := s.Workspace("whole é"), s.Workspace("trimmed")
	history(t, whole)
	history(t, trimmed)
	w := trimmed.Writer()
	check(t, retention.Policy{Room: func() error { return nil }, Log: zerolog.Nop()}.Trim(t.Context(), w, time.Now().Add(time.Hour)))
	if first, err := w.Log().First(t.Context()); err != nil || first == 1 {
		t.Fatalf("the log starts at %d (%v)", first, err)
	}
	trimmed.Identity("after-the-snapshot")
	s.Restart() // so that, as after a restore, no node is linked

	want := expected{fixtureKey, map[string]map[string]json.RawMessage{}}
	for _, w := range []*servertest.Workspace{whole, trimmed} {
		want.Answers[w.Token] = map[string]json.RawMessage{}
		for _, path := range asked {
			want.Answers[w.Token][path] = servertest.Data[json.RawMessage](w.Get(path))
		}
		var page struct {
			Events []json.RawMessage `json:"events"`
		}
		check(t, json.Unmarshal(w.Get("/v1/events?limit=1000").Data, &page))
		want.Answers[w.Token][fmt.Sprint("/v1/events?limit=", len(page.Events))], _ = json.Marshal(page)
	}
	var file bytes.Buffer
	check(t, s.As(s.AdminToken()).Client().Backup(t.Context(), &file))
	want.heldBy(t, restored(t, file.Bytes(), fixtureKey))

	if *fixtureDir != "" && !t.Failed() {
		text, err := json.MarshalIndent(want, "", " ")
		check(t, err)
		check(t, os.Mkdir(*fixtureDir, 0o755))
		check(t, os.WriteFile(filepath.Join(*fixtureDir, "muster.bak"), file.Bytes(), 0o644))
		check(t, os.WriteFile(filepath.Join(*fixtureDir, "expected.json"), append(text, '\n'), 0o644))
	}
}

// patient is for a server in which nothing happens by itself.
func patient(dir, sealKey string) func(*server.Config) {
	return func(cfg *server.Config) {
		cfg.DataDir, cfg.SealKey, cfg.NATSListen, cfg.Policy.RestartGrace = dir, sealKey, "127.0.0.1:0", time.Hour
		cfg.Advertise = "fixture" // or the log would hold the host's name
	}
}

func restored(t *testing.T, file []byte, sealKey string) *servertest.Server {
	t.Helper()
	dir := t.TempDir()
	_, err := server.Restore(t.Context(), server.Config{DataDir: dir, SealKey: sealKey, Log: zerolog.Nop()}, bytes.NewReader(file), func(backup.Extent) {})
	check(t, err)
	return servertest.Start(t, patient(dir, sealKey))
}

func (e expected) heldBy(t *testing.T, s *servertest.Server) {
	t.Helper()
	for key, answers := range e.Answers {
		for path, answer := range answers {
			var want any
			check(t, json.Unmarshal(answer, &want))
			covers(t, path, servertest.Data[any](s.As(key).Get(path)), want)
		}
		report, err := verify.Served(t.Context(), s.As(key).Client(), verify.DefaultGrace)
		if err != nil || report.Violations > 0 {
			t.Errorf("verify: %v, %v", report.Findings, err)
		}
	}
}

// covers fails the test unless got is want, with or without more fields.
func covers(t *testing.T, at string, got, want any) {
	t.Helper()
	gotFields, _ := got.(map[string]any)
	gotItems, _ := got.([]any)
	if fields, ok := want.(map[string]any); ok && gotFields != nil {
		for name, field := range fields {
			covers(t, at+" ."+name, gotFields[name], field)
		}
	} else if items, ok := want.([]any); ok && len(items) == len(gotItems) {
		for i, item := range items {
			covers(t, fmt.Sprintf("%s[%d]", at, i), gotItems[i], item)
		}
	} else if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %v, want %v", at, got, want)
	}
}

// history gives a workspace rows of every kind, and leaves nothing open that time could end.
func history(t *testing.T, w *servertest.Workspace) {
	ok := func(r servertest.Reply) {
		t.Helper()
		if !r.OK {
			t.Fatal(r.Body)
		}
	}
	ctx, c := t.Context(), w.Client()

	alpha, beta := w.Node("alpha"), w.Node("beta")
	ok(w.Post("/v1/agents/spawn", api.SpawnInput{Name: "crashes", Harness: servertest.Harness, Node: "alpha", StableMs: new(int64(0))}))
	_, grant := alpha.Start()
	alpha.Exit(grant.AgentID, 7)
	beta.Obey()
	for _, name := range []string{"released", "runs"} {
		_, err := c.Spawn(ctx, api.SpawnInput{
			Name: name, Harness: servertest.Harness, Node: "beta", StableMs: new(int64(0)), Task: "<b>é</b> 🙂", Env: map[string]string{"SEALED": "secret"},
		}, &client.InvokeOptions{IdempotencyKey: name})
		check(t, err)
	}
	_, err := c.Release(ctx, api.ReleaseInput{Name: "released", Reason: "done"}, nil)
	check(t, err)
	ok(w.Post("/v1/nodes/alpha/drain", ""))
	ok(w.Post("/v1/nodes/alpha/undrain", ""))
	ok(w.Post("/v1/agents/spawn", api.SpawnInput{Name: "never-starts", Harness: servertest.Harness, Node: "alpha"}))
	_, err = c.RemoveNode(ctx, "alpha", &client.RemoveNodeOptions{Force: true})
	check(t, err)
	ok(w.Post("/v1/enrolments", api.NewEnrolment{Name: "gamma"}))

	handler := w.Identity("handler")
	ok(handler.Post("/v1/channels/general/join", ""))
	ok(handler.Post("/v1/channels/other/join", ""))
	ok(handler.Post("/v1/channels/other/leave", ""))
	ok(w.Do(http.MethodPatch, "/v1/agents/handler", `{"persona":"reviews","metadata":{"team":"a"}}`))
	for _, name := range []string{"review", "removed"} {
		ok(w.Post("/v1/actions", api.NewAction{Name: name, HandlerAgent: "handler"}))
	}
	ok(w.Delete("/v1/actions/removed"))
	ok(handler.With("Idempotency-Key", "first").Post("/v1/dm", `{"to":"runs","text":"hello"}`))
	w.Identity("leaves")
	ok(w.Post("/v1/agents/leaves/rotate-token", ""))
	ok(w.Delete("/v1/agents/leaves"))
	w.Observer("reads", api.ScopeStream)
	w.Observer("revoked", api.ScopeStream)
	ok(w.Delete("/v1/observer-tokens/revoked"))

	for _, name := range []string{"billing", "deleted"} {
		ok(w.Post("/v1/consumers", api.NewConsumer{Name: name, EventTypes: []string{"agent.exited"}}))
	}
	ok(w.Delete("/v1/consumers/deleted"))
	for _, last := range []string{"disable", ""} {
		// No event of this type follows, so nothing is ever sent.
		id := servertest.Data[api.Subscription](w.Post("/v1/subscriptions", api.NewSubscription{
			URL: "https://hooks.invalid/muster", Format: api.FormatCloudEvents, Events: []string{string(events.TypeWorkspaceCreated)}, Headers: map[string]string{"X-Key": "secret"},
		})).ID
		hook, at := "/v1/subscriptions/"+id, w.Sequence()
		for _, command := range []decide.Command{
			dispatcher.FailWebhookDelivery{SubscriptionID: id, EventSequence: at - 1, Tries: 12, Error: "refused"},
			dispatcher.FailWebhookDelivery{SubscriptionID: id, EventSequence: at, Tries: 12, Error: "refused"},
			dispatcher.ClearWebhookDelivery{SubscriptionID: id, EventSequence: at},
			dispatcher.NoteWebhookProgress{ID: id, Generation: at, Through: at + 1},
		} {
			_, err := w.Writer().Do(ctx, command, events.Cause{})
			check(t, err)
		}
		ok(w.Post(hook+"/replay", api.Replay{From: at}))
		for step := range strings.FieldsSeq("rotate disable enable " + last) {
			ok(w.Post(hook+"/"+step, ""))
		}
		if last == "" {
			ok(w.Delete(hook))
		}
	}
	for _, name := range []string{"idle", "removed"} {
		_, err := c.SavePool(ctx, events.PoolSpec{Name: name, Harnesses: []string{"pooled"}, MaxNodes: 2})
		check(t, err)
	}
	check(t, c.RemovePool(ctx, "removed"))
	ok(w.Post("/v1/agents/spawn", `{"name":"waits","cli":"absent","queue":true}`))
	_, err = c.Release(ctx, api.ReleaseInput{Name: "waits"}, nil)
	check(t, err)
	ok(w.Post("/v1/agents/spawn", `{"name":"deferred","cli":"pooled","pool":"idle","eager":false}`))

	open, err := c.Invocations(ctx, client.InvocationQuery{})
	check(t, err)
	for _, v := range open.Items {
		if !v.Status.Ended() {
			t.Fatalf("an invocation is still open: %+v", v)
		}
	}
	mail, err := c.Deliveries(ctx, client.DeliveryQuery{})
	check(t, err)
	check(t, c.AckThrough(ctx, mail[len(mail)-2].ID))
}
