package machine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
	"github.com/muster/muster/schemas"
)

// stage is a Machine with a log that commits at once, a clock that a script
// moves, and nodes that say only what the script has them say, and heartbeats.
type stage struct {
	t       testing.TB
	machine *machine.Machine
	store   *projections.Store
	log     []events.Event
	now     machine.Time
	entropy *rand.ChaCha8

	nodes   map[string]*puppet
	links   []*puppet // by link id, less one
	outcome decide.Outcome

	transcript  strings.Builder
	quiet       bool
	began       time.Duration
	short, long map[string]string
	counts      map[string]int
}

type puppet struct {
	name, id, token string
	profile         events.NodeProfile
	link            decide.LinkID
	beatEvery       time.Duration
	nextBeat        time.Duration
}

// silentID marks the requests whose replies a transcript leaves out.
const silentID = "routine"

func newStage(t testing.TB) *stage {
	s := &stage{
		t: t, now: machine.Time{Wall: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}, entropy: rand.NewChaCha8([32]byte{}), quiet: true,
		nodes: map[string]*puppet{}, short: map[string]string{}, long: map[string]string{}, counts: map[string]int{},
	}
	s.log = []events.Event{{
		ID: "01KDV00000000000000000000A", Workspace: "ws_1", Time: events.At(s.now.Wall), Sequence: 1, CommitEnd: 1,
		Data: &events.WorkspaceCreated{WorkspaceID: "ws_1", Name: "stage", Format: events.Format},
	}}
	s.start()
	return s
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v, after:\n%s", err, s.transcript.String())
	}
}

// start begins a new server with no read models, so every restart is also a rebuild.
func (s *stage) start() {
	store, err := projections.Open(projections.Options{Dir: "models", FS: vfs.NewMem()})
	s.must(err)
	s.t.Cleanup(func() { s.must(store.Close()) })
	state, err := projections.Load(store)
	s.must(err)
	s.must(cmp.Or(state.Replay(s.log), state.Flush()))
	policy := decide.DefaultPolicy()
	policy.MinVersions = map[string]string{"muster": "1.0.0"}
	s.store, s.machine = store, machine.New(state, machine.Settings{Policy: policy, Key: seal.NewKey("stage")}, s.entropy, s.now)
	for _, p := range s.nodes {
		p.link = 0
	}
	s.step(machine.Tick{})
}

func (s *stage) step(in machine.Input) {
	for in != nil {
		effects, err := s.machine.Step(in, s.now)
		s.must(err)
		s.carryOut(effects)
		if in = nil; effects.Commit != nil {
			s.log = append(s.log, effects.Commit.Events...)
			s.must(s.store.Write(effects.Commit.Changes))
			in = machine.Committed{}
		}
	}
}

func (s *stage) carryOut(effects machine.Effects) {
	for _, e := range effects.Events {
		if enrolled, ok := e.Data.(*events.NodeEnrolled); ok {
			s.short[enrolled.NodeID] = enrolled.NodeName
		}
		s.sayEvent(e)
	}
	for _, out := range effects.Frames {
		p := s.links[out.Link-1]
		if out.Frame != nil {
			s.sayFrame(p.name, out.Frame)
			continue
		}
		s.say("→ %s closed: %s", p.name, out.Why)
		if p.link == out.Link {
			p.link = 0
		}
	}
	for _, r := range effects.Replies {
		switch s.outcome = r.Outcome; {
		case r.Refusal != nil:
			s.say("= refused %s", fields(wire.JSON(r.Refusal)))
		case r.Outcome.Replayed:
			s.say("= %s again", r.Outcome.ID)
		}
	}
}

// checkLog holds every event to its schema, and the log to the promises.
func (s *stage) checkLog() {
	checker := verify.New(verify.DefaultGrace)
	for _, e := range s.log {
		s.must(schemas.ValidateEvent(wire.JSON(e)))
		checker.Add(e)
	}
	for _, f := range checker.End(s.now.Wall).Findings {
		if f.Severity == verify.Violation {
			s.t.Error(f)
		}
	}
}

