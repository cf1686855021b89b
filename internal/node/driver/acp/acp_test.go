package acp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/wire"
)

const patience = time.Minute

// peer plays the agent at the far end of real pipes, and is the driver's listener too.
type peer struct {
	driver.Protocol
	t     *testing.T
	in    *bufio.Scanner
	out   *os.File
	heard chan string
	ended chan struct{}

	question driver.Question
	turn     events.Turn
}

func (p *peer) Idle()            { p.heard <- "idle" }
func (p *peer) Working()         { p.heard <- "working" }
func (p *peer) Failed(err error) { p.heard <- "failed: " + err.Error() }

func (p *peer) Asks(q driver.Question) {
	p.question = q
	p.heard <- "asks: " + q.Text
}

func (p *peer) TurnEnded(turn events.Turn) {
	p.turn = turn
	p.heard <- "turn " + string(turn.Outcome)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, options Options) *peer {
	t.Parallel()
	agentIn, in, err := os.Pipe()
	must(t, err)
	out, agentOut, err := os.Pipe()
	must(t, err)
	must(t, agentIn.SetReadDeadline(time.Now().Add(patience)))
	p := &peer{t: t, in: bufio.NewScanner(agentIn), out: agentOut, heard: make(chan string, 100), ended: make(chan struct{})}
	p.Protocol = New(options, driver.Pipes{In: in, Out: out, Log: io.Discard, Cwd: "/work"}, p)
	go func() {
		defer close(p.ended)
		p.Run()
	}()
	t.Cleanup(func() {
		p.exit()
		agentIn.Close()
		out.Close()
	})
	return p
}

// exit ends the agent, and checks that the listener was told nothing more.
func (p *peer) exit() {
	p.out.Close()
	<-p.ended
	if len(p.heard) > 0 {
		p.t.Errorf("the listener was also told %q", <-p.heard)
	}
}

func (p *peer) send(format string, args ...any) {
	fmt.Fprintf(p.out, `{"jsonrpc":"2.0",`+format+"}\n", args...)
}

// expect reads the next message, which must hold all the parts, and returns its id.
func (p *peer) expect(parts ...string) json.RawMessage {
	p.t.Helper()
	if !p.in.Scan() {
		p.t.Fatalf("no message with %q: %v", parts, p.in.Err())
	}
	for _, part := range parts {
		if !strings.Contains(p.in.Text(), part) {
			p.t.Fatalf("got %s, want %s in it", p.in.Text(), part)
		}
	}
	var message struct{ ID json.RawMessage }
	must(p.t, json.Unmarshal(p.in.Bytes(), &message))
	return message.ID
}

func (p *peer) hear(want string) {
	p.t.Helper()
	select {
	case got := <-p.heard:
		if got != want {
			p.t.Fatalf("the listener was told %q, want %q", got, want)
		}
	case <-time.After(patience):
		p.t.Fatalf("the listener was not told %q", want)
	}
}

func (p *peer) greet(capabilities string) {
	p.send(`"id":%s,"result":{"protocolVersion":1,"agentCapabilities":%s}`, p.expect(`"initialize"`), capabilities)
}

func (p *peer) open() *peer {
	fmt.Fprintln(p.out, "A banner that is not JSON")
	p.greet("{}")
	p.send(`"id":%s,"result":{"sessionId":"s"}`, p.expect(`"session/new"`, `"cwd":"/work"`))
	p.hear("idle")
	return p
}

func (p *peer) prompt() json.RawMessage {
	p.t.Helper()
	must(p.t, p.Submit(p.t.Context(), "do it"))
	p.hear("working")
	return p.expect(`"session/prompt"`, `"do it"`)
}

func (p *peer) update(fields string) {
	p.send(`"method":"session/update","params":{"sessionId":"s","update":{%s}}`, fields)
}

func (p *peer) say(text string) {
	p.update(fmt.Sprintf(`"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}`, text))
}

const (
	always     = `{"optionId":"a","name":"Always","kind":"allow_always"}`
	allOptions = always + `,{"optionId":"y","name":"Yes","kind":"allow_once"},{"optionId":"n","name":"No","kind":"reject_once"}`
)

func (p *peer) ask(id int, toolCall, options string) {
	p.send(`"id":%d,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t%[1]d"%s},"options":[%s]}`, id, toolCall, options)
}

func (p *peer) answer(text string) error { return p.Answer(p.t.Context(), p.question, text) }

func TestATurnHasItsLastMessageAndItsOwnCost(t *testing.T) {
	p := start(t, Options{}).open()
	for _, total := range []float64{0.5, 1} {
		id := p.prompt()
		p.say("I will look.")
		p.update(`"sessionUpdate":"tool_call","toolCallId":"t","title":"ls"`)
		p.say("All ")
		p.update(`"sessionUpdate":"of_a_later_version"`)
		p.say("done.")
		p.update(fmt.Sprintf(`"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":%g,"currency":"USD"}`, total))
		p.send(`"id":%s,"result":{"stopReason":"end_turn","usage":{"inputTokens":5,"cachedReadTokens":95,"outputTokens":10,"totalTokens":110}}`, id)
		p.hear("turn completed")
		want := events.Turn{Outcome: events.TurnCompleted, Result: "All done.", Usage: events.Usage{InputTokens: 100, OutputTokens: 10, CostUSD: 0.5}}
		if p.turn != want {
			t.Errorf("got %+v, want %+v", p.turn, want)
		}
	}
}

func TestAFloodOfUpdatesIsBoundedAndBreaksNothing(t *testing.T) {
	p := start(t, Options{}).open()
	id := p.prompt()
	for range 3000 {
		p.say(strings.Repeat("a", 50))
	}
	p.send(`"id":%s,"result":{"stopReason":"end_turn"}`, id)
	p.hear("turn completed")
	if size := len(p.turn.Result); size <= api.MaxResultBytes || size > api.MaxResultBytes+8 {
		t.Errorf("the result has %d bytes", size)
	}
}

