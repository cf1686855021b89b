package server_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

func TestDeletedReadModelsGiveTheSameAnswersAndStartNothing(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	n, boss := w.Node("alpha"), w.Identity("boss")
	w.Observer("o", api.ScopeNodes)
	running := boss.Spawn(n, "running")
	n.Exit(w.Spawn(n, "crashed").AgentID, 7)
	answers := func() (all []byte) {
		for _, path := range []string{"agents", "agents?status=exited", "invocations", "observer-tokens"} {
			all = append(all, wire.JSON(servertest.Data[any](w.Get("/v1/"+path)))...)
		}
		node := servertest.Data[api.Node](boss.Get("/v1/nodes/alpha"))
		node.LastHeartbeatAt = nil
		return append(all, wire.JSON(node)...)
	}
	before, sequence := answers(), w.Sequence()

	must(t, s.Stop())
	must(t, os.RemoveAll(filepath.Join(s.Config.DataDir, server.ProjectionsDir)))
	s.Restart()
	if after := answers(); !bytes.Equal(before, after) {
		t.Errorf("before: %s\nafter:  %s", before, after)
	}
	n.Link()
	n.Granted(&wire.Inventory{Request: servertest.Request(), Agents: []wire.Held{{AgentID: running.AgentID, Name: running.Name}}})
	if added := w.Events(client.EventQuery{After: events.Cursor{Sequence: sequence}}); len(added) != 1 || added[0].Type() != events.TypeWriterStarted {
		t.Errorf("the rebuild added %s", wire.JSON(added))
	}
	must(t, s.Stop())
	for f, err := n.Read(); err == nil; f, err = n.Read() {
		if invoke, ok := f.(*wire.Invoke); ok && invoke.Action != wire.ActionProbe {
			t.Errorf("the node was sent %s", wire.Encode(f))
		}
	}
}

func TestAWorkspaceWhoseLogWasRolledBackStopsAlone(t *testing.T) {
	s := servertest.Start(t)
	damaged, healthy := s.Workspace("a"), s.Workspace("b")
	must(t, s.Stop())
	log, readModels, backup := filepath.Join(s.Config.DataDir, server.LogDir), filepath.Join(s.Config.DataDir, server.ProjectionsDir), t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(log)))
	s.Restart()
	damaged.Identity("forgotten")
	must(t, s.Stop())
	must(t, errors.Join(os.RemoveAll(log), os.CopyFS(log, os.DirFS(backup)), os.RemoveAll(filepath.Join(readModels, healthy.ID))))

	s.Restart()
	damaged.Get("/v1/agents").Refused(fault.LogDamaged, "muster rebuild")
	healthy.Identity("served")
	if ready := s.As("").Get("/readyz"); !ready.OK {
		t.Error(ready.Body)
	}

	must(t, s.Stop())
	must(t, os.RemoveAll(filepath.Join(readModels, damaged.ID)))
	s.Restart()
	damaged.Get("/v1/agents/forgotten").Refused(fault.AgentNotFound)
}

// faulty is a command that breaks the rule that a refusal emits nothing, which ends its writer.
type faulty struct{}

func (faulty) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	tx.Emit(events.Cause{}, &events.WriterStarted{Format: events.Format})
	return decide.Outcome{}, fault.New(fault.InvalidRequest, "no")
}

func TestAWriterThatFailsIsStartedAgain(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	if _, err := w.Writer().Do(t.Context(), faulty{}, events.Cause{}); !errors.Is(err, fault.OutcomeUnknown) {
		t.Fatal(err)
	}
	s.AwaitLog("starting it again")
	patient, err := client.New(client.Config{URLs: []string{s.URL()}, Token: w.Token, RetryFor: servertest.Patience})
	must(t, err)
	_, err = patient.CreateIdentity(t.Context(), api.NewIdentity{Name: "later"})
	must(t, err)
}

func TestAServerRefusesWhatWouldHarmItsData(t *testing.T) {
	s := servertest.Start(t)
	refused := func(change func(*server.Config), mentions string) error {
		t.Helper()
		cfg := s.Config
		change(&cfg)
		started, err := server.Start(t.Context(), cfg)
		if err == nil {
			t.Fatal("the server started", started.Stop())
		} else if !strings.Contains(err.Error(), mentions) {
			t.Errorf("%q does not mention %q", err, mentions)
		}
		return err
	}
	_ = refused(func(*server.Config) {}, "another muster server")
	if err := refused(func(c *server.Config) { c.DataDir, c.Listen = t.TempDir(), strings.TrimPrefix(s.URL(), "http://") }, "listen"); !errors.Is(err, syscall.EADDRINUSE) {
		t.Error(err)
	}
	admin, keyFile := s.AdminToken(), filepath.Join(s.Config.DataDir, server.SealKeyFile)
	for _, name := range []string{server.AdminTokenFile, server.SealKeyFile} {
		if info, err := os.Stat(filepath.Join(s.Config.DataDir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	must(t, s.Stop())

	_ = refused(func(c *server.Config) { c.SealKey = "short" }, "at least")
	_ = refused(func(c *server.Config) { c.SealKey = strings.Repeat("k", 32) }, "another sealing key")
	must(t, os.Remove(keyFile))
	_ = refused(func(*server.Config) {}, "--replace-seal-key")
	if _, err := os.Stat(keyFile); err == nil {
		t.Error("a refused start left a key behind")
	}
	for _, s.Config.ReplaceSealKey = range []bool{true, false} {
		s.Restart()
	}
	if s.AdminToken() != admin {
		t.Error("the admin token changed")
	}
}

func TestStoppingEndsStreamsAndLinksCleanly(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	stream := w.With("Accept", "text/event-stream").Open(http.MethodGet, "/v1/events?after=latest", "")
	defer stream.Body.Close()
	waited := make(chan servertest.Reply, 1)
	go func() { waited <- w.Post(spawnPath+"?wait=300000", spawnOf("w")) }()
	servertest.Next[*wire.Invoke](n)

	closed := make(chan error, 1)
	go func() {
		_, err := n.Read()
		closed <- err
	}()
	must(t, s.Stop())
	if v := servertest.Data[api.Invocation](<-waited); v.Status != api.Dispatched {
		t.Errorf("the wait ended with %+v", v)
	}
	if _, err := io.Copy(io.Discard, stream.Body); err != nil {
		t.Errorf("the stream was cut: %v", err)
	}
	if err := <-closed; websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the link ended with %v", err)
	}
}
