package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// Limits on a subscription.
const (
	maxURLBytes    = 4 << 10
	maxSecretBytes = 1 << 10
	maxHeaders     = 32
	maxHeaderBytes = 16 << 10
)

// ownHeaders are set by muster or by HTTP itself.
var ownHeaders = []string{
	"Connection", "Content-Encoding", "Content-Length", "Content-Type", "Expect", "Host", "Keep-Alive", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade", "Webhook-*", "X-Relay-*",
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidRequest, format, args...)
}

// Prepare checks and tidies a new subscription, and gives it a secret if it needs one.
func (s *Service) Prepare(in api.NewSubscription) (dispatcher.CreateWebhook, error) {
	out := dispatcher.CreateWebhook{Format: cmp.Or(strings.ToLower(strings.TrimSpace(in.Format)), api.FormatRelaycast), Ordered: in.Ordered, Filter: in.Filter}
	if _, known := s.cfg.Formats[out.Format]; !known {
		return out, invalid("format is %.40q, and must be one of %s", out.Format, strings.Join(slices.Sorted(maps.Keys(s.cfg.Formats)), ", "))
	}
	var urlErr, eventsErr, secretErr, headersErr error
	out.URL, urlErr = cleanURL(in.URL)
	out.Events, eventsErr = s.cleanEvents(out.Format, in)
	out.Headers, headersErr = cleanHeaders(in.Headers)
	if in.Secret != "" || out.Format == api.FormatCloudEvents {
		out.Secret, secretErr = Secret(out.Format, in.Secret)
	}
	return out, cmp.Or(urlErr, eventsErr, secretErr, headersErr)
}

// cleanURL quotes nothing of the URL, which may be a credential.
func cleanURL(given string) (string, error) {
	given = strings.TrimSpace(given)
	u, err := url.Parse(given)
	switch {
	case given == "":
		return "", invalid("url is required")
	case len(given) > maxURLBytes:
		return "", invalid("url has %d bytes, and the limit is %d", len(given), maxURLBytes)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.RawQuery, " "):
		return "", invalid("url must be a well-formed http:// or https:// URL")
	case u.User != nil:
		return "", invalid("url has a user or password, which would be stored as it is: send an Authorization header instead")
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return "", invalid("url has a port above 65535")
	}
	return given, nil
}

func (s *Service) cleanEvents(format string, in api.NewSubscription) ([]string, error) {
	if in.Event != "" && !slices.Contains(in.Events, in.Event) {
		in.Events = append(in.Events, in.Event)
	}
	patterns, err := names.CleanAll("events", in.Events)
	if err != nil {
		return nil, err
	} else if len(patterns) == 0 {
		return nil, invalid(`events is required: give types such as agent.exited, prefixes such as node.*, or "*"`)
	}
	// Callers of other formats may name events that only Relaycast's own server sends. Those are accepted, and the
	// view lists them as never sent.
	if idle := s.cfg.Formats[format].neverSent(patterns); len(idle) > 0 && format == api.FormatCloudEvents {
		return nil, invalid("events: %q fits no event that is sent to webhooks: give a type such as agent.exited, or a prefix such as node.*", idle[0])
	}
	return patterns, nil
}

