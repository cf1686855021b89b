package node

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
)

// patience is only ever used up by a test that fails.
const patience = time.Minute

// TestMain lets the test binary be the shim, and an agent that speaks sd_notify.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "shim":
		if err := shim.Main(os.Args[2]); err != nil {
			syscall.Exit(1)
		}
		syscall.Exit(0) // os.Exit lingers for a second under the race detector.
	case len(os.Args) == 2 && os.Args[1] == "notifier":
		notifier()
	}
	os.Exit(m.Run())
}

func newToken(kind events.TokenKind, n byte) string { return token.New(kind, "ws_test", [32]byte{n}) }

// rig is a node and a scripted server for it.
type rig struct {
	t     *testing.T
	cfg   Config
	links chan *peer
	// enrolments has the idempotency key of each request to enrol.
	enrolments chan string
	// loseEnrolments is how many replies to an enrolment are still to be lost.
	loseEnrolments atomic.Int32
	// generation is that of the node token which the server takes.
	generation atomic.Int32

	cancel context.CancelFunc
	ended  chan error
}

func newRig(t *testing.T, harnesses map[string]harness.Harness) *rig {
	t.Parallel()
	r := &rig{t: t, links: make(chan *peer, 64), enrolments: make(chan string, 64)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/nodes", r.serveEnrolment)
	mux.HandleFunc(wire.Path, r.serveLink)
	server := httptest.NewServer(mux)
	r.cfg = Config{
		URLs: []string{server.URL}, Token: newToken(events.TokenWorkspace, 0), Name: "n1", Harnesses: harnesses,
		DataDir: t.TempDir(), Log: zerolog.New(zerolog.NewTestWriter(t)),
		Heartbeat: time.Hour, // A late answer to one would end the link.
	}
	t.Cleanup(func() {
		if r.cancel != nil {
			r.stop()
		}
		server.Close()
		dirs, _ := filepath.Glob(filepath.Join(r.cfg.DataDir, "agents", "*"))
		for _, dir := range dirs {
			state, _ := shim.Handle{Dir: dir}.Recorded()
			proc.Family{Roots: []proc.ID{state.Shim, state.Agent}}.Stop(t.Context()) // Done by now, so there is no grace.
		}
	})
	return r
}

func (r *rig) nodeToken() string { return newToken(events.TokenNode, byte(r.generation.Load())) }

func (r *rig) serveEnrolment(w http.ResponseWriter, req *http.Request) {
	r.enrolments <- req.Header.Get("Idempotency-Key")
	if r.loseEnrolments.Add(-1) >= 0 {
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(wire.JSON(api.Envelope[api.Node]{OK: true, Data: api.Node{ID: "node_1", Name: "n1", Token: r.nodeToken()}}))
}

func (r *rig) serveLink(w http.ResponseWriter, req *http.Request) {
	if req.Header.Get("Authorization") != "Bearer "+r.nodeToken() {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write(wire.JSON(api.Envelope[api.Node]{Error: fault.New(fault.NodeTokenInvalid, "unknown token")}))
		return
	}
	conn, err := websocket.Accept(w, req, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow()
	conn.SetReadLimit(wire.MaxFrameBytes)
	p := &peer{t: r.t, conn: conn, receipt: req.Header.Get(wire.ReceiptHeader), frames: make(chan wire.Frame, 1024)}
	defer close(p.frames)
	r.links <- p
	for {
		_, data, err := conn.Read(context.Background())
		if err != nil {
			return
		}
		switch frame, _ := wire.Decode(data); frame.(type) {
		case *wire.Heartbeat:
			if !p.deaf.Load() {
				p.ok(frame)
			}
		case *wire.Deregister:
			p.goodbyes.Add(1)
			p.ok(frame)
		default:
			p.frames <- frame
		}
	}
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	cfg, ended := r.cfg, make(chan error, 1)
	r.cancel, r.ended = cancel, ended
	go func() { ended <- Run(ctx, cfg) }()
}

func (r *rig) wait() error {
	r.t.Helper()
	r.cancel = nil
	return receive(r.t, r.ended)
}

func (r *rig) stop() {
	r.t.Helper()
	r.cancel()
	if err := r.wait(); err != nil {
		r.t.Errorf("Run: %v", err)
	}
}

// accept takes the next link and grants its registration.
func (r *rig) accept() *peer {
	r.t.Helper()
	p := receive(r.t, r.links)
	p.registration = expect[*wire.Register](p)
	p.send(&wire.Reply{ID: p.registration.ID, OK: true, Data: wire.JSON(api.Node{ID: "node_1", Name: "n1"})})
	return p
}

// up starts the node and returns its link once the inventory has come. The report of an
// exit that the node noticed while it dialled comes first, and is kept for expect.
func (r *rig) up() *peer {
	r.t.Helper()
	r.start()
	p := r.accept()
	p.inventory = await[*wire.Inventory](p).Agents
	return p
}

func (r *rig) shimOf(name string) shim.Handle {
	return shim.Handle{Dir: filepath.Join(r.cfg.DataDir, "agents", "agt_"+name)}
}

func (r *rig) stateOf(name string) shim.State {
	r.t.Helper()
	state, err := r.shimOf(name).Recorded()
	must(r.t, err)
	return state
}

// peer is the server's end of a link. It answers heartbeats and goodbyes by itself.
type peer struct {
	t            *testing.T
	conn         *websocket.Conn
	frames       chan wire.Frame
	deaf         atomic.Bool
	goodbyes     atomic.Int32
	receipt      string
	registration *wire.Register
	inventory    []wire.Held
	// skipped are the frames that await passed over.
	skipped []wire.Frame
}

func (p *peer) send(f wire.Frame) {
	_ = p.conn.Write(context.Background(), websocket.MessageText, wire.Encode(f)) // A lost frame shows as a missing answer.
}

func (p *peer) ok(f wire.Frame) {
	p.send(&wire.Reply{ID: wire.RequestID(f), OK: true, Data: json.RawMessage("{}")})
}

func (p *peer) drop() { _ = p.conn.CloseNow() }

// expect returns the next frame, which must be a T.
func expect[T wire.Frame](p *peer) T {
	p.t.Helper()
	var frame wire.Frame
	if len(p.skipped) > 0 {
		frame, p.skipped = p.skipped[0], p.skipped[1:]
	} else {
		frame = receive(p.t, p.frames)
	}
	got, ok := frame.(T)
	if !ok {
		p.t.Fatalf("got %T %s, want %T", frame, wire.JSON(frame), got)
	}
	return got
}

// await returns the next T, and keeps the frames before it for expect.
func await[T wire.Frame](p *peer) T {
	p.t.Helper()
	for {
		switch frame := receive(p.t, p.frames).(type) {
		case T:
			return frame
		case nil:
			p.t.Fatal("the link ended")
		default:
			p.skipped = append(p.skipped, frame)
		}
	}
}

// invokeSpawn dispatches a spawn. The agent named w has the id agt_w and the invocation inv_w.
func (p *peer) invokeSpawn(in wire.Launch) {
	p.send(&wire.Invoke{InvocationID: "inv_" + in.Name, Action: wire.CapSpawn + in.Harness, Input: wire.JSON(in)})
}

func (p *peer) grant(ask *wire.AgentRegister) {
	p.send(&wire.Reply{ID: ask.ID, OK: true, Data: wire.JSON(wire.Grant{AgentID: "agt_" + ask.Name, Name: ask.Name, Token: "at_secret"})})
}

func (p *peer) launch(in wire.Launch) {
	p.t.Helper()
	p.invokeSpawn(in)
	p.grant(expect[*wire.AgentRegister](p))
}

// spawn launches an agent and waits for the node's word that it is stable.
func (p *peer) spawn(in wire.Launch) wire.Spawned {
	p.t.Helper()
	p.launch(in)
	spawned := output[wire.Spawned](p)
	if !spawned.Spawned || !spawned.Stable || spawned.PID <= 1 {
		p.t.Fatalf("spawned = %+v", spawned)
	}
	return spawned
}

// output acknowledges the next frame, a successful result, and returns its output.
func output[T any](p *peer) (out T) {
	p.t.Helper()
	result := expect[*wire.Result](p)
	if result.Error != "" {
		p.t.Fatalf("result: %s", result.Error)
	}
	must(p.t, json.Unmarshal(result.Output, &out))
	if result.ID != "" {
		p.ok(result)
	}
	return out
}

func (p *peer) failure(want fault.Code) fault.Error {
	p.t.Helper()
	result := expect[*wire.Result](p)
	if result.Failure == nil || result.Failure.Code != want || result.Error == "" {
		p.t.Fatalf("result = %s, want the failure %s", wire.JSON(result), want)
	}
	p.ok(result)
	return *result.Failure
}

func (p *peer) exit() *wire.Exit {
	p.t.Helper()
	report := expect[*wire.AgentDeregister](p)
	p.ok(report)
	return report.Exit
}

func (p *peer) invokeRelease(name string, graceMs int64) {
	p.t.Helper()
	p.send(&wire.Invoke{InvocationID: "rel_" + name, Action: wire.ActionRelease, Input: wire.JSON(wire.Stop{Name: name, AgentID: "agt_" + name, GraceMs: graceMs})})
	expect[*wire.Accept](p)
}

func (p *peer) release(name string, graceMs int64) *wire.Exit {
	p.t.Helper()
	p.invokeRelease(name, graceMs)
	released := output[wire.Released](p)
	if !released.Released || !released.ProcessAbsent {
		p.t.Fatalf("released = %+v", released)
	}
	return released.Exit
}

// probe returns the names held. As its answer must be the next frame, it also shows that nothing else was sent.
func (p *peer) probe() string {
	p.t.Helper()
	p.send(&wire.Invoke{InvocationID: "probe", Action: wire.ActionProbe, Input: json.RawMessage("{}")})
	var names []string
	for _, held := range output[wire.Probed](p).Agents {
		names = append(names, held.Name)
	}
	return strings.Join(names, " ")
}

func (p *peer) deliver(name string, seq uint64, text string) {
	p.send(&wire.Deliver{Agent: name, AgentID: "agt_" + name, Seq: seq, Text: text})
}

func (p *peer) readLog(name string, offset int64) *wire.LogsChunk {
	p.t.Helper()
	p.send(&wire.LogsRequest{ReadID: "r", AgentID: "agt_" + name, Offset: offset, WaitMs: patience.Milliseconds()})
	return await[*wire.LogsChunk](p)
}

// awaitLog follows a log until it has want, and returns all of it.
func (p *peer) awaitLog(name, want string) (log string) {
	p.t.Helper()
	for {
		chunk := p.readLog(name, int64(len(log)))
		if log += string(chunk.Data); strings.Contains(log, want) {
			return log
		}
		if len(chunk.Data) == 0 {
			p.t.Fatalf("log = %q (%v), want %q in it", log, chunk.Failure, want)
		}
	}
}

// descendant returns the process whose pid the agent printed as "child PID.".
func (p *peer) descendant(name string) proc.ID {
	p.t.Helper()
	var pid int
	_, err := fmt.Sscanf(p.awaitLog(name, ".\n"), "child %d.", &pid)
	must(p.t, err)
	id, err := proc.Identify(pid)
	must(p.t, err)
	return id
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("nothing came in %s", patience)
		panic("unreachable")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s = %q, want %q in it", what, got, want)
	}
}

func exitCode(exit *wire.Exit) int {
	if exit.Code == nil {
		return -1
	}
	return *exit.Code
}

func awaitEnd(t *testing.T, id proc.ID) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if !id.Wait(ctx) {
		t.Fatalf("process %d did not end", id.PID)
	}
}

// shell is a node's harnesses when each test brings its own script.
func shell(change ...func(*harness.Harness)) map[string]harness.Harness {
	h := harness.Plain("sh", "-c")
	for _, apply := range change {
		apply(&h)
	}
	return map[string]harness.Harness{"sh": h}
}

func script(name, source string) wire.Launch {
	return wire.Launch{Name: name, Harness: "sh", Args: []string{source}}
}

var testBinary = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return path
})
