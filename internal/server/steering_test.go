package server_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

// steered is a workspace with the agent w1, on a scripted node that can steer.
type steered struct {
	*servertest.Workspace
	t      *testing.T
	server *servertest.Server
	node   *servertest.Node
	agent  wire.Grant
	seq    uint64
}

func newSteered(t *testing.T) *steered {
	s := &steered{t: t, server: servertest.Start(t)}
	s.Workspace = s.server.Workspace("w")
	s.node = s.Enrol("n1")
	s.node.Profile.Capabilities = append(s.node.Profile.Capabilities, events.Capability{Name: wire.CapSteer})
	s.node.Link()
	s.agent = s.Spawn(s.node, "w1")
	return s
}

func (s *steered) observe(seen wire.Observation) {
	s.seq++
	seen.Seq, seen.Source = s.seq, events.SourceTerminal
	s.node.Granted(&wire.Observed{Request: servertest.Request(), AgentID: s.agent.AgentID, Observations: []wire.Observation{seen}})
}

// asked returns the node's next frame, which must be this operation on w1's terminal.
func (s *steered) asked(op wire.TerminalOp) *wire.TerminalRequest {
	s.t.Helper()
	f := servertest.Next[*wire.TerminalRequest](s.node)
	if f.Op != op || f.AgentID != s.agent.AgentID {
		s.t.Fatalf("want %s, got %.300s", op, wire.Encode(f))
	}
	return f
}

// later runs a call that waits for the node, and returns what waits for its outcome.
func later[T any](call func() (T, error)) func() (T, error) {
	var out T
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = call()
		done <- err
	}()
	return func() (T, error) {
		err := <-done
		return out, err
	}
}

// attach returns a viewer, and the read that the server has open for it.
func (s *steered) attach(c *client.Client, opts client.AttachOptions) (*client.Terminal, *wire.TerminalRequest) {
	s.t.Helper()
	attached := later(func() (*client.Terminal, error) { return c.Attach(s.t.Context(), "w1", &opts) })
	opening := s.asked(wire.OpAttach)
	if opening.ReadOnly != opts.ReadOnly || opening.Size == nil || *opening.Size != opts.Size {
		s.t.Errorf("%+v was passed on as %s", opts, wire.Encode(opening))
	}
	s.node.Send(&wire.TerminalReply{CallID: opening.CallID})
	viewer, err := attached()
	must(s.t, err)
	s.t.Cleanup(func() { viewer.Close() }) // The server would otherwise wait for its farewell.
	return viewer, s.asked(wire.OpRead)
}

func TestAPromptEndsWithItsTurnAndAnAgentIsNotIdleUntilThen(t *testing.T) {
	t.Parallel()
	s := newSteered(t)
	s.observe(wire.Observation{State: events.ActivityIdle})
	prompt := servertest.Data[api.Invocation](s.Post("/v1/agents/w1/prompt", api.PromptInput{Text: "Go on"}))
	if sent := servertest.Next[*wire.Invoke](s.node); sent.Action != events.ActionPrompt || !bytes.Contains(sent.Input, []byte("Go on")) {
		t.Fatalf("the node was sent %s", wire.Encode(sent))
	}
	c := s.Client()
	idle := later(func() (api.Agent, error) { return c.WaitUntil(t.Context(), "w1", events.ActivityIdle) })
	blocked := later(func() (api.Agent, error) { return c.WaitUntil(t.Context(), "w1", events.ActivityBlocked) })

	s.observe(wire.Observation{State: events.ActivityBlocked, Dialog: &wire.Dialog{Number: 1, Kind: events.KindPermission, Text: strings.Repeat("é", wire.MaxQuestionBytes)}})
	asking, err := blocked()
	must(t, err)
	if text := asking.Activity.Question.Text; len(text) > wire.MaxQuestionBytes || !strings.HasSuffix(text, "é… [cut]") {
		t.Errorf("a long question has %d bytes, and ends with %q", len(text), text[len(text)-20:])
	}

	s.observe(wire.Observation{State: events.ActivityIdle, PromptID: prompt.ID, Turn: &events.Turn{Outcome: events.TurnCompleted, Result: strings.Repeat("x", api.MaxResultBytes+1)}})
	rested, err := idle()
	must(t, err)
	var out api.PromptOutput
	must(t, json.Unmarshal(servertest.Data[api.Invocation](s.Get("/v1/invocations/"+prompt.ID)).Output, &out))
	if rested.LastTurn == nil || *rested.LastTurn != out.Turn || len(out.Result) != api.MaxResultBytes || !out.ResultCut {
		t.Errorf("the prompt has a result of %d bytes (cut: %t), and the idle agent's last turn is %.100v", len(out.Result), out.ResultCut, rested.LastTurn)
	}

	working := later(func() (api.Agent, error) { return c.WaitUntil(t.Context(), "w1", events.ActivityWorking) })
	s.node.Exit(s.agent.AgentID, 0)
	if gone, err := working(); !errors.Is(err, fault.AgentGone) || gone.Activity != nil {
		t.Errorf("a wait on an agent that exits gave %v, and the activity %+v", err, gone.Activity)
	}
	s.Events(client.EventQuery{}) // each fits its schema
}

