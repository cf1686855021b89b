package httpapi

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/since"
	"github.com/muster/muster/projections"
)

const momentForms = "a sequence, an age such as 2h, or an RFC 3339 time"

// atParam lets a route answer as it would have in the past. Its handler must read only through [Call.Store], and
// must leave out what the log does not hold.
var atParam = Param{Name: "at", Doc: "Answer as the server would have at this moment: " + momentForms + "."}

// Store returns the read models at the moment that the call asks for, as far as its token reaches.
func (c *Call) Store() *projections.Store {
	if c.past != nil {
		return c.past.For(c.Principal)
	}
	return c.Caller.Store()
}

// rewind finds the moment of ?at=, if there is one. A route that has no past refuses it, since an answer about the
// present could pass for the one that was wanted.
func (c *Call) rewind(route *Route) error {
	asked, err := c.moment(atParam.Name)
	switch {
	case c.Query(atParam.Name) == "" || route.Pattern == fallback:
		return nil
	case !route.takes(atParam):
		return fault.New(fault.InvalidRequest, "%s has only the present, and does not take ?at=", route.Pattern)
	case err != nil:
		return err
	case c.Wait() > 0 || len(c.Words(untilParam.Name)) > 0:
		return fault.New(fault.InvalidRequest, "the past does not change, so ?at= cannot be given with ?wait= or ?until=")
	}
	past, at, err := c.api.past.At(c.Context(), c.Workspace.Store(), c.Workspace.Log(), *asked)
	if err == nil {
		c.past, c.at = past, &at
	}
	return err
}

// moment returns a parameter that is a time or a sequence, or nil.
func (c *Call) moment(name string) (*api.Moment, error) {
	given := c.Query(name)
	if given == "" {
		return nil, nil
	}
	moment, err := since.Moment(given, time.Now(), nil)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "?%s= is %.80q: %v", name, given, err)
	}
	return &moment, nil
}

// withResources adds what an agent uses now. The log does not have it, so neither does the past.
func (c *Call) withResources(agent api.Agent) api.Agent {
	if c.past != nil {
		return agent
	}
	return c.Workspace.WithResources(agent)
}