// do runs one command. Words such as key=k1 come before any JSON.
func (s *stage) do(command string) {
	head, body, _ := strings.Cut(s.lengthen(command), " {")
	words, options := []string{}, map[string]string{}
	for word := range strings.FieldsSeq(head) {
		if k, v, ok := strings.Cut(word, "="); ok {
			options[k] = v
		} else {
			words = append(words, word)
		}
	}
	object := json.RawMessage("{" + cmp.Or(body, "}"))
	verb, subject := words[0], words[len(words)-1]
	if p := s.nodes[verb]; p != nil { // n1 action.result {...}
		s.receive(p.link, subject, object)
		return
	}
	switch p := s.nodes[subject]; verb {
	case "node": // enrols and links: node [exact|plain|blind] NAME [cadence=] {profile}
		s.addNode(words[1], subject, options["cadence"], object)
	case "enrol":
		s.enrol(p, options["machine"])
	case "link": // link NAME {changes to its profile}
		s.must(json.Unmarshal(object, &p.profile))
		s.link(p)
	case "unlink":
		s.step(machine.LinkClosed{Link: p.link})
		p.link = 0
	case "silence": // the link stays open and carries nothing
		p.nextBeat = 1 << 62
	case "stale": // a frame on the node's first link: stale TYPE NAME {...}
		s.receive(decide.LinkID(slices.Index(s.links, p)+1), words[1], object)
	case "drain", "undrain":
		s.request(dispatcher.DrainNode{Node: subject, Drained: verb == "drain"})
	case "remove":
		s.request(dispatcher.RemoveNode{Node: subject})
	case "pool":
		decodeAndRequest(s, object, dispatcher.SavePool{})
	case "identity":
		s.request(dispatcher.RegisterIdentity{Name: subject})
	case "spawn", "release":
		s.invoke(dispatcher.Invoke{Action: verb, Input: object, IdempotencyKey: options["key"], CallerID: options["as"]})
	case "invoke": // invoke ACTION [node=] [as=] {input}
		s.invoke(dispatcher.Invoke{Action: subject, Node: options["node"], Input: object, CallerID: options["as"], CallerName: options["named"]})
	case "define":
		decodeAndRequest(s, object, dispatcher.RegisterAction{CallerID: options["as"]})
	case "answer":
		decodeAndRequest(s, object, dispatcher.AnswerInvocation{InvocationID: subject, CallerID: options["as"]})
	case "update":
		decodeAndRequest(s, object, dispatcher.UpdateAgent{Agent: subject, CallerID: options["as"]})
	case "rotate":
		s.request(dispatcher.RotateAgentToken{Agent: subject, CallerID: options["as"], ExpectedID: options["expect"]})
	case "join", "leave": // join CHANNEL NAME
		s.request(dispatcher.SetMembership{Agent: subject, Channel: words[1], Member: verb == "join"})
	case "agent": // a whole spawn on an exact node: agent NAME on NODE
		s.runAgent(words[1], p)
	case "advance", "stall", "down", "clock":
		d, err := time.ParseDuration(subject)
		s.must(err)
		s.pass(verb, d)
	case "dm":
		s.sendMessage(dispatcher.SendMessage{IdempotencyKey: options["key"]}, object)
	case "questions":
		s.showQuestions(options["as"])
	case "attach":
		s.request(dispatcher.Attach{AgentID: subject, CallerID: options["as"], Mode: events.AttachInteractive})
	case "mail":
		s.showMail(options["as"])
	case "show":
		s.show(subject)
	case "job", "workflow":
		s.doJob(words, options, object)
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *stage) request(c decide.Command) { s.step(machine.Request{Command: c}) }

func decodeAndRequest[C decide.Command](s *stage, object json.RawMessage, c C) {
	s.must(json.Unmarshal(object, &c))
	s.request(c)
}

func (s *stage) invoke(r dispatcher.Invoke) {
	if c, err := r.Command(); err != nil {
		s.say("= refused %s", fields(wire.JSON(err)))
	} else {
		s.request(c)
	}
}

func (s *stage) receive(link decide.LinkID, frameType string, object json.RawMessage) {
	rest := strings.TrimPrefix(string(object), "{")
	if rest != "}" {
		rest = "," + rest
	}
	f, err := wire.Decode(fmt.Appendf(nil, `{"v":1,"type":%q%s`, frameType, rest))
	if err != nil {
		s.must(err)
	}
	s.step(machine.Received{Link: link, Frame: f})
}

// addNode makes a node that is exact as muster's is, plain as one that only answers probes, or blind.
func (s *stage) addNode(kind, name, cadence string, profile json.RawMessage) {
	p := &puppet{name: name, beatEvery: 5 * time.Second}
	capabilities := []string{"spawn:sh", wire.CapRelease}
	switch kind {
	case "plain":
		capabilities = append(capabilities, wire.CapProbe)
	case "blind":
	default:
		capabilities = append(capabilities, wire.CapProbe, wire.CapAccept, wire.CapExits)
		p.profile.HeartbeatMs = p.beatEvery.Milliseconds()
	}
	s.must(json.Unmarshal(profile, &p.profile))
	for _, c := range capabilities {
		if !slices.ContainsFunc(p.profile.Capabilities, func(given events.Capability) bool { return given.Name == c }) {
			p.profile.Capabilities = append(p.profile.Capabilities, events.Capability{Name: c})
		}
	}
	if d, err := time.ParseDuration(cadence); err == nil {
		p.beatEvery = d
	}
	s.nodes[name] = p
	s.enrol(p, "")
	s.link(p)
}

func (s *stage) enrol(p *puppet, machine string) {
	c := dispatcher.EnrolNode{}
	c.Name, c.MachineID = p.name, machine
	if s.request(c); s.outcome.Token != "" {
		p.id, p.token = s.outcome.ID, s.outcome.Token
	}
}

func (s *stage) link(p *puppet) {
	s.links = append(s.links, p)
	id := decide.LinkID(len(s.links))
	p.link, p.nextBeat = id, s.now.Mono+p.beatEvery
	s.step(machine.LinkOpened{Link: id, NodeID: p.id, TokenHash: token.Hash(p.token)})
	s.step(machine.Received{Link: id, Frame: &wire.Register{Request: wire.Request{ID: silentID}, Name: p.name, NodeID: p.id, NodeProfile: p.profile}})
}

func (s *stage) runAgent(name string, p *puppet) {
	s.invoke(dispatcher.Invoke{Action: "spawn", Input: fmt.Appendf(nil, `{"name":%q,"cli":"sh","node":%q}`, name, p.name)})
	id := s.outcome.ID
	s.step(machine.Received{Link: p.link, Frame: &wire.AgentRegister{Name: name, InvocationID: id}})
	s.pass("advance", 2*time.Second)
	s.step(machine.Received{Link: p.link, Frame: &wire.Result{InvocationID: id, Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})}})
}

