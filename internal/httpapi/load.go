package httpapi

import (
	"net/http"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/quota"
)

// load counts each workspace's requests in progress. Readers that wait have a
// quota of their own, so they cannot keep out their workspace's releases either.
type load struct{ requests, waits *quota.Quota }

func newLoad(most int) load {
	return load{quota.New(most, "requests in progress"), quota.New(most, "long polls and streams")}
}

// admit counts a call whose caller is known, until release is called.
func (l load) admit(c *Call) (release func(), _ error) {
	h := c.Request.Header
	switch {
	case c.Workspace == nil:
		return func() {}, nil
	case c.Request.Method == http.MethodGet && (c.Wait() > 0 || strings.Contains(h.Get("Accept"), EventStream)),
		h.Get("Upgrade") != "" && c.Principal.Kind != events.TokenNode: // a link is counted by its hub
		return l.waits.Take(c.Workspace.ID())
	}
	return l.requests.Take(c.Workspace.ID())
}
