package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/backup"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsd"
	"github.com/muster/muster/internal/testing/servertest"
)

func removeWorkspace(s *servertest.Server, nameOrID string) servertest.Reply {
	return s.As(s.AdminToken()).Delete("/v1/workspaces/" + nameOrID)
}

// expectListed takes the workspaces as "name:status", with spaces between.
func expectListed(t *testing.T, s *servertest.Server, want string) {
	t.Helper()
	var got []string
	for _, w := range servertest.Data[[]api.ListedWorkspace](s.As(s.AdminToken()).Get("/v1/workspaces")) {
		got = append(got, w.Name+":"+w.Status)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the list is %q, want %q", got, want)
	}
}

// awaitNoFiles returns once no file in the data directory is named after a workspace. NATS deletes a stream's
// files in the background.
func awaitNoFiles(t *testing.T, s *servertest.Server, workspaceID string) {
	t.Helper()
	for tick, timeout := time.Tick(10*time.Millisecond), time.After(servertest.Patience); ; {
		var left string
		_ = filepath.WalkDir(s.Config.DataDir, func(path string, _ fs.DirEntry, _ error) error { // files vanish during the walk
			if strings.Contains(path, workspaceID) {
				left = path
			}
			return nil
		})
		if left == "" {
			return
		}
		select {
		case <-tick:
		case <-timeout:
			t.Fatalf("%s is left", left)
		}
	}
}

func TestRemovalEndsAllThatAWorkspaceHad(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(cfg *server.Config) { cfg.NATSListen = "127.0.0.1:0" })
	w, other := s.Workspace("acme"), s.Workspace("other")
	identity, node := w.Identity("orchestrator"), w.Node("alpha")
	other.Identity("stays")
	servertest.Data[api.Consumer](w.Post("/v1/consumers", api.NewConsumer{Name: "audit"}))
	must(t, w.Writer().Log().SaveSnapshot(t.Context(), func(to io.Writer) (journal.Snapshot, error) {
		at, err := w.Writer().Store().Export(to)
		return journal.Snapshot{At: at}, err
	}))
	for _, kept := range []string{
		filepath.Join(server.LogDir, natsd.DamagedDir, journal.StreamName(w.ID)), filepath.Join(server.ProjectionsDir, "damaged-"+w.ID),
	} {
		must(t, os.MkdirAll(filepath.Join(s.Config.DataDir, kept), 0o700))
	}
	stream := w.With("Accept", "text/event-stream").Open(http.MethodGet, "/v1/events", "")
	defer stream.Body.Close()
	kicked := make(chan struct{})
	subscriber, err := nats.Connect(s.NATSAddr(), nats.Token(w.Token), nats.NoReconnect(), nats.Timeout(servertest.Patience),
		nats.ClosedHandler(func(*nats.Conn) { close(kicked) }))
	must(t, err)
	defer subscriber.Close()
	expectListed(t, s, "acme:ready other:ready")
	w.Get("/v1/workspaces").Refused(fault.Unauthorized, "admin token")
	w.Delete("/v1/workspaces/acme").Refused(fault.Unauthorized, "admin token")

	if removed := servertest.Data[api.Workspace](removeWorkspace(s, "acme")); removed.ID != w.ID {
		t.Errorf("removed %+v, want %s", removed, w.ID)
	}
	w.Get("/v1/nodes").Refused(fault.Unauthorized)
	identity.Get("/v1/nodes").Refused(fault.AgentTokenInvalid)
	removeWorkspace(s, w.ID).Refused(fault.WorkspaceNotFound)
	_, err = io.Copy(io.Discard, stream.Body)
	must(t, err)
	for err == nil {
		_, err = node.Read()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		t.Error("the node's link stayed open")
	}
	select {
	case <-kicked:
	case <-time.After(servertest.Patience):
		t.Error("the NATS subscriber stayed connected")
	}
	awaitNoFiles(t, s, w.ID)

	s.Workspace("acme").Identity("orchestrator")
	s.Restart()
	expectListed(t, s, "other:ready acme:ready")
	s.As(w.Token).Get("/v1/nodes").Refused(fault.Unauthorized)
	if log := s.Log(); strings.Contains(log, `"level":"error"`) {
		t.Errorf("the server logged an error:\n%s", log)
	}
}

func TestAWorkspaceIsNotRemovedWhileAnythingRuns(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("acme")

	queued := spawnOf("queued")
	queued.Queue = true
	servertest.Data[api.Invocation](w.Post(spawnPath, queued))
	removeWorkspace(s, "acme").Refused(fault.WorkspaceInUse, "spawns that have not ended: 1")
	servertest.Data[api.Invocation](w.Post("/v1/agents/release", api.ReleaseInput{Name: "queued"}))

	servertest.Data[api.AgentJob](w.Post("/v1/jobs", api.JobInput{Key: "waits", Spawn: spawnOf("")}))
	removeWorkspace(s, "acme").Refused(fault.WorkspaceInUse, "jobs that have not ended: 1")
	servertest.Data[api.AgentJob](w.Post("/v1/jobs/waits/cancel?wait=60000", ""))

	node := w.Node("alpha")
	agent := w.Spawn(node, "worker")
	removeWorkspace(s, "acme").Refused(fault.WorkspaceInUse, "agents that have not exited: 1")
	servertest.Data[api.Invocation](w.Post("/v1/agents/release", api.ReleaseInput{Name: agent.AgentID}))
	removeWorkspace(s, "acme").Refused(fault.WorkspaceInUse, "stops that a node has yet to confirm: 1")
	if starts := w.Events(client.EventQuery{Types: []events.Type{events.TypeWriterStarted}}); len(starts) != 1 {
		t.Errorf("the refusals started the writer again: %v", starts)
	}

	servertest.Data[api.RemovedNode](w.Delete("/v1/nodes/alpha?force=true"))
	w.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeAgentExited}})
	servertest.Data[api.Workspace](removeWorkspace(s, "acme"))
}