func TestRequestsAreAskedOneAtATimeAndAllowNeverLasts(t *testing.T) {
	p := start(t, Options{}).open()
	id := p.prompt()
	p.update(`"sessionUpdate":"tool_call","toolCallId":"t1","title":"Shell","rawInput":{"command":"rm x"}`)
	p.ask(1, "", allOptions)
	p.hear("asks: Shell\n" + `{"command":"rm x"}`)
	first := p.question
	must(t, p.answer(api.Allow))
	p.expect(`"id":1`, `"optionId":"y"`)
	p.hear("working")

	p.ask(2, `,"title":"second"`, always)
	p.hear("asks: second")
	if err := p.Answer(t.Context(), first, api.Allow); !errors.Is(err, fault.QuestionGone) {
		t.Errorf("a late answer: %v", err)
	}
	if err := p.answer(api.Allow); !errors.Is(err, fault.InvalidAnswer) {
		t.Errorf("allow, where only always is offered: %v", err)
	}
	p.ask(3, `,"title":"third"`, allOptions)
	c := p.Protocol.(*client)
	for waiting := 0; waiting < 2; time.Sleep(time.Millisecond) { // Nothing announces a request that only queues.
		c.mu.Lock()
		waiting = len(c.requests)
		c.mu.Unlock()
	}
	must(t, p.answer(api.Deny))
	p.expect(`"id":2`, `"cancelled"`)
	p.hear("asks: third")
	must(t, p.answer("always"))
	p.expect(`"id":3`, `"optionId":"a"`)
	p.hear("working")

	p.send(`"id":%s,"result":{"stopReason":"end_turn"}`, id)
	p.hear("turn completed")
	if p.turn.Detail != "denied: second" {
		t.Errorf("the detail is %q", p.turn.Detail)
	}
}

func TestAQuestionEndsWhenItIsWithdrawnOrInterrupted(t *testing.T) {
	p := start(t, Options{}).open()
	id := p.prompt()
	p.ask(1, `,"title":"first"`, allOptions)
	p.hear("asks: first")
	p.send(`"method":"$/cancel_request","params":{"requestId":1}`)
	p.hear("working")
	p.expect(`"id":1`, `"cancelled"`)

	p.ask(2, `,"title":"second"`, allOptions)
	p.hear("asks: second")
	must(t, p.Interrupt(t.Context()))
	p.expect(`"session/cancel"`)
	p.expect(`"id":2`, `"cancelled"`)
	p.hear("working")
	p.send(`"id":%s,"result":{"stopReason":"cancelled"}`, id)
	p.hear("turn interrupted")
}

func TestALongQuestionStaysOverTheLimitSoThatItIsMarkedAsCut(t *testing.T) {
	p := start(t, Options{}).open()
	p.prompt()
	p.ask(1, fmt.Sprintf(`,"title":%q`, strings.Repeat("x", 2*wire.MaxQuestionBytes)), allOptions)
	p.hear("asks: " + strings.Repeat("x", wire.MaxQuestionBytes+1))
}

func TestATurnThatFailsSaysWhy(t *testing.T) {
	p := start(t, Options{}).open()
	for reply, want := range map[string]string{
		`"error":{"code":401,"message":"bad key"}`:               "the agent is not logged in: bad key",
		`"error":{"code":-32603,"message":"oops","data":"busy"}`: `the agent gave up: oops "busy"`,
		`"result":{"stopReason":"max_tokens"}`:                   `the agent stopped for the reason "max_tokens"`,
	} {
		p.send(`"id":%s,%s`, p.prompt(), reply)
		p.hear("turn failed")
		if p.turn.Detail != want {
			t.Errorf("got %q, want %q", p.turn.Detail, want)
		}
	}
}

func TestAnAgentThatDiesAtAQuestionEndsNoTurn(t *testing.T) {
	p := start(t, Options{}).open()
	p.prompt()
	p.ask(1, `,"title":"first"`, allOptions)
	p.hear("asks: first")
	p.exit()
	if err := p.Submit(t.Context(), "more"); !errors.Is(err, driver.ErrNoInput) {
		t.Errorf("a prompt after the end: %v", err)
	}
}

func TestASessionIsLoadedAndGivenItsMode(t *testing.T) {
	p := start(t, Options{Resume: "s", Mode: "plan"})
	p.greet(`{"loadSession":true}`)
	id := p.expect(`"session/load"`, `"sessionId":"s"`)
	p.say("from the past")
	p.send(`"id":%s,"result":null`, id)
	p.send(`"id":%s,"result":{}`, p.expect(`"session/set_mode"`, `"plan"`))
	p.hear("idle")
}

func TestAnAgentThatCannotWorkFails(t *testing.T) {
	for want, play := range map[string]func(*peer){
		"the agent is not logged in: no key": func(p *peer) {
			p.greet("{}")
			p.send(`"id":%s,"error":{"code":-32000,"message":"no key"}`, p.expect(`"session/new"`))
		},
		"the agent speaks version 2 of the Agent Client Protocol, and muster speaks 1": func(p *peer) {
			p.send(`"id":%s,"result":{"protocolVersion":2}`, p.expect(`"initialize"`))
		},
		"the agent sent a message of over 10 MiB": func(p *peer) { fmt.Fprintln(p.out, strings.Repeat("a", 11<<20)) },
	} {
		t.Run(want, func(t *testing.T) {
			p := start(t, Options{})
			play(p)
			p.hear("failed: " + want)
		})
	}
}
