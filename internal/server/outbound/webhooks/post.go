package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/projections"
)

// Bounds on an endpoint's answer.
const (
	maxAnswerHeaderBytes = 64 << 10
	// A body is read, so that its connection can be used again, only this far and this long.
	maxAnswerBytes = 16 << 10
	answerPatience = time.Second
	// excerptBytes of a body or an error are kept.
	excerptBytes  = 256
	maxRetryAfter = 24 * time.Hour
)

// newClient returns a client that uses no proxy and follows no redirect, so that
// the address which the guard judges is the one that gets the request.
func newClient(allow guard) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			// A dial and its handshake outlive the request that began them, so they have bounds of their own.
			DialContext:            (&net.Dialer{Control: allow.control, Timeout: time.Minute}).DialContext,
			TLSHandshakeTimeout:    time.Minute,
			MaxIdleConns:           8 * parallelism,
			MaxIdleConnsPerHost:    parallelism,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: maxAnswerHeaderBytes,
			DisableCompression:     true,
		},
	}
}

// answer is how a request ended. With no error, it was delivered.
type answer struct {
	status     int
	excerpt    string
	retryAfter time.Duration
	err        error
}

// post sends one message.
func (s *Service) post(ctx context.Context, row *projections.Webhook, m Message) answer {
	ctx, cancel := context.WithTimeoutCause(ctx, s.cfg.Timeout, fmt.Errorf("no answer within %s", s.cfg.Timeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, row.URL, bytes.NewReader(m.Body))
	if err == nil {
		err = s.setHeaders(req.Header, row, m)
	}
	if err != nil {
		return answer{err: err}
	}
	resp, err := s.http.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return answer{err: wrapped.Err} // without the URL, whose path may be a credential
	}
	defer resp.Body.Close()
	defer time.AfterFunc(answerPatience, cancel).Stop()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes)) // the status decides, whatever becomes of the body

	a := answer{status: resp.StatusCode}
	if resp.StatusCode < http.StatusOK || resp.StatusCode >= http.StatusMultipleChoices {
		a.err = fmt.Errorf("the endpoint answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		a.excerpt, a.retryAfter = excerpt(string(body)), retryAfter(resp.Header.Get("Retry-After"), time.Now())
	}
	return a
}

func (s *Service) setHeaders(h http.Header, row *projections.Webhook, m Message) error {
	now := time.Now()
	h.Set("User-Agent", "muster/"+s.cfg.Version)
	for name, sealed := range row.SealedHeaders {
		value, err := s.cfg.Key.Open(row.SubscriptionID, sealed)
		if err != nil {
			return fmt.Errorf("the header %s: %w: create the subscription again", name, err)
		}
		h.Set(name, string(value))
	}
	var secrets []string
	if row.SealedSecret != "" {
		secret, err := s.cfg.Key.Open(row.SubscriptionID, row.SealedSecret)
		if err != nil {
			return fmt.Errorf("%w: rotate it", err)
		}
		secrets = append(secrets, string(secret))
	}
	for _, old := range row.Retired {
		// Skip an old secret that cannot be decrypted: that is why it was rotated.
		if secret, err := s.cfg.Key.Open(row.SubscriptionID, old.Sealed); err == nil && now.Before(old.Until.Time) {
			secrets = append(secrets, string(secret))
		}
	}
	h.Set("Content-Type", "application/json")
	h.Set(standardwebhooks.HeaderWebhookID, m.ID)
	return s.cfg.Formats[row.Format].Sign(h, m, secrets, now)
}

// retryAfter reads a Retry-After header, which is seconds or a date. Anything else is no delay.
func retryAfter(value string, now time.Time) time.Duration {
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(value, 10, 31) // out of range, it is the largest
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

func excerpt(text string) string {
	return clip.Head(text, excerptBytes)
}
