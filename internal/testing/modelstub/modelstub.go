// Package modelstub stands in for the model behind Claude Code, Codex and
// Gemini CLI, so that tests can run the real programs with no account.
//
// One Stub serves all three APIs. It records each request, and answers it as
// its script says. The default script is [Obey].
package modelstub

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// The usage that every reply claims.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// Request is what reached the model in one call, in terms common to all the APIs.
type Request struct {
	// Said holds the user's messages since the model last spoke. What a program adds
	// of its own accord, such as a description of the machine, is left out.
	Said []string
	// History holds all of the user's messages in the conversation, and ends with Said.
	History []string
	// Results holds the output of tools since the model last spoke.
	Results []string
	// Tools names the tools on offer.
	Tools []string
	// Body is the request as it was sent.
	Body string
}

// Prompt is the user's latest message.
func (r Request) Prompt() string {
	if len(r.History) == 0 {
		return ""
	}
	return r.History[len(r.History)-1]
}

// addedContext lists how the messages begin that the programs write in the user's name.
var addedContext = []string{
	"<system-reminder>", "[Request interrupted by user", "<environment_context>", "<turn_aborted>", "# AGENTS.md", "<session_context>",
}

func (r *Request) userSaid(text string) {
	added := func(prefix string) bool { return strings.HasPrefix(strings.TrimSpace(text), prefix) }
	if text != "" && !slices.ContainsFunc(addedContext, added) {
		r.Said, r.History = append(r.Said, text), append(r.History, text)
	}
}

func (r *Request) modelSpoke() { r.Said, r.Results = nil, nil }

// Stub is a running server on loopback.
type Stub struct {
	// URL has no path.
	URL    string
	server *httptest.Server
	closed chan struct{}

	mu       sync.Mutex
	script   func(Request) Reply
	requests []Request
}

// dialect is one vendor's API.
type dialect interface {
	read(body []byte) (Request, error)
	// shell and question name the program's own tools for these.
	shell(command string) call
	question(text string, options []string) call
	// write sends a reply that is text or a call. The id is unique to it.
	write(w http.ResponseWriter, id string, reply Reply)
}

// Start starts a stub, which the caller closes.
func Start() *Stub {
	s := &Stub{script: Obey, closed: make(chan struct{})}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.handler(claude{}))
	mux.Handle("POST /v1/responses", s.handler(codex{}))
	mux.Handle("POST /v1beta/models/{method}", s.handler(gemini{}))
	s.server = httptest.NewServer(mux)
	s.URL = s.server.URL
	return s
}

// Close ends the stub, and any reply that hangs.
func (s *Stub) Close() {
	close(s.closed)
	s.server.Close()
}

// Script sets the function that answers from now on. It may block, and calls of it may overlap.
func (s *Stub) Script(script func(Request) Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Requests returns the requests so far, apart from side jobs such as naming a conversation.
func (s *Stub) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Heard returns the user's messages in the order that they reached the model. A
// message comes twice if its request was repeated, as after an error or an interrupt.
func (s *Stub) Heard() (said []string) {
	for _, r := range s.Requests() {
		said = append(said, r.Said...)
	}
	return said
}

func (s *Stub) handler(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		var req Request
		if err == nil {
			req, err = d.read(body)
		}
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		if len(req.Tools) == 0 { // Only side jobs come without tools.
			d.write(w, "side", Text("A conversation"))
			return
		}
		req.Body = string(body)
		s.mu.Lock()
		s.requests = append(s.requests, req)
		id, script := fmt.Sprint(len(s.requests)), s.script
		s.mu.Unlock()

		switch reply := script(req); {
		case reply.status != 0:
			refuse(w, reply.status, "the stub answers "+http.StatusText(reply.status))
		case reply.hang:
			select {
			case <-r.Context().Done():
			case <-s.closed:
			}
		default:
			d.write(w, id, reply)
		}
	}
}

// object is JSON in a vendor's shape, which the stub only writes.
type object = map[string]any

func encode(value object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // A test gave Call something that is not JSON.
	}
	return string(data)
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintln(w, encode(object{"type": "error", "error": object{"type": "api_error", "code": status, "message": message}}))
}

// stream sends server-sent events, each named by its "type" if it has one.
func stream(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

// block is a part of a message. Claude's and Codex's have the same shape.
type block struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Content blocks `json:"content"`
}

// blocks is a list of parts, or a string that stands for one.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

func (b blocks) text() string {
	var all strings.Builder
	for _, part := range b {
		all.WriteString(part.Text)
	}
	return all.String()
}