func cleanHeaders(given map[string]string) (map[string]string, error) {
	clean, size := map[string]string{}, 0
	for _, typed := range slices.Sorted(maps.Keys(given)) {
		name, value := strings.TrimSpace(typed), strings.TrimSpace(given[typed])
		switch size += len(name) + len(value); {
		case len(given) > maxHeaders || size > maxHeaderBytes:
			return nil, invalid("headers are over the limit of %d, or of %d bytes together", maxHeaders, maxHeaderBytes)
		case !httpguts.ValidHeaderFieldName(name):
			return nil, invalid("headers: %.80q cannot be a header's name", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, invalid("headers: the value of %s has a control character", name)
		case slices.ContainsFunc(ownHeaders, events.Type(http.CanonicalHeaderKey(name)).Matches):
			if !strings.EqualFold(name, "Content-Type") || value != "application/json" { // many callers say this by habit
				return nil, invalid("headers: %s is set by muster", name)
			}
		case slices.ContainsFunc(slices.Collect(maps.Keys(clean)), func(other string) bool { return strings.EqualFold(other, name) }):
			return nil, invalid("headers: %s is given twice", name)
		default:
			clean[name] = value
		}
	}
	return clean, nil
}

// Secret returns the given secret if a format can sign with it, or a new one for "".
func Secret(format, given string) (string, error) {
	switch {
	case given == "":
		key := make([]byte, 32)
		_, _ = rand.Read(key) // it never fails
		return "whsec_" + base64.StdEncoding.EncodeToString(key), nil
	case len(given) > maxSecretBytes:
		return "", invalid("secret has %d bytes, and the limit is %d", len(given), maxSecretBytes)
	case format != api.FormatCloudEvents:
		return given, nil
	}
	given = strings.TrimSpace(given)
	if _, err := standardwebhooks.NewWebhook(given); err != nil {
		return "", invalid(`secret must be "whsec_" and base64, as Standard Webhooks verifiers take it: leave it out, and muster makes one`)
	}
	return given, nil
}

// PrepareReplay checks a replay against the log. If the replay moves the subscription back, it first saves the
// subscription's progress: delivery resumes from the lower of that and From, so stale progress would resend events
// before From.
func (s *Service) PrepareReplay(ctx context.Context, w *workspace.Workspace, row *projections.Webhook, in api.Replay) (dispatcher.ReplayWebhook, error) {
	out, sequence := dispatcher.ReplayWebhook{ID: row.SubscriptionID, Replay: in}, max(in.Sequence, in.From)
	switch tail, _ := w.Tail(); {
	case in.DeadLetters == (sequence > 0) || in.Sequence > 0 && in.From > 0:
		return out, invalid("give one of sequence, from and dead_letters; sequences count from 1")
	case in.DeadLetters:
		return out, nil
	case sequence > tail.Sequence:
		return out, fault.New(fault.CursorAhead, "there is no event %d: the log ends at %d", sequence, tail.Sequence)
	}
	e, err := w.Log().Get(ctx, sequence)
	switch {
	case err != nil:
	case in.Sequence > 0 && !slices.Contains(s.cfg.Formats[row.Format].selected(row.Events), e.Type()):
		err = invalid("event %d is a %s, which this subscription is not sent", sequence, e.Type())
	case in.From > 0:
		if progress := s.progress(ctx, w, row); progress != nil {
			_, err = w.Do(ctx, dispatcher.NoteWebhookProgress{ID: row.SubscriptionID, Generation: row.Generation, Through: progress.Through}, events.Cause{})
		}
	}
	if errors.Is(err, fault.OutcomeUnknown) { // only the save is in doubt: the replay has not been requested
		err = fault.New(fault.Unavailable, "the log did not answer")
	}
	return out, err
}

// Views returns subscriptions as the API shows them.
func (s *Service) Views(ctx context.Context, w *workspace.Workspace, rows ...*projections.Webhook) (views []api.Subscription) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, row := range rows {
		view := row.View()
		view.NeverSent, view.Progress = s.cfg.Formats[row.Format].neverSent(row.Events), s.progress(ctx, w, row)
		view.LastError, view.HeldReplays = s.lastError(w, row), heldReplays(w, row)
		views = append(views, view)
	}
	return views
}

// lastError returns the error of a subscription's last attempt. A restart forgets the attempts and does not mend
// the endpoint, so until there is another attempt the latest dead letter stands for them.
func (s *Service) lastError(w *workspace.Workspace, row *projections.Webhook) string {
	attempts, lastError := s.history(row.SubscriptionID).read()
	if len(attempts) > 0 || row.DeadLetters == 0 {
		return lastError
	}
	latest, err := w.Store().DeadLetters(row.SubscriptionID, projections.Page{Limit: 1})
	if err != nil || len(latest.Items) == 0 {
		return ""
	}
	return latest.Items[0].Error
}

// heldReplays counts the events that will be sent again once a disabled subscription is enabled.
func heldReplays(w *workspace.Workspace, row *projections.Webhook) int {
	if row.Disabled == "" {
		return 0
	}
	due, _ := w.Store().DueDeadLetters(row) // A view is still of use without them.
	due = append(due, row.Replays...)
	slices.Sort(due)
	return len(slices.Compact(due))
}

// progress returns nil if NATS does not report it.
func (s *Service) progress(ctx context.Context, w *workspace.Workspace, row *projections.Webhook) *api.SubscriptionProgress {
	consumer, err := s.consumer(ctx, w, row)
	if err != nil {
		return nil
	}
	info := consumer.CachedInfo()
	through := row.Through
	if sub, ok := s.served.Load(row.SubscriptionID); ok {
		through = sub.(*subscription).advance(ctx, row, info.AckFloor.Stream).through
	}
	return &api.SubscriptionProgress{Through: through, Pending: info.NumPending, Unsettled: info.NumAckPending}
}