func TestAWorkspaceIsNotRemovedWhileAPoolHasMachines(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("acme")
	servertest.Data[api.Pool](w.Post("/v1/pools", fmt.Sprintf(`{"name":"p","harnesses":[%q],"min_warm":1,"max_nodes":1}`, servertest.Harness)))
	servertest.Data[any](w.Post("/v1/provisioner/heartbeat?wait=60000", `{"worker":"w","room":1}`))
	removeWorkspace(s, "acme").Refused(fault.WorkspaceInUse, "nodes that a pool made: 1")
}

func TestASpawnThatIsAcceptedJustBehindTheCheckKeepsItsWorkspace(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("acme")
	block, writer := blockage{make(chan struct{}), make(chan struct{})}, w.Writer()
	unblock := sync.OnceFunc(func() { close(block.release) })
	defer unblock()
	go func() { _, _ = writer.Do(t.Context(), block, events.Cause{}) }()
	<-block.entered

	// The writer serves spawns last, so it will find the workspace unused, and then take the spawn.
	queued := spawnOf("queued")
	queued.Queue = true
	var spawn, removal servertest.Reply
	var both sync.WaitGroup
	both.Go(func() { spawn = w.Post(spawnPath, queued) })
	both.Go(func() { removal = removeWorkspace(s, w.ID) })
	for tick := time.Tick(time.Millisecond); writer.Pressure().Spawns+writer.Pressure().Requests < 2; {
		<-tick
	}
	unblock()
	if both.Wait(); removal.OK { // the writer was stopped in between
		spawn.Refused(fault.Unavailable)
		return
	}
	removal.Refused(fault.WorkspaceInUse, "spawns that have not ended: 1")
	w.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeInvocationRequested}})
}

// offline runs a job on the NATS of a server, which it stops.
func offline(t *testing.T, s *servertest.Server, job func(*natsd.Server)) {
	t.Helper()
	must(t, s.Stop())
	embedded, err := natsd.Start(natsd.Options{Dir: filepath.Join(s.Config.DataDir, server.LogDir), Log: zerolog.Nop()})
	must(t, err)
	defer embedded.Close()
	job(embedded)
}

func TestARemovalThatACrashCutShortIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	recorded, halfDeleted := s.Workspace("recorded"), s.Workspace("half-deleted")
	recorded.Identity("a")
	halfDeleted.Identity("a")
	offline(t, s, func(embedded *natsd.Server) {
		list, err := directory.Open(t.Context(), embedded.JetStream(), 1)
		must(t, err)
		must(t, list.Remove(t.Context(), recorded.ID))
		must(t, list.Remove(t.Context(), halfDeleted.ID))
		must(t, journal.Delete(t.Context(), embedded.JetStream(), halfDeleted.ID))
	})
	s.Restart()
	expectListed(t, s, "")
	awaitNoFiles(t, s, recorded.ID)
	awaitNoFiles(t, s, halfDeleted.ID)
}

func TestADamagedWorkspaceIsRemovedOnlyWhenThatIsSaid(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("acme")
	w.Identity("a")
	offline(t, s, func(embedded *natsd.Server) { must(t, journal.Delete(t.Context(), embedded.JetStream(), w.ID)) })
	s.Restart()
	expectListed(t, s, "acme:damaged")
	removeWorkspace(s, "acme").Refused(fault.LogDamaged, "--damaged")
	servertest.Data[api.Workspace](removeWorkspace(s, "acme?damaged=true"))
	awaitNoFiles(t, s, w.ID)
	if damaged := s.Tenants().Damaged(); damaged != 0 {
		t.Errorf("%d workspaces still count as damaged", damaged)
	}
}

func TestABackupBringsARemovedWorkspaceBackElsewhere(t *testing.T) {
	t.Parallel()
	sealed := func(cfg *server.Config) { cfg.SealKey = strings.Repeat("test-only", 4) }
	s := servertest.Start(t, sealed)
	servertest.Data[api.Workspace](removeWorkspace(s, s.Workspace("earlier").ID))
	w := s.Workspace("acme")
	w.Identity("kept")
	reply := s.As(s.AdminToken()).Open(http.MethodGet, "/v1/backup", "")
	defer reply.Body.Close()
	file, err := io.ReadAll(reply.Body)
	must(t, err)
	servertest.Data[api.Workspace](removeWorkspace(s, "acme"))
	must(t, s.Stop())

	restore := func() error {
		_, err := server.Restore(t.Context(), s.Config, strings.NewReader(string(file)), func(backup.Extent) {})
		return err
	}
	if err := restore(); !errors.Is(err, fault.WorkspaceExists) || !strings.Contains(err.Error(), "was removed here") {
		t.Errorf("a restore in the same place: %v", err)
	}
	s.Config.DataDir = t.TempDir()
	must(t, restore())
	s.Restart()
	expectListed(t, s, "acme:ready")
	servertest.Data[api.Agent](s.As(w.Token).Get("/v1/agents/kept"))
	must(t, s.Stop()) // before its directory is deleted
}
