package cli

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/text/term"
	"github.com/muster/muster/internal/wire"
)

var updateStories = flag.Bool("update-stories", false, "rewrite testdata/why")

// runAgainst runs a command in this process, and returns its stdout.
func runAgainst(t *testing.T, s *servertest.Server, token string, args ...string) string {
	t.Helper()
	t.Setenv("MUSTER_URL", s.URL())
	t.Setenv("MUSTER_TOKEN", token)
	t.Setenv("MUSTER_CONFIG_DIR", t.TempDir())
	var stdout bytes.Buffer
	root := (&app{out: term.New(&stdout), err: term.New(t.Output())}).rootCommand()
	root.SetArgs(args)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return stdout.String()
}

// varying is what differs from run to run: ids, instants and durations.
var varying = regexp.MustCompile(`[0-9A-Z]{26}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\b(\d+m)?[\d.]+m?s\b`)

func awaitType(w *servertest.Workspace, t events.Type) {
	w.AwaitEvent(client.EventQuery{Types: []events.Type{t}})
}

func askSpawn(c servertest.Caller, in api.SpawnInput) {
	in.Name, in.Harness = "w1", servertest.Harness
	servertest.Data[api.Invocation](c.Post("/v1/agents/spawn", in))
}

func TestWhy(t *testing.T) {
	for _, tc := range []struct {
		name, subject string
		option        func(*server.Config)
		play          func(*servertest.Workspace)
	}{
		{name: "crash-at-start", subject: "w1", play: func(w *servertest.Workspace) {
			w.Node("alpha")
			servertest.Data[api.Node](w.Post("/v1/nodes/alpha/drain", "{}"))
			n := w.Node("beta")
			askSpawn(w.Identity("lead"), api.SpawnInput{})
			n.Granted(&wire.AgentRegister{Request: servertest.Request(), Name: "w1", InvocationID: servertest.Next[*wire.Invoke](n).InvocationID})
			n.Granted(&wire.AgentDeregister{
				Request: servertest.Request(), AgentID: servertest.Data[api.Agent](w.Get("/v1/agents/w1")).ID,
				Exit: &wire.Exit{Code: new(7), RanMs: 40, LogTail: "starting\n\x1b]0;title\a\x1b[31mno API key\x1b[0m <b>"},
			})
		}},
		{
			name: "swallowed-spawn", subject: "w1",
			option: func(c *server.Config) { c.Policy.AcceptTimeout, c.Policy.RestartGrace = 200*time.Millisecond, 0 },
			play: func(w *servertest.Workspace) {
				w.Node("alpha")
				askSpawn(w.Caller, api.SpawnInput{})
				awaitType(w, events.TypeInvocationFailed)
			},
		},
		{name: "queue-wait", subject: "w1", play: func(w *servertest.Workspace) {
			n := w.Enrol("alpha")
			n.Profile.MaxAgents = 1
			n.Link()
			w.Spawn(n, "w0")
			askSpawn(w.Caller, api.SpawnInput{Queue: true})
		}},
		{
			name: "lost-node", subject: "w1",
			option: func(c *server.Config) {
				c.Policy.OfflineAfter, c.Policy.LostAfter, c.Policy.RestartGrace = time.Millisecond, time.Millisecond, 0
			},
			play: func(w *servertest.Workspace) {
				n := w.Node("alpha")
				w.Spawn(n, "w1")
				n.Socket.CloseNow()
				awaitType(w, events.TypeAgentExited)
			},
		},
		{name: "release", subject: "w1", play: func(w *servertest.Workspace) {
			n := w.Node("alpha")
			w.Spawn(n, "w1")
			n.Obey()
			servertest.Data[api.Invocation](w.Identity("lead").Post("/v1/agents/release", `{"name": "w1", "reason": "the task is done"}`))
			awaitType(w, events.TypeAgentExited)
		}},
		{name: "drained-node", subject: "alpha", play: func(w *servertest.Workspace) {
			w.Spawn(w.Node("alpha"), "w1")
			servertest.Data[api.Node](w.Post("/v1/nodes/alpha/drain", "{}"))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := servertest.Start(t, func(c *server.Config) {
				if tc.option != nil {
					tc.option(c)
				}
			})
			w := s.Workspace("a")
			tc.play(w)
			got := varying.ReplaceAllString(runAgainst(t, s, w.Token, "why", tc.subject), "…")
			got = strings.ReplaceAll(got, " (ran …)", "") // a scripted agent may live for under a millisecond
			path := filepath.Join("testdata", "why", tc.name+".txt")
			if *updateStories {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("got:\n%s\nwant (%v):\n%s", got, err, want)
			}
		})
	}
}

