package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// request is one call of the API.
type request struct {
	method string
	// path is the segments after /v1, not escaped.
	path []string
	// query is sent without its empty values.
	query  url.Values
	header http.Header
	body   any
	// wait asks the server to hold its answer for up to this long.
	wait time.Duration
	// at asks for a past moment.
	at *api.Moment
	// once marks a change that the server does not de-duplicate. It is resent
	// only while it is certain to have had no effect.
	once bool
	// retryFor overrides the client's.
	retryFor time.Duration
	// socket, if set, receives the WebSocket that the request opens.
	socket **websocket.Conn
}

func get(path ...string) request    { return request{method: http.MethodGet, path: path} }
func post(path ...string) request   { return request{method: http.MethodPost, path: path} }
func remove(path ...string) request { return request{method: http.MethodDelete, path: path} }

// List is the answer to a listing.
type List[T any] struct {
	Items []T
	// Sequence is the position in the log that the list reflects.
	Sequence uint64
	// Next is set when there are more pages. Pass it as the query's Before.
	Next string
	// Warnings name the parts of the query that the server did not know, and so ignored.
	Warnings []string
	// Counts is set if the query asked for it, and the server can count.
	Counts *api.Counts
	// At is set for a client from [Client.At]. Read later pages at its Sequence.
	At *api.Moment
}

// Cursor is where to follow events from, so as to miss nothing after the list.
func (l List[T]) Cursor() events.Cursor { return events.Cursor{Sequence: l.Sequence} }

// call makes r and returns the data of its reply.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	reply, err := envelope[T](ctx, c, r)
	return reply.Data, err
}

// list is call for a listing.
func list[T any](ctx context.Context, c *Client, r request) (List[T], error) {
	reply, err := envelope[[]T](ctx, c, r)
	return List[T]{Items: reply.Data, Sequence: reply.Sequence, Next: reply.Next, Warnings: orZero(reply.Warnings), Counts: reply.Counts, At: reply.At}, err
}

func envelope[T any](ctx context.Context, c *Client, r request) (reply api.Envelope[T], err error) {
	body, err := c.do(ctx, r)
	if err != nil {
		return reply, c.explainMissing(ctx, r, err)
	} else if len(body) == 0 {
		return reply, nil
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, because(err, fault.Internal, "the server's answer cannot be read: %v", err)
	}
	if err := checkHeeded(c, r, reply); err != nil {
		return api.Envelope[T]{}, err
	}
	return reply, nil
}

// encode returns the part of r's URL that follows the server's, and its body.
func (r request) encode() (target string, body []byte, err error) {
	target = "/v1"
	for _, segment := range r.path {
		if segment == "" || segment == "." || segment == ".." {
			return "", nil, fault.New(fault.InvalidRequest, "%q is not a name or an id", segment)
		}
		target += "/" + url.PathEscape(segment)
	}
	query := url.Values{}
	maps.Copy(query, r.query)
	query["at"] = momentValue(r.at)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	if r.wait > 0 {
		query.Set("wait", strconv.FormatInt(r.wait.Milliseconds(), 10))
	}
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	if r.body != nil {
		body, err = marshal(r.body)
	}
	if len(body) > api.MaxBodyBytes {
		return "", nil, fault.New(fault.TooLarge, "the request is %d bytes, and the limit is %d", len(body), api.MaxBodyBytes)
	}
	return target, body, err
}

// marshal leaves <, > and & alone: escaped, they would count sixfold against the body's limit.
func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, because(err, fault.InvalidJSON, "the request cannot be written as JSON: %v", err)
	}
	return bytes.TrimSpace(out.Bytes()), nil
}

// number writes a query's number, and nothing for 0.
func number(n int) []string {
	if n == 0 {
		return nil
	}
	return []string{strconv.Itoa(n)}
}

// failure is a try that did not succeed.
type failure struct {
	err error
	// transient says that trying again may help.
	transient bool
	// unsure says that the server may have acted on the request.
	unsure bool
	// delay is the least time that the server asked for.
	delay time.Duration
}

// try sends r once, to one server.
func (c *Client) try(ctx context.Context, r request, server, target string, body []byte) ([]byte, *failure) {
	ctx, cancel := context.WithTimeout(ctx, r.wait+c.timeout)
	defer cancel()
	if r.socket != nil {
		return nil, c.dial(ctx, r, server, target)
	}
	var wrote atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }})

	req, err := http.NewRequestWithContext(ctx, r.method, server+target, bytes.NewReader(body))
	if err != nil {
		return nil, &failure{err: because(err, fault.InvalidRequest, "%v", err)}
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("Accept", "application/json")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, unreachable(server, err, wrote.Load())
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, unreachable(server, err, true)
	}
	return reply, refusal(server, resp, reply)
}

// unreachable judges a transport's error. A failed dial is not enough to show
// that nothing was sent: net/http dials again by itself when a kept connection
// breaks under a request that has an idempotency key.
func unreachable(server string, err error, wrote bool) *failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return &failure{err: because(err, fault.Unavailable, "no secure connection to %s: %v", server, err), unsure: wrote}
	}
	op, _ := errors.AsType[*net.OpError](err)
	neverConnected := op != nil && (op.Op == "dial" || op.Op == "proxyconnect")
	return &failure{
		err:       because(err, fault.Unavailable, "no answer from %s: %v", server, err),
		transient: true,
		unsure:    wrote || !neverConnected,
	}
}

// refusal judges a reply, and returns nil for a success.
func refusal(server string, resp *http.Response, body []byte) *failure {
	var reply struct {
		OK    bool         `json:"ok"`
		Error *fault.Error `json:"error"`
	}
	enveloped := json.Unmarshal(body, &reply) == nil
	if resp.StatusCode == http.StatusNoContent || enveloped && reply.OK {
		return nil
	}
	f := &failure{delay: retryAfter(resp.Header)}
	if enveloped && reply.Error != nil && reply.Error.Code != "" {
		f.err = reply.Error
		if reply.Error.RetryAfterMs > 0 {
			f.delay = time.Duration(reply.Error.RetryAfterMs) * time.Millisecond // finer than the header
		}
		switch reply.Error.Code {
		case fault.OutcomeUnknown:
			f.transient, f.unsure = true, true
		case fault.WorkspaceBusy, fault.Unavailable, fault.StorageFull:
			f.transient = true
		}
		return f
	}
	// The reply is not muster's, so it is a proxy's or the URL is wrong.
	answer := resp.Status
	if to := resp.Header.Get("Location"); to != "" {
		answer += " to " + to
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		f.transient, f.unsure = true, resp.StatusCode != http.StatusTooManyRequests
		f.err = fault.New(fault.Unavailable, "a proxy at %s answered %s", server, answer)
	default:
		f.err = &fault.Error{Code: fault.Unavailable, Message: fmt.Sprintf("%s answered %s, and not as a muster server does: check the URL", server, answer)}
	}
	return f
}

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

// caused is a fault that the client raised itself. errors.Is and errors.As see
// the fault first, then its cause.
type caused struct {
	fault *fault.Error
	cause error
}

func because(cause error, code fault.Code, format string, args ...any) caused {
	return caused{fault.New(code, format, args...), cause}
}

func (e caused) Error() string   { return e.fault.Error() }
func (e caused) Unwrap() []error { return []error{e.fault, e.cause} }
