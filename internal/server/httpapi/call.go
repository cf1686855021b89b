package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Call is one request. Its Caller is set unless the route is public.
type Call struct {
	tenants.Caller
	Writer    http.ResponseWriter
	Request   *http.Request
	RequestID string

	api   *API
	query url.Values
	// past and at are set if the call asks for a past moment.
	past *projections.Store
	at   *api.Moment
	// warnings go into the reply.
	warnings []string
	// body returns the request's body. It is read once, so that an interceptor and the route behind it can both
	// have it.
	body func() ([]byte, error)
	// bodyRoom gives back the memory that was reserved for a large body.
	bodyRoom func()
	// waited is set once the call has watched its token, and acted once a command of its own has taken effect.
	waited atomic.Bool
	acted  bool
}

var (
	requestIDForm = regexp.MustCompile(`^[\w.:=/+-]+$`)
	// A later version of W3C trace context may add fields after these.
	traceParentForm = regexp.MustCompile(`^([0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2})(-|$)`)
)

func (a *API) newCall(w http.ResponseWriter, r *http.Request) *Call {
	id := r.Header.Get("X-Request-Id")
	if len(id) > api.MaxNameBytes || !requestIDForm.MatchString(id) {
		id = "req_" + ulid.Make().String()
	}
	w.Header().Set("X-Request-Id", id)
	c := &Call{Writer: w, Request: r, RequestID: id, api: a}
	c.body = sync.OnceValues(c.readBody)
	return c
}

// Context ends when the caller goes away.
func (c *Call) Context() context.Context { return c.Request.Context() }

// Within returns a context that also ends after d, when the caller's key does, or when the server begins to stop.
func (c *Call) Within(d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(c.Context(), d)
	if d <= 0 {
		return ctx, cancel
	}
	forget := context.AfterFunc(c.api.cfg.Stopping, cancel)
	ctx, end := context.WithCancelCause(ctx)
	c.watchToken(ctx, end)
	return ctx, func() {
		forget()
		cancel()
	}
}

// Do has a command decided in the caller's workspace, and returns once it is committed.
func (c *Call) Do(command decide.Command) (decide.Outcome, error) {
	if err := c.ended(); err != nil { // A slow body could otherwise carry a request past its key's end.
		return decide.Outcome{}, err
	}
	cause := events.Cause{RequestID: c.RequestID, TraceParent: traceParent(c.Request.Header.Get("Traceparent")), Actor: c.Principal.ID}
	out, err := c.Workspace.Do(c.Context(), command, cause)
	c.acted = c.acted || err == nil
	c.freeBody() // from here the writer's own limits bound the memory, however long the caller waits
	if out.Replayed {
		c.Writer.Header().Set("Idempotency-Replayed", "true")
	}
	return out, err
}

// traceParent returns a valid header's value. The standard has an invalid one ignored.
func traceParent(header string) string {
	m := traceParentForm.FindStringSubmatch(header)
	if m == nil || strings.HasPrefix(header, "ff") || strings.HasPrefix(header, "00") && m[4] != "" ||
		strings.Trim(m[2], "0") == "" || strings.Trim(m[3], "0") == "" {
		return ""
	}
	return m[1]
}

// IdempotencyKey returns the caller's key, or "" if it gave none.
func (c *Call) IdempotencyKey() (key string, err error) {
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		for _, given := range c.Request.Header[name] {
			if key = cmp.Or(key, given); given == "" || given != key {
				return "", fault.New(fault.InvalidIdempotencyKey, "%s is empty, or differs from another idempotency key of this request", name)
			}
		}
	}
	return key, nil
}

// reply writes an envelope, without the output that its caller may not read.
// Its HTML is not escaped, and nosniff keeps it from being a page.
func reply[T any](c *Call, status int, envelope api.Envelope[T]) {
	if err := c.endedWhileWaiting(); err != nil && (envelope.OK || c.Request.Method == http.MethodGet) {
		c.refuse(err)
		return
	}
	envelope.At = c.at
	if len(c.warnings) > 0 {
		envelope.Warnings = &c.warnings
	}
	if withhold.Applies(c.Principal) {
		envelope.Data = withhold.From(c.Principal, c.Workspace.Store(), envelope.Data)
		envelope.Error = withhold.FromRefusal(c.Principal, envelope.Error)
	}
	body := append(wire.AppendJSON(nil, &envelope), '\n')
	c.api.load.charge(c, len(body))
	release := c.reserveReply(len(body))
	if release == nil {
		c.refuse(fault.New(fault.WorkspaceBusy, "too many large replies are waiting to be read"))
		return
	}
	defer release()
	h := c.Writer.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	c.allowWrite()
	c.Writer.WriteHeader(status)
	_, _ = c.Writer.Write(body) // a caller that has gone cannot be told
}

// allowWrite restarts the time that the caller has to read what is written next.
func (c *Call) allowWrite() {
	// It fails only for a connection that is closed, and then so does the write.
	_ = http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(c.api.cfg.WriteTimeout))
}

func (c *Call) refuse(err error) {
	refusal := c.refusal(err)
	status := refusal.Code.Info().Status
	if refusal.RetryAfterMs > 0 {
		c.Writer.Header().Set("Retry-After", strconv.FormatInt((refusal.RetryAfterMs+999)/1000, 10))
	}
	if status == http.StatusUnauthorized {
		c.Writer.Header().Set("WWW-Authenticate", "Bearer")
	}
	reply(c, status, api.Envelope[struct{}]{Error: refusal})
}

// refusal returns what the caller is told of an error. The cause of an internal one goes only to the log.
func (c *Call) refusal(err error) *fault.Error {
	refusal := *fault.From(err)
	switch {
	case refusal.Code != fault.Internal:
		c.Log(zerolog.DebugLevel).Err(err).Msg("refused a request")
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		refusal = *fault.New(fault.Unavailable, "the request ended before the log answered")
	default:
		c.Log(zerolog.ErrorLevel).Err(err).Msg("a request failed")
		refusal.Message = "something went wrong in the server: its log has the details under " + c.RequestID
	}
	refusal.RequestID = c.RequestID
	return &refusal
}

// Log begins an entry about this call. It has the route and not the URL, which may hold a token.
func (c *Call) Log(level zerolog.Level) *zerolog.Event {
	entry := c.api.cfg.Log.WithLevel(level).Str("request_id", c.RequestID).Str("route", c.Request.Pattern).Str("peer", c.Request.RemoteAddr)
	if c.Workspace != nil {
		entry.Str("workspace", c.Workspace.ID()).Str("caller", c.Principal.ID)
	}
	return entry
}

// unread wraps a failure to read what a command has just committed. Unwrapped, it would look like a refusal, and
// the caller would think that nothing had changed.
func unread(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.OutcomeUnknown, "the request took effect, and its result could not be read (%s)", fault.From(err).Code)
}