func TestWhyShowsAnObserverOnlyItsScopes(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	w.Spawn(w.Node("alpha"), "w1")
	whole := servertest.Data[api.Story](w.Get("/v1/why/w1"))

	observer := w.Observer("agents", api.ScopeAgents)
	story := servertest.Data[api.Story](observer.Get("/v1/why/w1"))
	if whole.Incomplete || !story.Incomplete || len(story.Steps) != 2 || story.State != whole.State {
		t.Errorf("got %+v of %+v", story, whole)
	}
	observer.Get("/v1/why/" + whole.InvocationID).Refused(fault.NotFound)
	observer.Get("/v1/why/alpha?kind=node").Refused(fault.InsufficientScope)
	observer.Get("/v1/agents/w1/logs").Refused(fault.InsufficientScope)
}

func TestWhyOutlivesATrimmedLog(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	n := w.Node("alpha")
	n.Exit(w.Spawn(n, "w1").AgentID, 7)
	w.Identity("later")
	log, at := w.Writer().Log(), w.Writer().Store().Checkpoint()
	err := log.SaveSnapshot(t.Context(), func(rows io.Writer) (journal.Snapshot, error) {
		_, err := io.WriteString(rows, "never read")
		return journal.Snapshot{At: at}, err
	})
	if err = errors.Join(err, log.Trim(t.Context(), at.Sequence)); err != nil {
		t.Fatal(err)
	}
	story := servertest.Data[api.Story](w.Get("/v1/why/w1"))
	if !story.Incomplete || len(story.Steps) != 0 || !strings.Contains(story.State, "crashed (exit status 7") {
		t.Errorf("got %+v", story)
	}
}

func TestLogsAreWholeAndInertAcrossChunks(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	w.Spawn(w.Node("old"), "w0")
	w.Get("/v1/agents/w0/logs").Refused(fault.NotSupported, "old")
	w.Get("/v1/agents/w0/logs?offset=x").Refused(fault.InvalidRequest, "offset")

	n := w.Enrol("alpha")
	n.Profile.Capabilities = append(n.Profile.Capabilities, events.Capability{Name: wire.CapLogs})
	n.Link()
	n.Exit(w.Spawn(n, "w1").AgentID, 0)
	const output = "café\n\x1b]0;title\a\x1b[2Jlast"
	served := make(chan struct{})
	go func() { // a byte at a time
		defer close(served)
		for range len(output) {
			f, _ := n.Read()
			if ask, ok := f.(*wire.LogsRequest); ok {
				n.Send(&wire.LogsChunk{ReadID: ask.ReadID, Offset: ask.Offset, Data: []byte{output[ask.Offset]}, Ended: int(ask.Offset) == len(output)-1})
			}
		}
		_, _ = n.Read() // it hangs up on the next request
		n.Socket.CloseNow()
	}()
	if got := runAgainst(t, s, w.Token, "logs", "w1", "--follow"); got != "café\nlast\n" {
		t.Errorf("got %q", got)
	}
	if r := w.Get("/v1/agents/w1/logs"); r.OK || !strings.Contains(r.Error.Message, "lost its link") {
		t.Errorf("got %s", r.Body)
	}
	<-served
}