func TestSteeringIsRefusedToOthersAndWhereItCannotWork(t *testing.T) {
	t.Parallel()
	s := newSteered(t)
	s.observe(wire.Observation{State: events.ActivityBlocked, Dialog: &wire.Dialog{Number: 1, Kind: events.KindPermission}})
	question := servertest.Data[[]api.OpenQuestion](s.Get("/v1/questions"))[0]
	s.Spawn(s.Node("old"), "unseen")
	stranger, itself := s.Identity("stranger"), s.server.As(s.agent.Token)

	refused := func(c servertest.Caller, agent string, code fault.Code) {
		t.Helper()
		defer appendsNothing(t, s.Workspace)()
		c.Post("/v1/agents/"+agent+"/prompt", api.PromptInput{Text: "y"}).Refused(code)
		c.Post("/v1/agents/"+agent+"/interrupt", "").Refused(code)
		c.Post("/v1/agents/"+agent+"/press", api.Press{Keys: []string{"y"}}).Refused(code)
		c.Get("/v1/agents/" + agent + "/screen").Refused(code)
		if _, err := c.Client().Attach(t.Context(), agent, nil); !errors.Is(err, code) {
			t.Errorf("attach to %s: want %s, got %v", agent, code, err)
		}
	}
	for _, c := range []servertest.Caller{itself, stranger} {
		refused(c, "w1", fault.Forbidden)
		c.Post("/v1/questions/"+question.ID+"/answer", api.AnswerInput{Answer: api.Allow}).Refused(fault.Forbidden)
		if listed := servertest.Data[[]api.OpenQuestion](c.Get("/v1/questions")); len(listed) > 0 {
			t.Errorf("a caller who may not answer is shown %+v", listed)
		}
	}
	refused(s.Observer("all", api.ScopeAgents, api.ScopeActivity), "w1", fault.InsufficientScope)
	refused(s.Caller, "nobody", fault.AgentNotFound)
	refused(s.Caller, "stranger", fault.CannotSteer)
	refused(s.Caller, "unseen", fault.CannotSteer)
	s.Get("/v1/agents/unseen?until=idle&wait=60000").Refused(fault.CannotSteer, "old")
	s.Get("/v1/agents/w1?until=asleep").Refused(fault.InvalidRequest, "asleep")
	s.Get("/v1/agents/w1/attach").Refused(fault.InvalidRequest, "WebSocket")
	s.Post("/v1/agents/w1/press", api.Press{}).Refused(fault.InvalidRequest, "keys")
	s.Post("/v1/agents/w1/prompt", api.PromptInput{Text: strings.Repeat("x", api.MaxMessageBytes+1)}).Refused(fault.InvalidRequest, "limit")
	s.node.Exit(s.agent.AgentID, 0)
	refused(s.Caller, "w1", fault.AgentGone)
}

func TestACustomActionMayStillBeCalledPrompt(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("w")
	w.Identity("handler")
	servertest.Data[api.Action](w.Post("/v1/actions", api.NewAction{Name: "prompt", HandlerAgent: "handler"}))
	if v := servertest.Data[api.Invocation](w.Post("/v1/actions/prompt/invoke", "")); v.HandlerAgentID == nil {
		t.Errorf("it did not go to its handler: %+v", v)
	}
	w.Post("/v1/actions", api.NewAction{Name: events.ActionPrompt, HandlerAgent: "handler"}).Refused(fault.InvalidRequest, "reserved")
}

