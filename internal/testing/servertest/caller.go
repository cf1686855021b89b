package servertest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

var httpClient = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       3 * Patience,
}

// Caller makes plain HTTP requests with one token.
type Caller struct {
	Token string

	t      testing.TB
	server *Server
	header http.Header
}

// As returns a caller with a token, or with none for "".
func (s *Server) As(token string) Caller {
	return Caller{Token: token, t: s.t, server: s, header: http.Header{}}
}

// With returns a caller that also sends a header.
func (c Caller) With(name, value string) Caller {
	c.header = c.header.Clone()
	c.header.Add(name, value)
	return c
}

// In returns a caller that reports to a subtest.
func (c Caller) In(t testing.TB) Caller {
	c.t = t
	return c
}

// Reply is an answer that was an envelope, or had no body.
type Reply struct {
	api.Envelope[json.RawMessage]
	Status int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

// Get is Do with GET.
func (c Caller) Get(path string) Reply {
	c.t.Helper()
	return c.Do(http.MethodGet, path, "")
}

// Post is Do with POST.
func (c Caller) Post(path string, body any) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Delete is Do with DELETE.
func (c Caller) Delete(path string) Reply {
	c.t.Helper()
	return c.Do(http.MethodDelete, path, "")
}

// Do sends a request, whose body is a string as it stands or else a value as JSON.
// It fails the test unless the reply is an envelope that agrees with its status.
func (c Caller) Do(method, path string, body any) Reply {
	c.t.Helper()
	resp := c.Open(method, path, body)
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	check(c.t, err)
	r := Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(raw), t: c.t, request: method + " " + path}
	if r.Status == http.StatusNoContent {
		r.OK = true
	} else if err := json.Unmarshal(raw, &r.Envelope); err != nil || r.OK != (r.Status < http.StatusMultipleChoices) || r.OK == (r.Error != nil) {
		c.t.Fatalf("%s: %d is not answered with its envelope: %.500s", r.request, r.Status, raw)
	}
	return r
}

// Open sends a request and leaves its reply unread, as a stream needs.
func (c Caller) Open(method, path string, body any) *http.Response {
	c.t.Helper()
	text, verbatim := body.(string)
	if !verbatim {
		text = string(wire.JSON(body))
	}
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.server.URL()+path, strings.NewReader(text))
	check(c.t, err)
	req.Header = c.header.Clone()
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := httpClient.Do(req)
	check(c.t, err)
	return resp
}

// Data returns the data of a reply, and fails the test if that was a refusal.
func Data[T any](r Reply) (data T) {
	r.t.Helper()
	if !r.OK {
		r.t.Fatalf("%s: %v", r.request, r.Error)
	}
	check(r.t, json.Unmarshal(r.Data, &data))
	return data
}

// Refused fails the test unless the reply has this code, its status, and a message with each of these texts.
func (r Reply) Refused(code fault.Code, mentions ...string) {
	r.t.Helper()
	if r.OK || r.Error.Code != code || r.Status != code.Info().Status || r.Error.RequestID != r.Header.Get("X-Request-Id") {
		r.t.Fatalf("%s: want %s, got %d %.500s", r.request, code, r.Status, r.Body)
	}
	for _, text := range mentions {
		if !strings.Contains(r.Error.Message, text) {
			r.t.Errorf("%s: %q does not mention %q", r.request, r.Error.Message, text)
		}
	}
}
