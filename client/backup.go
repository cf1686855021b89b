package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// Backup writes a backup of every workspace but those whose ids are in skip. It
// needs a client whose token is the server's admin token.
//
// It does not check the file, which may end with the server's error. "muster
// backup --check" does. Nor does it retry, since it cannot take back what it has
// written, but after a failure the next call goes to the next server.
func (c *Client) Backup(ctx context.Context, to io.Writer, skip ...string) error {
	r := get("backup")
	r.query = url.Values{"skip": skip}
	target, _, err := r.encode()
	if err != nil {
		return err
	}
	server := c.current.Load()
	f := c.download(ctx, c.urls[server], target, to)
	if f == nil {
		return nil
	}
	c.current.Store((server + 1) % int32(len(c.urls)))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return f.err
}

func (c *Client) download(ctx context.Context, server, target string, to io.Writer) *failure {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := 4 * c.timeout // the server itself may be waiting for an election
	silence := time.AfterFunc(patience, func() { cancel(errors.New("it has fallen silent")) })
	defer silence.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server+target, nil)
	if err != nil {
		return &failure{err: because(err, fault.InvalidRequest, "%v", err)}
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	if err != nil {
		return unreachable(server, err, false)
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != api.BackupMediaType {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, api.MaxBodyBytes)) // cut short, it is no envelope
		if f := refusal(server, resp, body); f != nil {
			return f
		}
		return &failure{err: fault.New(fault.NotSupported, "%s did not answer with a backup", server)}
	}
	for piece := make([]byte, 64<<10); ; silence.Reset(patience) {
		n, readErr := resp.Body.Read(piece)
		if _, err := to.Write(piece[:n]); err != nil {
			return &failure{err: err}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return unreachable(server, readErr, true)
		}
	}
}