// pass moves the clocks: while the server listens, stalls or is down, or the wall clock alone.
func (s *stage) pass(how string, d time.Duration) {
	move := func(d time.Duration) { s.now = machine.Time{Wall: s.now.Wall.Add(d), Mono: s.now.Mono + d} }
	switch how {
	case "clock":
		s.now.Wall = s.now.Wall.Add(d)
	case "stall":
		move(d)
		s.step(machine.Tick{})
	case "down":
		move(d)
		s.start()
	default:
		tick, names := 250*time.Millisecond, slices.Sorted(maps.Keys(s.nodes))
		if d > time.Minute {
			tick = time.Second
		}
		for end := s.now.Mono + d; s.now.Mono < end; {
			move(min(tick, end-s.now.Mono))
			for _, name := range names {
				if p := s.nodes[name]; p.link != 0 && p.nextBeat <= s.now.Mono {
					jitter := time.Duration(s.entropy.Uint64()%20) * p.beatEvery / 100
					p.nextBeat = s.now.Mono + p.beatEvery + jitter
					s.step(machine.Received{Link: p.link, Frame: &wire.Heartbeat{}})
				}
			}
			s.step(machine.Tick{})
		}
	}
}

// show prints committed read models.
func (s *stage) show(what string) {
	switch what {
	case "nodes":
		nodes, err := s.store.Nodes()
		s.must(err)
		for _, n := range nodes.Items {
			s.say("%s %s %s agents=%d reserved=%d", n.Name, n.Status, cmp.Or(n.Reason, "ready"), n.ActiveAgents, n.ReservedSlots)
		}
	case "activity":
		s.showActivity()
	case "roster":
		roster, err := s.store.Roster("")
		s.must(err)
		s.say("%d on the roster", len(roster.Items))
		for _, a := range roster.Items {
			s.say("%s %s %s", a.ID, a.Name, a.Status)
		}
	default:
		v, err := s.store.Invocation(what)
		s.must(err)
		view := v.View()
		s.say("%s", strings.TrimSpace(fmt.Sprintf("%s %s %s", view.Status, view.WaitingFor, strings.Join(view.Warnings, "; "))))
	}
}