func TestAViewerIsPulledForAndTheLogHasNoKeys(t *testing.T) {
	t.Parallel()
	s := newSteered(t)
	viewer, read := s.attach(s.Client(), client.AttachOptions{Size: api.Size{Cols: 80, Rows: 24}})

	// A long paste comes in pieces, each after the last was taken.
	paste := bytes.Repeat([]byte("hunter2 "), wire.MaxTerminalBytes/4+1)
	written := later(func() (int, error) { return viewer.Write(paste) })
	var typed []byte
	for len(typed) < len(paste) {
		input := s.asked(wire.OpInput)
		if typed = append(typed, input.Data...); len(input.Data) > wire.MaxTerminalBytes || input.Viewer != read.Viewer {
			t.Fatalf("a piece has %d bytes, for the viewer %q", len(input.Data), input.Viewer)
		}
		s.node.Send(&wire.TerminalReply{CallID: input.CallID})
	}
	_, err := written()
	if must(t, err); !bytes.Equal(typed, paste) {
		t.Error("the paste was changed")
	}
	must(t, viewer.Resize(api.Size{Cols: 1 << 20, Rows: 30}))
	if size := s.asked(wire.OpInput).Size; size == nil || *size != (api.Size{Cols: api.MaxCols, Rows: 30}) {
		t.Errorf("the new size is %v", size)
	}

	s.node.Send(&wire.TerminalReply{CallID: read.CallID, Data: []byte("\x1b[31mred")})
	s.node.Send(&wire.TerminalReply{CallID: s.asked(wire.OpRead).CallID, Data: []byte(", and gone"), Ended: true})
	if shown, err := io.ReadAll(viewer); err != nil || string(shown) != "\x1b[31mred, and gone" {
		t.Errorf("the viewer was shown %q, and then %v", shown, err)
	}
	if left := s.asked(wire.OpDetach); left.Viewer != read.Viewer {
		t.Errorf("%q was detached in place of %q", left.Viewer, read.Viewer)
	}

	c := s.Client()
	pressed := later(func() (struct{}, error) { return struct{}{}, c.Press(t.Context(), "w1", "h", "ctrl+u") })
	s.node.Send(&wire.TerminalReply{CallID: s.asked(wire.OpPress).CallID})
	_, err = pressed()
	must(t, err)

	var modes []events.AttachMode
	for _, e := range s.Events(client.EventQuery{}) {
		if text := string(wire.JSON(e)); strings.Contains(text, "hunter2") || strings.Contains(text, "ctrl+u") {
			t.Errorf("the log has keys: %.300s", text)
		}
		if attached, ok := e.Data.(*events.AgentAttached); ok {
			modes = append(modes, attached.Mode)
		}
	}
	if !slices.Equal(modes, []events.AttachMode{events.AttachInteractive, events.AttachPress}) {
		t.Errorf("the log records %v", modes)
	}
}

func TestAReadOnlyViewerTypesNothing(t *testing.T) {
	t.Parallel()
	s := newSteered(t)
	viewer, _ := s.attach(s.Client(), client.AttachOptions{ReadOnly: true, Size: api.Size{Cols: 80, Rows: 24}})
	_, err := viewer.Write([]byte("y\r"))
	must(t, errors.Join(err, viewer.Close()))
	s.asked(wire.OpDetach)
}

func TestAViewerEndsWithItsTokenAndWithTheLink(t *testing.T) {
	t.Parallel()
	s := newSteered(t)
	parent := s.Identity("parent")
	s.node.Exit(s.agent.AgentID, 0)
	s.agent = parent.Spawn(s.node, "w1")

	viewer, _ := s.attach(parent.Client(), client.AttachOptions{Size: api.Size{Cols: 80, Rows: 24}})
	if r := s.Post("/v1/agents/parent/rotate-token", ""); r.Status >= http.StatusMultipleChoices {
		t.Fatal(r.Body)
	}
	_, err := viewer.Write([]byte("y\r"))
	must(t, err)
	if _, err := io.ReadAll(viewer); !errors.Is(err, fault.AgentTokenInvalid) {
		t.Errorf("a viewer whose token has ended got %v", err)
	}
	s.asked(wire.OpDetach) // and no input

	viewer, _ = s.attach(s.Client(), client.AttachOptions{ReadOnly: true, Size: api.Size{Cols: 80, Rows: 24}})
	c := s.Client()
	pressed := later(func() (struct{}, error) { return struct{}{}, c.Press(t.Context(), "w1", "enter") })
	s.asked(wire.OpPress)
	must(t, s.node.Socket.CloseNow())
	if _, err := io.ReadAll(viewer); !errors.Is(err, fault.NodeTimeout) {
		t.Errorf("a viewer whose node has gone got %v", err)
	}
	if _, err := pressed(); !errors.Is(err, fault.OutcomeUnknown) {
		t.Errorf("keys that the node may have pressed gave %v", err)
	}
}
