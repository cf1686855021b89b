package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"

	"github.com/muster/muster/api"
)

// LogOptions are the choices for [Client.Logs]. nil gives the defaults.
type LogOptions struct {
	// Offset is the first byte to read. A negative one counts back from the end.
	Offset int64
	// Follow waits for more output, until the agent exits.
	Follow bool
}

// Logs yields an agent's output, which its node keeps also after the exit. A name
// is that of the latest agent to have it. A chunk with no data means that the
// reader has caught up. An error is the last thing yielded.
func (c *Client) Logs(ctx context.Context, nameOrID string, opts *LogOptions) iter.Seq2[api.LogChunk, error] {
	o := orZero(opts)
	return func(yield func(api.LogChunk, error) bool) {
		for agent, offset, caughtUp := nameOrID, o.Offset, false; ; {
			r := get("agents", agent, "logs")
			r.query = url.Values{"offset": {strconv.FormatInt(offset, 10)}}
			if caughtUp {
				r.wait = c.timeout
			}
			chunk, err := call[api.LogChunk](ctx, c, r)
			caughtUp = len(chunk.Data) == 0
			if !yield(chunk, err) || err != nil || chunk.Ended || caughtUp && !o.Follow {
				return
			}
			agent, offset = chunk.AgentID, chunk.Next // the name may pass to another agent
		}
	}
}
